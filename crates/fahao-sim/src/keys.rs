//! Keyed counters: their rows in a store, and the book in which the judge follows each key.

use std::collections::BTreeMap;

use async_trait::async_trait;
use fahao_core::protocol::keyed::Command;
use fahao_store::{Addition, KeyName, KeyRow, KeySwap, Keys, Overwrite, Result, Rows, Stamped, Sweep};

use crate::cluster::MAIN;
use crate::connection::Connection;
use crate::database::Database;
use crate::grants::Who;
use crate::limits::Need;

/// The rows of one store, by space and key.
pub(crate) type KeyRows = BTreeMap<(String, KeyName), KeyRow>;

impl Connection {
    /// Replaces the row of each key by what `change` makes of it at the store's time, if anything.
    async fn change_keys<T: Copy + Send + 'static>(
        &self,
        space: &str,
        given: &[(&KeyName, T)],
        change: impl Fn(Option<KeyRow>, T, i64) -> Option<KeyRow> + Send + 'static,
    ) -> Result<Stamped<Rows>> {
        let given: Vec<_> =
            given.iter().map(|(key, with)| ((space.to_owned(), (*key).clone()), *with)).collect();
        let granting = self.granting();
        let apply = move |database: &Database| {
            database.check_writable()?;
            if database.name == MAIN {
                granting(database, Need::of_keys(database));
            }
            let now_ms = database.facts().unix_ms;
            let change = |rows: &mut KeyRows, (place, with)| {
                change(rows.get(&place).copied(), with, now_ms).inspect(|row| _ = rows.insert(place, *row))
            };
            let value = database.with_keys(|rows| given.into_iter().map(|one| change(rows, one)).collect());
            Ok(Stamped { value, stamp: database.stamp() })
        };
        self.call(apply).await?
    }
}

#[async_trait]
impl Keys for Connection {
    fn calls_at_once(&self) -> usize {
        3
    }

    async fn create_keys(&self) -> Result<()> {
        self.call(|_| ()).await
    }

    async fn add_to_keys(
        &self,
        space: &str,
        addition: Addition,
        widths: &[(&KeyName, u64)],
    ) -> Result<Stamped<Rows>> {
        self.change_keys(space, widths, move |found, width, now_ms| addition.apply(found, width, now_ms))
            .await
    }

    async fn read_keys(&self, space: &str, keys: &[&KeyName]) -> Result<Stamped<(Rows, i64)>> {
        let places: Vec<_> = keys.iter().map(|key| (space.to_owned(), (*key).clone())).collect();
        let read = move |database: &Database| {
            let rows =
                database.with_keys(|rows| places.iter().map(|place| rows.get(place).copied()).collect());
            Stamped { value: (rows, database.facts().unix_ms), stamp: database.stamp() }
        };
        self.call(read).await
    }

    async fn write_keys(
        &self,
        space: &str,
        overwrite: Overwrite,
        rows: &[(&KeyName, KeyRow)],
    ) -> Result<Stamped<Rows>> {
        self.change_keys(space, rows, move |found, row, now_ms| overwrite.apply(found, row, now_ms)).await
    }

    async fn swap_keys(&self, spaces: &[(&str, &[KeySwap<'_>])]) -> Result<Stamped<bool>> {
        let swaps = spaces.iter().flat_map(|(space, swaps)| swaps.iter().map(move |swap| (*space, *swap)));
        let swaps: Vec<_> = swaps
            .map(|(space, (key, expected, new))| ((space.to_owned(), key.clone()), expected, new))
            .collect();
        let granting = self.granting();
        let apply = move |database: &Database| {
            database.check_writable()?;
            let value = database.with_keys(|rows| {
                swaps.iter().all(|(place, expected, _)| rows.get(place) == expected.as_ref())
            });
            if value {
                if database.name == MAIN {
                    granting(database, Need::of_keys(database));
                }
                let new = swaps.into_iter().filter_map(|(place, _, new)| Some((place, new?)));
                database.with_keys(|rows| rows.extend(new));
            }
            Ok(Stamped { value, stamp: database.stamp() })
        };
        self.call(apply).await?
    }

    async fn list_keys(&self, space: &str, after: &KeyName, limit: usize) -> Result<Vec<(KeyName, KeyRow)>> {
        let after = (space.to_owned(), after.clone());
        let list = move |rows: &mut KeyRows| {
            let later = rows.range(&after..).filter(|(place, _)| **place > after && place.0 == after.0);
            later.take(limit).map(|((_, key), row)| (key.clone(), *row)).collect()
        };
        self.call(move |database| database.with_keys(list)).await
    }

    async fn sweep_keys(&self, space: &str, sweep: Sweep, keys: &[&KeyName]) -> Result<()> {
        let places: Vec<_> = keys.iter().map(|key| (space.to_owned(), (*key).clone())).collect();
        let delete = move |rows: &mut KeyRows| {
            for place in places {
                if rows.get(&place).is_some_and(|row| sweep.takes(row)) {
                    rows.remove(&place);
                }
            }
        };
        self.call(move |database| database.with_keys(delete)).await
    }
}

/// All that is known of one key.
#[derive(Default)]
pub(crate) struct KeyBook {
    /// How many commands that may end it have begun, and how many of those have succeeded.
    endings: (u64, u64),
    /// The numbers since it last ended.
    issued: BTreeMap<u64, Who>,
    /// The highest of them.
    highest: Option<u64>,
}

/// A key's book when a command began.
#[derive(Clone, Copy)]
pub(crate) struct Opening {
    endings: (u64, u64),
    highest: Option<u64>,
}

impl KeyBook {
    pub fn begin(&mut self, ends_it: bool) -> Opening {
        if ends_it {
            *self = Self { endings: (self.endings.0 + 1, self.endings.1), ..Self::default() };
        }
        Opening { endings: self.endings, highest: self.highest }
    }

    /// Takes in that `command` has brought the key to `last`. While it may be ending, nothing can be said.
    pub fn end(
        &mut self,
        who: Who,
        opening: Opening,
        command: Command,
        (last, is_ordered): (u64, bool),
    ) -> std::result::Result<(), String> {
        if matches!(command, Command::Delete) {
            self.endings.1 += 1;
        }
        let (begun, ended) = opening.endings;
        if begun != ended || self.endings != opening.endings || command.count() == 0 {
            return Ok(());
        }
        let first = last + 1 - command.count();
        if let Some((number, earlier)) =
            (first..=last).find_map(|number| Some((number, self.issued.insert(number, who)?)))
        {
            return Err(format!("duplicate: {who} issued {number} after {earlier} had"));
        }
        self.highest = self.highest.max(Some(last));
        match opening.highest {
            Some(highest) if is_ordered && first <= highest => {
                Err(format!("out of order: {who} issued {first} after {highest}"))
            }
            _ => Ok(()),
        }
    }
}
