//! Pages of a ledger's entries and series, and finding an entry by its ID.

use std::ops::Range;

use fahao_core::counter::COUNTER_END;
use fahao_core::ledger::{Bytes, EntryPage, Listing, Lookup, Row, SeriesPage};
use fahao_core::limits::MAX_PAGE;
use fahao_core::protocol::ledger::{Cursor, Reformatting};
use fahao_core::{Result, refuse};

use super::Ledger;
use super::trip::{Trip, may_be_lost};

/// How many rows are read to find the next series. Small ones then come several at a time.
const ROWS_AHEAD: usize = 64;
/// How often one page goes on to a later series. One that has found too little by then is short.
const STEPS_A_PAGE: usize = 256;
/// How many rows one call makes the store go through, without giving them.
pub(super) const ROWS_A_STRETCH: usize = 100_000;

impl Trip<'_> {
    async fn rows(&self, lookup: Lookup) -> Result<Vec<Row>> {
        Ok(self.read(&[lookup]).await?.rows().cloned().collect())
    }

    /// The rows of `lookup`. Those that a failover could still take are remembered.
    pub(super) async fn show(&self, lookup: Lookup) -> Result<Vec<Row>> {
        let sheet = self.read(&[lookup]).await?;
        self.remember(sheet.rows().filter(|row| may_be_lost(row, sheet.now_ms)))?;
        Ok(sheet.rows().cloned().collect())
    }

    /// The series after this one.
    pub(super) async fn series_after(&self, series: &Bytes) -> Result<Option<Bytes>> {
        Ok(self.rows(Lookup::Later(series.clone(), 1)).await?.pop().map(|row| row.series))
    }

    /// Up to `limit` rows of any series with these `values`, from the place `at` on, and where to go on.
    async fn onward(
        &self,
        mut at: Cursor,
        values: &Range<u64>,
        limit: usize,
    ) -> Result<(Vec<Row>, Option<Cursor>)> {
        let mut rows = Vec::new();
        for _ in 0..STEPS_A_PAGE {
            let rest = at.value.clamp(values.start, values.end)..values.end;
            rows.extend(self.show(Lookup::Range(at.series.clone(), rest, limit + 1 - rows.len())).await?);
            if rows.len() > limit {
                break;
            }
            let later = self.show(Lookup::Later(at.series, ROWS_AHEAD)).await?;
            let Some(last) = later.last() else { return Ok((rows, None)) };
            at = Cursor { series: last.series.clone(), value: 0 };
            rows.extend(
                later.into_iter().filter(|row| row.series != at.series && values.contains(&row.value)),
            );
            if rows.len() > limit {
                break;
            }
        }
        if rows.len() > limit {
            rows.truncate(limit);
            at = Cursor::after(&rows[limit - 1]);
        }
        Ok((rows, Some(at)))
    }

    /// The row among `values` with just the ID that was `typed`, or else with that number.
    async fn by_id(&self, series: Option<&Bytes>, typed: &str, period: Option<&str>) -> Result<Option<Row>> {
        let (places, values) = (self.rules.whereabouts(series, typed), self.rules.values(period)?);
        for (Cursor { series, value }, printed) in places.iter().flatten() {
            let found = self.show(Lookup::Values(series.clone(), vec![*value])).await?.pop();
            if let Some(row) = found.filter(|row| row.id == typed || row.id == *printed) {
                return Ok(Some(row).filter(|row| values.contains(&row.value)));
            }
        }
        let (number, has_imports) = (typed.parse::<u64>().ok(), self.record.books.has_imports);
        match (places, series) {
            (Ok(_), None) => Ok(None),
            (Err(_), None) if has_imports || number.is_some() => self.rules.series(None).map(|_| None),
            (places, Some(series)) if has_imports || number.is_some() => {
                let imported = if has_imports { self.search(series, values, typed).await? } else { None };
                let Some(number) = number.filter(|_| imported.is_none() && places.is_err()) else {
                    return Ok(imported);
                };
                let value = self.rules.numbered(number, period, self.link.now().0)?;
                Ok(self.show(Lookup::Values(series.clone(), value.into_iter().collect())).await?.pop())
            }
            (places, _) => places.map(|_| None),
        }
    }

    /// The first row with `id`, which does not tell where that is.
    async fn search(&self, series: &Bytes, mut values: Range<u64>, id: &str) -> Result<Option<Row>> {
        let (ledgers, space) = (self.link.ledgers()?, &self.location.key);
        while let Some(stretch) =
            self.link.call(ledgers.stretch(space, series, values.clone(), ROWS_A_STRETCH)).await?
        {
            values.start = stretch.highest + 1;
            if let Some(row) =
                self.show(Lookup::Id(series.clone(), stretch.lowest..values.start, id.into())).await?.pop()
            {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}

impl Ledger {
    /// A page of one `series`, or of all.
    pub(super) async fn page(&self, series: Option<&Bytes>, listing: Listing<'_>) -> Result<EntryPage> {
        let trip = self.begin().await?;
        let rules = &trip.rules;
        let (page, rows) = match (listing.id, series) {
            (Some(_), _) if listing.after.is_some_and(|after| !after.is_empty()) => {
                refuse!(BadRequest, "an ID has one entry, and so no further page; leave after out")
            }
            (Some(typed), _) => {
                let rows = Vec::from_iter(trip.by_id(series, typed.trim(), listing.period).await?);
                (rules.page_of(&rows, None), rows)
            }
            (None, Some(series)) => {
                let rows = trip
                    .show(Lookup::Range(series.clone(), rules.listed(&listing)?, listing.limit + 1))
                    .await?;
                (rules.page(&listing, &rows), rows)
            }
            (None, None) => {
                let (from, values) = (Cursor::parse(listing.after)?, rules.values(listing.period)?);
                let (rows, next) = trip.onward(from, &values, listing.limit).await?;
                (rules.page_of(&rows, next.map(|next| next.text())), rows)
            }
        };
        self.note_time(&trip, rows.iter().map(|row| row.time_ms).max()).await;
        Ok(page)
    }

    pub(super) async fn series(&self, after: Option<&str>, limit: usize) -> Result<SeriesPage> {
        let (trip, mut found) = (self.begin().await?, Vec::new());
        let mut last = Cursor::parse(after)?.series;
        while found.len() <= limit {
            let later = trip.rows(Lookup::Later(last, ROWS_AHEAD)).await?;
            let Some(row) = later.last() else { break };
            last = row.series.clone();
            found.extend(
                later.chunk_by(|one, other| one.series == other.series).map(|rows| rows[0].series.clone()),
            );
        }
        let mut page = SeriesPage::default();
        page.series = found.iter().take(limit).map(|series| trip.rules.series_name(series)).collect();
        page.next =
            (found.len() > limit).then(|| Cursor { series: found[limit - 1].clone(), value: 0 }.text());
        Ok(page)
    }

    /// Checks every row against a new format.
    pub async fn check_all(&self, reformatting: &mut Reformatting) -> Result<()> {
        let mut next = Some(Cursor::default());
        while let Some(from) = &next {
            let read = || async {
                let trip = self.begin().await?;
                Ok((trip.onward(from.clone(), &(0..COUNTER_END), MAX_PAGE).await?, trip.link.now().0))
            };
            let ((rows, further), now_ms) = self.afresh(read).await?;
            rows.iter().try_for_each(|row| reformatting.check(row, now_ms))?;
            next = further;
        }
        Ok(())
    }
}
