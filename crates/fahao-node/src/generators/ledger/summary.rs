//! The sums of a ledger's periods.

use fahao_core::Result;
use fahao_core::counter::COUNTER_END;
use fahao_core::ledger::{Bytes, Lookup, PeriodSummary, Row, Stretch, Summary};
use fahao_core::protocol::ledger::Cursor;

use super::Ledger;
use super::listing::ROWS_A_STRETCH;
use super::trip::Trip;

impl Trip<'_> {
    async fn last(&self, series: &Bytes, below: u64) -> Result<Option<Row>> {
        Ok(self.show(Lookup::Last(series.clone(), below)).await?.pop())
    }

    /// The period that ends with `last`, and the last row of an earlier one.
    async fn sum_up(&self, last: &Row) -> Result<(PeriodSummary, Option<Row>)> {
        let (ledgers, space, series) = (self.link.ledgers()?, &self.location.key, &last.series);
        let (zero, run) = (self.rules.values_around(last).start, last.first.min(last.value));
        let (mut earlier, mut below) = (self.last(series, run).await?, None::<Stretch>);
        if earlier.as_ref().is_some_and(|row| row.value >= zero) {
            let rest = |below: Option<Stretch>| below.map_or(zero, |below| below.highest + 1)..run;
            while let Some(more) =
                self.link.call(ledgers.stretch(space, series, rest(below), ROWS_A_STRETCH)).await?
            {
                let joined = |below: Stretch| Stretch {
                    count: below.count + more.count,
                    lowest: below.lowest,
                    ..more
                };
                below = Some(below.map_or(more, joined));
            }
            earlier = self.last(series, zero).await?;
        }
        let voids = self.link.call(ledgers.count_voids(space, series, zero..last.value + 1)).await?;
        Ok((self.rules.summary(last, voids, below), earlier))
    }
}

impl Ledger {
    /// The latest periods of `only` one series, or of each in turn.
    pub(super) async fn summary(
        &self,
        only: Option<&Bytes>,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Summary> {
        let (trip, mut summary) = (self.begin().await?, Summary::default());
        let Cursor { mut series, value } = match (only, before) {
            (Some(series), None) => Cursor { series: series.clone(), value: COUNTER_END },
            (Some(series), Some(_)) => {
                Cursor { series: series.clone(), value: trip.rules.values(before)?.start }
            }
            (None, _) => Cursor::parse(before)?,
        };
        let mut next = trip.last(&series, value).await?;
        loop {
            match next {
                Some(last) if summary.periods.len() == limit => {
                    let oldest = summary.periods.last().and_then(|oldest| oldest.period.clone());
                    let place = Cursor { series, value: trip.rules.values_around(&last).end };
                    summary.earlier = if only.is_some() { oldest } else { Some(place.text()) };
                    break;
                }
                Some(last) => {
                    let (period, earlier) = trip.sum_up(&last).await?;
                    summary.periods.push(period);
                    next = earlier;
                }
                None if only.is_some() => break,
                None => {
                    let Some(later) = trip.series_after(&series).await? else { break };
                    (next, series) = (trip.last(&later, COUNTER_END).await?, later);
                }
            }
        }
        summary.periods.reverse();
        summary.periods.sort_by(|one, other| one.series.cmp(&other.series));
        Ok(summary)
    }
}
