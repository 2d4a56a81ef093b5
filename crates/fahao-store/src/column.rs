//! The integer key of an application's own table, which a sequence is to fill. fahao only reads it.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// `TABLE.COLUMN` or `SCHEMA.TABLE.COLUMN`, in any case.
#[derive(Clone, Debug)]
pub struct ColumnName {
    pub(crate) schema: Option<String>,
    pub(crate) table: String,
    pub(crate) column: String,
}

impl FromStr for ColumnName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('.').map(|part| part.trim_matches(['"', '`'])).collect();
        // A statement's arguments are marked by `?`, whatever the quotes.
        let is_usable =
            |part: &&str| !part.is_empty() && !part.contains(|c: char| c == '?' || c.is_control());
        match parts[..] {
            [ref schema @ .., table, column] if schema.len() <= 1 && parts.iter().all(is_usable) => {
                Ok(Self {
                    schema: schema.first().map(|schema| (*schema).into()),
                    table: table.into(),
                    column: column.into(),
                })
            }
            _ => Err(Error::config("write TABLE.COLUMN, as in orders.id, or SCHEMA.TABLE.COLUMN")),
        }
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        write!(f, "{}.{}", self.table, self.column)
    }
}

/// The numbers that leave `offset` when divided by `stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stripe {
    pub(crate) stride: u64,
    pub(crate) offset: u64,
}

impl Stripe {
    /// Every number.
    pub const ALL: Self = Self { stride: 1, offset: 0 };

    /// The stripe that has `number`.
    pub fn of(number: u64, stride: u64) -> Self {
        let stride = stride.max(1);
        Self { stride, offset: number % stride }
    }

    /// Whether it has every number of `other`.
    pub fn contains(self, other: Self) -> bool {
        other.stride.is_multiple_of(self.stride) && other.offset % self.stride == self.offset
    }
}

/// A column as it is now.
#[derive(Clone, Debug)]
pub struct Column {
    /// The largest number that its type holds.
    pub largest: u64,
    /// The highest value that a row has in the stripe that was asked about, unless that is negative.
    pub highest: Option<u64>,
    /// What numbers a row that is inserted without a value.
    pub own: Option<OwnCounter>,
}

/// A column's `AUTO_INCREMENT`, sequence or row ID.
#[derive(Clone, Debug)]
pub struct OwnCounter {
    /// All that it has given is below this.
    pub next: u64,
    /// The numbers that it gives.
    pub stripe: Stripe,
    /// The statements that keep it to the stripe that was asked about, for good. Or why there are none.
    pub striping: std::result::Result<String, &'static str>,
}

impl OwnCounter {
    /// That of a column whose default calls a function, which may give any number.
    #[cfg(any(feature = "mysql", feature = "postgres"))]
    pub(crate) const UNKNOWN: Self = Self {
        next: 0,
        stripe: Stripe::ALL,
        striping: Err(
            "its default calls a function that fahao cannot follow; make it AUTO_INCREMENT or an identity",
        ),
    };
}
