//! What an operator says was given out: by an earlier system, or by this ledger before its store lost writes.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Rules;
use super::mend::{Relation, joined, places};
use crate::ledger::{self, Act, Bytes, Lookup, Notes, Row, Sheet, Void};
use crate::limits::{MAX_IMPORTED_ID_BYTES, MAX_PAGE, MAX_UNCLAIMED};
use crate::notation::{self, Big};
use crate::record::is_default;
use crate::shape::{Form, Parts};
use crate::{Code, Error, Result, error, refuse};

/// An operator's word that a number was given out.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// The ID.
    pub id: String,
    /// The reference that it was given for. In a resumption without one, the number becomes void unless it has an entry.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Its key, if the ledger has keys and the ID does not show it.
    pub key: Option<String>,
    /// Its date, such as `2026-12-31`. That tells the period of an imported ID in another format.
    pub date: Option<String>,
    /// The number of such an ID. Default: its last digits that are not its year.
    pub number: Option<Big>,
    /// The reason for which it is void, if it is.
    pub void: Option<String>,
    /// Its line in your file, which a refusal then names.
    pub line: Option<u64>,
}

/// Why claims are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// They are an earlier system's, which may have left holes.
    Import,
    /// The ledger has lost them, and the numbers between them become void.
    Resume,
    /// So too, and they take the place of entries that contradict them.
    Overrule,
}

/// What a claim does to its ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Nothing, since the entry is there.
    Known,
    /// It adds an entry.
    Issued,
    /// It adds a void, or makes an entry void.
    Void,
    /// It adds an entry without its reference, since that part of its series was erased.
    Erased,
}

/// Where a claim belongs, and what it does there.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Placed {
    /// Its series, in a ledger with keys.
    pub key: Option<String>,
    /// Its period, if the ledger has `reset`.
    pub period: Option<String>,
    /// Its number within that.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Big"))]
    pub number: u64,
    /// What it does.
    pub effect: Effect,
    /// In a resumption, how many numbers just below it become void, unless another request claims them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unclaimed: u64,
}

/// Claims as rows, which are checked against the ledger before any is written.
pub struct Claims<'a> {
    rules: &'a Rules,
    claims: &'a [Claim],
    purpose: Purpose,
    rows: Vec<Row>,
}

fn shown(reference: Option<&Bytes>) -> String {
    reference
        .map_or("no reference".into(), |bytes| format!("the reference {:?}", String::from_utf8_lossy(bytes)))
}

