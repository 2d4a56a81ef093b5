//! Checking all of an operator's claims against a ledger and against each other, before any is written.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use fahao_client::RemoteLedger;
use fahao_core::limits::{MAX_PAGE, MAX_REQUEST_BYTES};
use fahao_core::notation::Big;
use fahao_core::protocol::ledger::{Claim, Effect, Placed, check_unclaimed};
use fahao_core::{Error, Result, error};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::file::Entries;
use crate::cli::output::{progress_bar, table};

/// What a request's claims leave for the rest of its body.
const SPARE_BYTES: usize = 1024;
/// How many periods and voids are spelt out.
const MOST_SHOWN: usize = 40;

/// The claims of a file, and then those of the command line.
pub struct Source {
    pub file: Option<Entries>,
    pub typed: Vec<Claim>,
}

impl Source {
    pub fn claims(&self) -> Result<impl Iterator<Item = Result<Claim>>> {
        let of_file = self.file.as_ref().map(Entries::claims).transpose()?;
        Ok(of_file.into_iter().flatten().chain(self.typed.iter().cloned().map(Ok)))
    }

    pub fn count(&self) -> u64 {
        self.file.as_ref().map_or(0, |file| file.count) + self.typed.len() as u64
    }

    /// The claims at `indices`.
    pub fn pick(&self, indices: impl IntoIterator<Item = u32>) -> Result<BTreeMap<u32, Claim>> {
        let indices: BTreeSet<_> = indices.into_iter().collect();
        let walk = (0..=indices.last().copied().unwrap_or(0)).zip(self.claims()?);
        walk.filter(|(index, _)| indices.contains(index)).map(|(index, claim)| Ok((index, claim?))).collect()
    }

    pub fn blame(&self, error: Error) -> Error {
        self.file.as_ref().map_or(error.clone(), |file| file.blame(error))
    }
}

/// `claims`, as many at a time as one request takes.
pub fn batches(claims: impl Iterator<Item = Result<Claim>>) -> impl Iterator<Item = Result<Vec<Claim>>> {
    let size = |claim: &Claim| serde_json::to_vec(claim).map_or(0, |json| json.len() + 1);
    let mut claims = claims.peekable();
    std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (Vec::new(), SPARE_BYTES);
        while let Some(claim) = claims.next_if(|claim| {
            bytes += claim.as_ref().map_or(0, size);
            batch.is_empty() || (bytes <= MAX_REQUEST_BYTES && batch.len() < MAX_PAGE)
        }) {
            batch.push(claim);
        }
        (!batch.is_empty()).then(|| batch.into_iter().collect())
    })
}

/// What is kept of each claim: 32 bytes.
#[derive(Clone, Copy)]
struct Mark {
    number: u64,
    /// A hash of its key and its reference, or 0 if it has none.
    reference: u64,
    /// Stands for its series and period.
    period: u32,
    index: u32,
    unclaimed: u32,
    /// A hash of its ID, or 0 if it was typed and so may be spelt in any way.
    id: u16,
    effect: Effect,
}

/// What claims come to in one period of one series.
#[derive(Clone, Default, Serialize)]
struct Sums {
    key: Option<String>,
    period: Option<String>,
    first: Big,
    last: Big,
    #[serde(flatten)]
    counts: Counts,
}

/// How many entries are added as issued, become void, are added without their reference, and are there already.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub issued: u64,
    pub void: u64,
    pub erased: u64,
    pub known: u64,
}

impl Counts {
    fn add(&mut self, mark: &Mark) {
        self.void += u64::from(mark.unclaimed);
        *match mark.effect {
            Effect::Issued => &mut self.issued,
            Effect::Void => &mut self.void,
            Effect::Erased => &mut self.erased,
            Effect::Known => &mut self.known,
        } += 1;
    }

    pub fn changes(&self) -> u64 {
        self.issued + self.void + self.erased
    }
}

/// What writing the claims would do.
#[derive(Default, Serialize)]
pub struct Review {
    #[serde(flatten)]
    pub counts: Counts,
    periods: Vec<Sums>,
    /// The first of what would become void, in words.
    voids: Vec<String>,
    /// One for each entry, by period and number.
    #[serde(skip)]
    marks: Vec<Mark>,
}

#[derive(Deserialize)]
struct Reply {
    entries: Vec<Placed>,
}

fn place(claim: &Claim) -> String {
    claim.line.map_or("--last".into(), |line| format!("line {line}"))
}

impl Review {
    /// Has `ledger` check the claims of `source`, by posting the `body` of each batch to its route `action`.
    pub async fn of(
        source: &Source,
        ledger: &RemoteLedger,
        action: &str,
        body: impl Fn(&[Claim]) -> Value,
    ) -> Result<Self> {
        let (mut review, mut periods, hasher) = (Self::default(), BTreeMap::new(), RandomState::new());
        review.marks.reserve_exact(source.count() as usize);
        let bar = progress_bar(Some(source.count())).with_message("checking");
        for batch in batches(source.claims()?) {
            let batch = batch?;
            let reply: Reply =
                ledger.post(action, body(&batch)).await.map_err(|error| source.blame(error))?;
            for (claim, Placed { key, period, number, effect, unclaimed }) in batch.iter().zip(reply.entries)
            {
                let (count, hash) = (periods.len() as u32, |text: &String| hasher.hash_one((&key, text)) | 1);
                review.marks.push(Mark {
                    reference: claim.reference.as_ref().map_or(0, hash),
                    id: claim.line.map_or(0, |_| hash(&claim.id) as u16),
                    period: *periods.entry((key, period)).or_insert(count),
                    index: review.marks.len() as u32,
                    unclaimed: unclaimed.try_into().unwrap_or(u32::MAX),
                    number,
                    effect,
                });
            }
            bar.inc(batch.len() as u64);
        }
        review.settle(source)?;
        review.sum_up(source, periods)?;
        Ok(review)
    }

