//! Reading all of a store, a page at a time, while it may change.
//!
//! Invariant: lines are read before keys, since a line bounds how far keys go *after* it was written.
//! A ledger assigns only at the ends of its periods, and is read upwards, so it has no hole but an import's.
//! Its count is read before its rows, and so shows if it lacks one that an earlier period got meanwhile.

use fahao_core::keys::KeyName;
use fahao_core::limits::MAX_PAGE;
use fahao_core::{Result, refuse};
use fahao_store::{Archive, Counter, SEARCH_TIMEOUTS, Section, Table};
use serde::{Deserialize, Serialize};

use super::part::{CounterLine, EntryLine, Escaped, KeyLine, Part};
use crate::stores::{Link, META, TERM, is_about_identity};

/// Fewer than of other rows, since one may have 64 KiB.
const RECORDS_A_PAGE: usize = 250;

/// From where a walk goes on. An empty space lies before the first.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    Records { space: String, after: String },
    Counters { table: Table, after: String },
    TinyIdTokens,
    Keys { space: String, after: Escaped },
    Entries { space: String, after: Option<(Escaped, u64)> },
    End,
}

pub(super) fn archive(link: &Link) -> Result<&dyn Archive> {
    link.store.archive().map_err(|error| link.explain(&error))
}

pub(super) async fn next_space(link: &Link, section: Section, after: &str) -> Result<Option<String>> {
    let search = link.try_call(link.timeout * SEARCH_TIMEOUTS, archive(link)?.next_space(section, after));
    search.await.map_err(|error| link.explain(&error))
}

impl Place {
    pub fn start() -> Self {
        Self::Records { space: String::new(), after: String::new() }
    }

    pub fn counters(table: Table) -> Self {
        Self::Counters { table, after: String::new() }
    }

    /// The next rows. The store's identity and term are not among them, since a load writes those last.
    pub async fn next(&mut self, link: &Link) -> Result<Option<Part>> {
        while !matches!(self, Self::End) {
            if let Some(part) = self.read(link).await? {
                return Ok(Some(part));
            }
            *self = self.following(link).await?;
        }
        Ok(None)
    }

    /// The next rows of the same space or table.
    pub async fn read(&mut self, link: &Link) -> Result<Option<Part>> {
        Ok(match self {
            Self::Records { space, .. } | Self::Keys { space, .. } | Self::Entries { space, .. }
                if space.is_empty() =>
            {
                None
            }
            Self::Records { space, after } => {
                let records = link.call(link.store.list(space, "", after, RECORDS_A_PAGE)).await?;
                let Some(last) = records.last() else { return Ok(None) };
                after.clone_from(&last.key);
                let is_moved = |key: &str| space != META || !(key == TERM || is_about_identity(key));
                let rows = records.into_iter().map(|record| (record.key, record.value));
                Some(Part::Records {
                    rows: rows.filter(|(key, _)| is_moved(key)).collect(),
                    space: space.clone(),
                })
            }
            Self::Counters { table, after } => {
                let counters = link.call(link.store.counters(*table, after, MAX_PAGE)).await?;
                let Some(last) = counters.last() else { return Ok(None) };
                after.clone_from(&last.name);
                counters.iter().try_for_each(|counter| check_counter(link, counter))?;
                Some(Part::Counters {
                    table: *table,
                    rows: counters.into_iter().map(CounterLine::new).collect(),
                })
            }
            Self::TinyIdTokens => {
                let rows = link.call(link.store.tiny_id_tokens()).await?;
                *self = self.following(link).await?;
                Some(Part::TinyIdTokens { rows })
            }
            Self::Keys { space, after } => {
                let from = KeyName::from_stored(&after.bytes());
                let keys = link.call(link.keys()?.list_keys(space, &from, MAX_PAGE)).await?;
                let rows: Vec<_> = keys.into_iter().map(KeyLine::new).collect();
                let Some(last) = rows.last() else { return Ok(None) };
                *after = last.0.clone();
                Some(Part::Keys { space: space.clone(), rows })
            }
            Self::Entries { space, after } => {
                let from = after.as_ref().map(|(series, value)| (series.bytes(), *value));
                let from = from.as_ref().map(|(series, value)| (&series[..], *value));
                let entries = link.call(archive(link)?.list_entries(space, from, MAX_PAGE)).await?;
                let rows: Vec<_> = entries.into_iter().map(EntryLine::new).collect();
                let Some(last) = rows.last() else { return Ok(None) };
                *after = Some((last.series.clone(), last.value));
                Some(Part::Entries { space: space.clone(), rows })
            }
            Self::End => None,
        })
    }

    /// The beginning of the next space or table.
    async fn following(&self, link: &Link) -> Result<Self> {
        let keys = |space| Self::Keys { space, after: Escaped::default() };
        let entries = |space| Self::Entries { space, after: None };
        Ok(match self {
            Self::Records { space, .. } => match next_space(link, Section::Records, space).await? {
                Some(space) => Self::Records { space, after: String::new() },
                None => Self::counters(Table::Private),
            },
            Self::Counters { table: Table::Private, .. } => Self::counters(Table::Plain),
            Self::Counters { table: Table::Plain, .. } => Self::counters(Table::TinyId),
            Self::Counters { table: Table::TinyId, .. } => Self::TinyIdTokens,
            Self::TinyIdTokens => keys(String::new()),
            Self::Keys { space, .. } => {
                next_space(link, Section::Keys, space).await?.map_or_else(|| entries(String::new()), keys)
            }
            Self::Entries { space, .. } => {
                next_space(link, Section::Ledgers, space).await?.map_or(Self::End, entries)
            }
            Self::End => Self::End,
        })
    }
}

/// A counter that is not served must not come to be served from a wrong value.
fn check_counter(link: &Link, Counter { name, value, rows, .. }: &Counter) -> Result<()> {
    if *rows > 1 || *value < 0 {
        refuse!(
            Conflict,
            "the counter {name:?} in store {:?} has {rows} rows, and the value {value}; leave it one row, with a \
             value of 0 or more that is above all its IDs",
            link.name
        );
    }
    Ok(())
}