/// The last digits of `id` that are not the year of its `date`. None if there are none, or they may be the year before or after.
fn last_number(id: &str, date: Option<Date>) -> Option<u64> {
    let runs: Vec<_> =
        id.split(|symbol: char| !symbol.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    let years_off =
        |run: &str| Some(run.parse::<i16>().ok().filter(|_| run.len() == 4)?.abs_diff(date?.year()));
    let (last, earlier) = runs.split_last()?;
    let has_year = earlier.iter().any(|run| years_off(run) == Some(0));
    match (earlier.last().filter(|_| !has_year), years_off(last)) {
        (Some(number), Some(0)) => number.parse().ok(),
        (Some(_), Some(1)) => None,
        _ => last.parse().ok(),
    }
}

impl<'a> Claims<'a> {
    /// Refuses if any of `claims` cannot be meant, or two contradict each other.
    pub fn new(rules: &'a Rules, claims: &'a [Claim], purpose: Purpose) -> Result<Self> {
        if purpose == Purpose::Import && claims.len() > MAX_PAGE {
            refuse!(BadRequest, "one request imports at most {MAX_PAGE} entries; send the rest in another");
        }
        let mut all = Self { rules, claims, purpose, rows: Vec::new() };
        let (mut by_value, mut by_reference) = (HashMap::new(), HashMap::new());
        for (index, claim) in claims.iter().enumerate() {
            let row = all.row(claim).map_err(|error| all.at(index, &error))?;
            all.rows.push(row.clone());
            if claim.reference.is_none() && purpose != Purpose::Import {
                continue;
            }
            let same_value = *by_value.entry((row.series.clone(), row.value)).or_insert(index);
            let same_reference = claim.reference.as_ref().map_or(index, |reference| {
                *by_reference.entry((row.series.clone(), reference)).or_insert(index)
            });
            for (other, what) in [(same_value, "number"), (same_reference, "reference")] {
                let (theirs, place) = (&all.rows[other], all.place(other));
                if (&theirs.id, theirs.value, &claims[other].reference)
                    != (&row.id, row.value, &claim.reference)
                {
                    let error =
                        error!(Conflict, "{:?} has the same {what} as {place}; keep the right one", row.id);
                    return Err(all.at(index, &error));
                }
            }
        }
        Ok(all)
    }

    fn place(&self, index: usize) -> String {
        self.claims[index].line.map_or(format!("entry {}", index + 1), |line| format!("line {line}"))
    }

    /// `error`, as that of the claim at `index`.
    fn at(&self, index: usize, error: &Error) -> Error {
        let code = if error.code() == Code::Exhausted { Code::BadRequest } else { error.code() };
        Error::new(code, format!("{}: {}", self.place(index), error.message()))
    }

    /// The row that `claim` means. Its times are left open.
    fn row(&self, claim: &Claim) -> Result<Row> {
        let (rules, is_import) = (self.rules, self.purpose == Purpose::Import);
        let mut date = claim.date.as_deref().map(ledger::date).transpose()?;
        let (id, key, period, number) = match self.reading(claim)? {
            Some((parts, form)) => {
                date = date.or(form.shows_day().then_some(parts.time.date()));
                let id = if is_import { claim.id.trim().into() } else { parts.text };
                (id, parts.key, parts.period.unwrap_or(0), parts.raw)
            }
            None => self
                .foreign(claim, date)
                .map(|(period, number)| (claim.id.trim().into(), None, period, number))?,
        };
        if id.len() > MAX_IMPORTED_ID_BYTES && is_import || id.contains(char::is_control) {
            refuse!(BadRequest, "an ID has at most {MAX_IMPORTED_ID_BYTES} bytes, and no control characters");
        }
        if is_import && claim.reference.is_none() && claim.void.is_none() {
            refuse!(BadRequest, "{id:?} has no reference; give it one, or mark it void");
        }
        claim.void.clone().map_or(Ok(()), |reason| Act::Void(reason).check())?;
        let series = rules.series(claim.key.as_ref().or(key.as_ref()).map(String::as_bytes))?;
        let value = rules.join(period, number)?;
        let era = if rules.is_erased(&series, value) { 0 } else { rules.era(&series) };
        Ok(rules.veiled(Row {
            reference: claim.reference.as_ref().map(|text| ledger::reference(text.as_bytes())).transpose()?,
            void: claim.void.clone().map(|reason| Void { time_ms: 0, reason }),
            notes: Notes { date, imported: is_import, erased: false, era },
            series,
            id,
            value,
            first: value,
            time_ms: 0,
        }))
    }

    /// What one of the ledger's formats makes of the ID of `claim`. Only an imported one may be in none.
    fn reading(&self, claim: &Claim) -> Result<Option<(Parts, &'a Form)>> {
        let (typed, is_import) = (claim.id.trim(), self.purpose == Purpose::Import);
        let mut readings =
            self.rules.read(typed).or_else(|error| if is_import { Ok(Vec::new()) } else { Err(error) })?;
        // What is forgiven a typist would give an ID of another system a wrong number.
        readings.retain(|(parts, _)| !is_import || parts.text.eq_ignore_ascii_case(typed));
        let is_its_own = |parts: &Parts| parts.key.is_none() || claim.key.is_none() || parts.key == claim.key;
        let is_present = |form: &Form| std::ptr::eq(form, self.rules.form());
        match readings.into_iter().find(|(parts, form)| is_its_own(parts) || is_present(form) || !is_import) {
            Some((Parts { key: Some(key), .. }, _))
                if claim.key.as_ref().is_some_and(|given| *given != key) =>
            {
                refuse!(
                    BadRequest,
                    "{typed:?} is an ID that the series {key:?} would print, and is given with another key; correct that, \
                 or first set a format that cannot print it"
                )
            }
            reading => Ok(reading),
        }
    }

    /// The period and the number of an ID that is in none of the ledger's formats.
    fn foreign(&self, claim: &Claim, date: Option<Date>) -> Result<(u64, u64)> {
        let id = &claim.id;
        let Some(number) = claim.number.map(|Big(number)| number).or_else(|| last_number(id, date)) else {
            refuse!(
                BadRequest,
                "{id:?} has no number in it that is sure not to be a year; remove the row, or give its number with --number-column"
            )
        };
        match (date, self.rules.periods()) {
            (None, Some(_)) => refuse!(
                BadRequest,
                "{id:?} is not in the ledger's format, so only a date tells its period; give one with --date-column"
            ),
            _ => Ok((date.map_or(Ok(0), |date| self.rules.period_on(date))?, number)),
        }
    }

    /// What [`review`](Self::review) has to have read.
    pub fn lookups(&self) -> Vec<Lookup> {
        let lost = self.rows.iter().filter(|_| self.purpose != Purpose::Import);
        let periods: BTreeSet<_> =
            lost.clone().map(|row| (&row.series, self.rules.split(row.value).0)).collect();
        let lowest =
            |(series, period): (&Bytes, _)| Lookup::Range(series.clone(), self.rules.values_of(period), 1);
        let below = lost.map(|row| Lookup::Last(row.series.clone(), row.value));
        places(&self.rows).into_iter().chain(below).chain(periods.into_iter().map(lowest)).collect()
    }

    /// What each claim would do, and the rows to put in, by series and value. Refuses if the ledger contradicts any.
    pub fn review(&self, sheet: &Sheet) -> Result<(Vec<Placed>, Vec<Row>)> {
        let mut order: Vec<_> = self.rows.iter().enumerate().collect();
        order.sort_by_key(|(_, row)| (&row.series, row.value, !row.is_claimed(), row.void.is_none()));
        let (mut placed, mut rows) = (Vec::new(), Vec::<Row>::new());
        for (index, row) in order {
            let (period, number) = self.rules.split(row.value);
            let (effect, unclaimed) =
                if rows.last().is_some_and(|last| (&last.series, last.value) == (&row.series, row.value)) {
                    (Effect::Known, 0)
                } else {
                    let effect = self.effect(row, sheet).map_err(|error| self.at(index, &error))?;
                    let (row, unclaimed) = self
                        .fitted(row.clone(), rows.last(), sheet)
                        .map_err(|error| self.at(index, &error))?;
                    rows.push(row);
                    (effect, unclaimed)
                };
            let (key, period) = (self.rules.series_name(&row.series).key, self.rules.period_name(period));
            placed.push((index, Placed { key, period, number, effect, unclaimed }));
        }
        placed.sort_by_key(|(index, _)| *index);
        Ok((placed.into_iter().map(|(_, placed)| placed).collect(), rows))
    }

    fn effect(&self, row: &Row, sheet: &Sheet) -> Result<Effect> {
        let (rules, id, period) = (self.rules, &row.id, self.rules.split(row.value).0);
        let latest_ms =
            rules.setbacks.iter().map(|setback| setback.from_unix_ms).fold(sheet.now_ms, i64::max);
        if period > rules.period_at(latest_ms) || row.notes.date > Some(rules.day_at(latest_ms)) {
            refuse!(BadRequest, "the date or the period of {id:?} has not begun; look for a typo");
        }
        let other = match Relation::of(row, sheet) {
            Relation::Same(stored) if self.purpose == Purpose::Import && stored.id != *id => stored,
            Relation::Same(stored) if joined(stored, row).void == stored.void => return Ok(Effect::Known),
            Relation::Same(_) => return Ok(Effect::Void),
            Relation::Contradicted(other) if self.purpose != Purpose::Overrule => other,
            Relation::Free | Relation::Contradicted(_) => {
                if self.purpose == Purpose::Import {
                    rules.check_open(period)?;
                }
                return Ok(match (row.void.is_some() || !row.is_claimed(), row.notes.erased) {
                    (true, _) => Effect::Void,
                    (false, true) => Effect::Erased,
                    (false, false) => Effect::Issued,
                });
            }
        };
        refuse!(
            Conflict,
            "{id:?} with {} contradicts the ledger, which has {:?} with {}; correct it, or leave it out",
            shown(row.reference.as_ref()),
            other.id,
            shown(other.reference.as_ref())
        )
    }

    /// `row` as it is to follow the `previous` claim or a row of the `sheet`, and how many numbers it leaves unclaimed.
    fn fitted(&self, mut row: Row, previous: Option<&Row>, sheet: &Sheet) -> Result<(Row, u64)> {
        row.void.iter_mut().for_each(|void| void.time_ms = sheet.now_ms);
        if self.purpose == Purpose::Import {
            return Ok((Row { time_ms: sheet.now_ms, ..row }, 0));
        }
        if let Some(stored) = sheet.at(&row.series, row.value) {
            return Ok((Row { first: stored.first, ..row }, 0));
        }
        let period = self.rules.split(row.value).0;
        let Range { start: zero, end } = self.rules.values_of(period);
        let below = previous.into_iter().chain(sheet.last(&row.series, row.value));
        let before =
            below.filter(|one| one.series == row.series && one.value >= zero).max_by_key(|one| one.value);
        let begins = zero + self.rules.first_number(period);
        let (first, next) = match before {
            Some(before) if before.notes.imported && (before.value + 1..=row.value).contains(&begins) => {
                (begins, begins)
            }
            Some(before) => (before.first, before.value + 1),
            None => {
                let lowest =
                    sheet.rows().find(|one| one.series == row.series && (zero..end).contains(&one.value));
                if let Some(lowest) =
                    lowest.filter(|lowest| !lowest.notes.imported && row.value < lowest.first)
                {
                    refuse!(
                        Conflict,
                        "{:?} lies below {:?}, with which the ledger has begun; leave it out, and import it afterwards",
                        row.id,
                        lowest.id
                    );
                }
                (begins.min(row.value), begins.min(row.value))
            }
        };
        let unclaimed = row.value - next;
        Ok((Row { first, ..row }, unclaimed))
    }

    /// Refuses if any claim, as it was `placed`, leaves too many numbers unclaimed.
    pub fn check_unclaimed(&self, placed: &[Placed]) -> Result<()> {
        let check = |(index, placed): (usize, &Placed)| {
            check_unclaimed(&self.rows[index].id, placed.unclaimed).map_err(|error| self.at(index, &error))
        };
        placed.iter().enumerate().try_for_each(check)
    }

    /// Puts the claims of an import into `sheet`: all, or none.
    pub fn import(&self, sheet: &mut Sheet) -> Result<Vec<Placed>> {
        let (placed, rows) = self.review(sheet)?;
        for row in rows {
            let stored = sheet.at(&row.series, row.value).filter(|stored| stored.is_claimed());
            sheet.put(stored.map(|stored| joined(stored, &row)).unwrap_or(row));
        }
        Ok(placed)
    }
}

/// Refuses an `id` below which too many numbers are `unclaimed`.
pub fn check_unclaimed(id: &str, unclaimed: u64) -> Result<()> {
    if unclaimed > MAX_UNCLAIMED {
        refuse!(
            BadRequest,
            "{id:?} would make {unclaimed} numbers void; look for a typo, or name an ID for each {MAX_UNCLAIMED} up to it"
        );
    }
    Ok(())
}
