//! A ledger in memory. It has one period, and all of a listing is on one page.

use std::collections::BTreeMap;

use async_trait::async_trait;
use fahao_core::keys::KeyName;
use fahao_core::ledger::{self, Act, Entry, EntryPage, EntryState, Listing, SeriesPage, Summary, Wishes};
use fahao_core::{Result, notation, refuse};
use fahao_runtime::Book;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::Named;

/// Entries with their references, in the order of their numbers.
type Series = Vec<(Vec<u8>, Entry)>;

/// Each series by its key.
#[derive(Default)]
pub(super) struct Entries(BTreeMap<Option<Vec<u8>>, Series>);

impl Entries {
    /// The series of `key`, or without one all.
    fn of(&self, key: Option<&[u8]>) -> Vec<Vec<&Entry>> {
        let chosen = self.0.iter().filter(|(own, _)| key.is_none() || own.as_deref() == key);
        chosen.map(|(_, series)| series.iter().map(|(_, entry)| entry).collect()).collect()
    }
}

fn new_entry(key: Option<&[u8]>, reference: &[u8], number: usize, wishes: Wishes) -> Result<Entry> {
    let today = TimeZone::system().to_datetime(Timestamp::now()).date();
    let date = wishes.date.unwrap_or(today);
    if date > today {
        refuse!(BadRequest, "{date} is in the future");
    }
    notation::from_value(json!({
        "ref": String::from_utf8_lossy(reference),
        "key": key.map(String::from_utf8_lossy),
        "id": format!("{}{number}", wishes.label.unwrap_or_default()),
        "number": number,
        "state": EntryState::Issued,
        "time": now(),
        "date": date,
    }))
}

fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

#[async_trait]
impl Book for Named {
    async fn act(&self, key: Option<&[u8]>, reference: &[u8], act: Act) -> Result<Entry> {
        key.map(|key| KeyName::new(0, key)).transpose()?;
        ledger::reference(reference)?;
        act.check()?;
        self.with(|state| {
            let (all, owned) = (&mut state.entries.0, key.map(Vec::from));
            let count = all.get(&owned).map_or(0, Vec::len);
            let found = all.get_mut(&owned).into_iter().flatten().find(|(own, _)| own == reference);
            match (found, act) {
                (Some((_, entry)), Act::Void(reason)) if entry.state == EntryState::Issued => {
                    entry.state = EntryState::Void;
                    entry.voided = Some(now());
                    entry.reason = Some(reason);
                    Ok(entry.clone())
                }
                (Some((_, entry)), _) => Ok(entry.clone()),
                (None, Act::Assign(wishes)) => {
                    let entry = new_entry(key, reference, count + 1, wishes)?;
                    all.entry(owned).or_default().push((reference.into(), entry.clone()));
                    Ok(entry)
                }
                (None, _) => refuse!(UnknownKey, "{:?} has no entry", String::from_utf8_lossy(reference)),
            }
        })
    }

    async fn entries(&self, key: Option<&[u8]>, _: Listing<'_>) -> Result<EntryPage> {
        self.with(|state| notation::from_value(json!({"entries": state.entries.of(key).concat()})))
    }

    async fn summary(&self, key: Option<&[u8]>, _: Option<&str>, _: usize) -> Result<Summary> {
        let sum_up = |series: &Vec<&Entry>| {
            let void = series.iter().filter(|entry| entry.state == EntryState::Void).count();
            series.last().map(|Entry { key, number, id, .. }| {
                json!({"key": key, "first": 1, "last": number, "last_id": id, "issued": series.len() - void, "void": void})
            })
        };
        self.with(|state| {
            let periods: Vec<_> = state.entries.of(key).iter().filter_map(sum_up).collect();
            notation::from_value(json!({"periods": periods}))
        })
    }

    async fn series(&self, _: Option<&str>, _: usize) -> Result<SeriesPage> {
        self.with(|state| {
            let keys =
                state.entries.0.keys().flatten().map(|key| json!({"key": String::from_utf8_lossy(key)}));
            notation::from_value(json!({"series": keys.collect::<Vec<_>>()}))
        })
    }
}
