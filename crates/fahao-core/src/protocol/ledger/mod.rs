//! Ledgers. A node locks the ledger, reads the rows that its callers concern, works out the answers
//! here, and commits them.
//!
//! Invariant: in each series and period, every value from the first to the last has one row, and no
//! reference has two. Times never fall as values rise, except by a [`Setback`].

mod assign;
mod audit;
mod mend;
mod setback;
mod show;

pub use self::assign::{Answer, Ask, lookups};
pub use self::audit::Audit;
pub use self::mend::{Claim, Mending};
use crate::keys::KeyName;
use crate::ledger::{Bytes, Setback};
use crate::plan::{Plan, Source};
use crate::record::SequenceRecord;
use crate::shape::{Periods, Shape};
use crate::{Result, error, refuse};

/// What one ledger's definition makes of its rows.
pub struct Rules {
    name: String,
    shape: Shape,
    has_keys: bool,
    /// The first number of its first period, and the number after the last of any.
    start: u64,
    end: u64,
    created_ms: i64,
    setbacks: Vec<Setback>,
}

impl Rules {
    /// The rules of the ledger `name`.
    pub fn new(name: &str, record: &SequenceRecord) -> Result<Self> {
        let Plan { source: Source::Counter(counter), form, .. } = record.plan()? else {
            refuse!(BadRequest, "{name:?} is no ledger")
        };
        Ok(Self {
            name: name.into(),
            shape: Shape::new(form, None)?,
            has_keys: record.definition.keyed == Some(true),
            start: record.definition.start.unwrap_or(1),
            end: counter.end,
            created_ms: record.created_unix_ms,
            setbacks: record.setbacks.iter().copied().collect(),
        })
    }

    /// The series that a caller means by `key`.
    pub fn series(&self, key: Option<&[u8]>) -> Result<Bytes> {
        match (key, self.has_keys) {
            (None, false) => Ok(Bytes::default()),
            (Some(key), true) => {
                self.shape.form().check_key(Some(&KeyName::new(0, key)?)).map(|_| key.into())
            }
            (None, true) => {
                refuse!(BadRequest, "{:?} has a series for each key; give one, as in ?key=K", self.name)
            }
            (Some(_), false) => refuse!(BadRequest, "{:?} has no keys; leave the key out", self.name),
        }
    }

    fn periods(&self) -> Option<&Periods> {
        self.shape.form().periods()
    }

    fn period_at(&self, unix_ms: i64) -> u64 {
        self.periods().map_or(0, |periods| periods.at(unix_ms).0)
    }

    /// The period and the number of `value`.
    fn split(&self, value: u64) -> (u64, u64) {
        self.periods().map_or((0, value), |periods| periods.split(value))
    }

    fn join(&self, period: u64, number: u64) -> Result<u64> {
        let value = self.periods().map_or(Some(number), |periods| periods.join(period, number));
        value.filter(|_| number < self.end).ok_or_else(|| {
            let (name, last) = (&self.name, self.end - 1);
            error!(Exhausted, "the numbers of {name:?} end at {last}; raise max, or go on in a wider ledger")
        })
    }

    /// The number with which `period` begins, unless a caller names another.
    fn first_number(&self, period: u64) -> u64 {
        if period <= self.period_at(self.created_ms) { self.start } else { 1 }
    }

    fn print(&self, series: &Bytes, value: u64, time_ms: i64) -> String {
        let mut id = String::new();
        self.shape.write_keyed(&String::from_utf8_lossy(series), value, 0, time_ms, &mut id);
        id
    }
}