    /// Leaves one mark for each entry, and refuses if two claims contradict each other.
    fn settle(&mut self, source: &Source) -> Result<()> {
        let is_apart = |one: &Mark, other: &Mark| (one.period, one.number) != (other.period, other.number);
        let mut clash = None;
        self.marks.sort_unstable_by_key(|mark| (mark.reference, mark.index));
        for [earlier, later] in self.marks.array_windows() {
            if earlier.reference == later.reference && later.reference != 0 && is_apart(earlier, later) {
                clash = Some((earlier.index, later.index, "reference"));
            }
        }
        self.marks.sort_unstable_by_key(|mark| (mark.period, mark.number, mark.index));
        self.marks.dedup_by(|later, earlier| {
            if is_apart(earlier, later) {
                if earlier.period == later.period {
                    let between = u32::try_from(later.number - earlier.number - 1).unwrap_or(u32::MAX);
                    later.unclaimed = later.unclaimed.min(between);
                }
                return false;
            }
            if later.id != 0 && (later.reference, later.id) != (earlier.reference, earlier.id) {
                clash = Some((earlier.index, later.index, "number"));
            }
            if later.id != 0 && (earlier.effect == Effect::Known || later.effect == Effect::Void) {
                earlier.effect = later.effect;
            }
            earlier.unclaimed = earlier.unclaimed.max(later.unclaimed);
            true
        });
        let Some((earlier, later, what)) = clash else { return Ok(()) };
        let claims = source.pick([earlier, later])?;
        let (earlier, later) = (&claims[&earlier], &claims[&later]);
        let (here, there) = (place(later), place(earlier));
        Err(source.blame(error!(
            Conflict,
            "{here}: {:?} has the same {what} as {there}; keep the right one", later.id
        )))
    }

    fn sum_up(
        &mut self,
        source: &Source,
        periods: BTreeMap<(Option<String>, Option<String>), u32>,
    ) -> Result<()> {
        let runs: Vec<_> = self.marks.chunk_by(|one, other| one.period == other.period).collect();
        for ((key, period), index) in periods {
            let marks = runs[index as usize];
            let (first, last) = (Big(marks[0].number), Big(marks[marks.len() - 1].number));
            let mut counts = Counts::default();
            marks
                .iter()
                .for_each(|mark| [&mut counts, &mut self.counts].into_iter().for_each(|sum| sum.add(mark)));
            self.periods.push(Sums { key, period, first, last, counts });
        }
        let voiding = self.marks.iter().filter(|mark| mark.unclaimed > 0 || mark.effect == Effect::Void);
        let worst = self.marks.iter().max_by_key(|mark| mark.unclaimed).filter(|mark| mark.unclaimed > 0);
        let claims = source.pick(voiding.clone().take(MOST_SHOWN).chain(worst).map(|mark| mark.index))?;
        if let Some((mark, claim)) = worst.map(|mark| (mark, &claims[&mark.index])) {
            check_unclaimed(&claim.id, mark.unclaimed.into()).map_err(|error| {
                source.blame(Error::new(error.code(), format!("{}: {}", place(claim), error.message())))
            })?;
        }
        for mark in voiding.take(MOST_SHOWN) {
            let (claim, from) = (&claims[&mark.index], mark.number - u64::from(mark.unclaimed));
            let id = format!("{:?} ({})", claim.id, place(claim));
            match mark.unclaimed {
                0 => {}
                1 => self.voids.push(format!("number {from}, before {id}")),
                _ => self.voids.push(format!("numbers {from} to {}, before {id}", mark.number - 1)),
            }
            self.voids.extend((mark.effect == Effect::Void).then_some(id));
        }
        Ok(())
    }

    /// The index of each entry's claim, by period and number.
    pub fn in_order(&self) -> impl Iterator<Item = u32> {
        self.marks.iter().map(|mark| mark.index)
    }

    /// That of the last in each period.
    pub fn lasts(&self) -> impl Iterator<Item = u32> {
        let runs = self.marks.chunk_by(|one, other| one.period == other.period);
        runs.filter_map(|marks| Some(marks.last()?.index))
    }

    /// For people.
    pub fn text(&self) -> String {
        let columns = [
            ("KEY", "/key"),
            ("PERIOD", "/period"),
            ("FIRST", "/first"),
            ("LAST", "/last"),
            ("NEW", "/issued"),
            ("VOID", "/void"),
            ("KNOWN", "/known"),
        ];
        let has_keys = self.periods.iter().any(|sums| sums.key.is_some());
        let (shown, more) = self.periods.split_at(self.periods.len().min(MOST_SHOWN));
        let mut lines = vec![table(&columns[usize::from(!has_keys)..], &json!(shown))];
        lines.extend((!more.is_empty()).then(|| format!("… and {} more, which --json shows", more.len())));
        let Counts { issued, void, erased, known } = self.counts;
        lines.push(format!("New entries: {issued}. There already: {known}. To become void: {void}."));
        lines.extend(self.voids.iter().map(|void| format!("  void: {void}")));
        lines.extend(
            (erased > 0)
                .then(|| format!("To be added without their references, which were erased: {erased}.")),
        );
        lines.join("\n")
    }
}
