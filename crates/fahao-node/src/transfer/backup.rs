//! Backing up the main store while it serves.

use fahao_core::clock::StoreTime;
use fahao_core::protocol::recovery::{Refusal, Seat, Server, State, Term};
use fahao_core::record::SequenceRecord;
use fahao_core::{Result, error, refuse};
use serde::{Deserialize, Serialize};

use super::Transfer;
use super::file::{BACKUP_FORMAT, BACKUP_MAGIC};
use super::part::{Head, Part, Tally};
use super::walk::Place;
use crate::catalog::SEQUENCES;
use crate::recovery::read_roster;
use crate::stores::{Link, META, TERM, barrier};

/// A piece of a backup.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BackupPage {
    /// The next lines of the file. Its last line is left to the caller: `sha256`, a space, and that of all before it.
    pub text: String,
    /// The rows so far.
    pub rows: Tally,
    /// Pass this as `after` for the next page. There is none on the last.
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    /// The store's term when the backup began.
    term: Option<u64>,
    /// The store's time then.
    began_ms: i64,
    place: Place,
    rows: Tally,
}

fn line(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map(|json| json + "\n").map_err(|error| error!(BadRequest, "{error}"))
}

impl Transfer {
    /// The page of a backup that comes `after` another, or its first.
    pub async fn backup_page(&self, after: Option<&str>) -> Result<BackupPage> {
        let link = &*self.context.stores.main;
        let Some(after) = after else { return self.first_page(link).await };
        let cursor = const_hex::decode(after).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut cursor: Cursor =
            cursor.ok_or_else(|| error!(BadRequest, "after must be the `next` of the previous page"))?;
        if let Some(part) = cursor.place.next(link).await? {
            cursor.check_format(link, &part).await?;
            cursor.rows.count(&part);
            return cursor.page(line(&part)?);
        }
        // Lines that have taken a later skip than the backup's term counts would pass over that of the restore.
        if link.read::<Term>(META, TERM).await?.map(|term| term.id) != cursor.term {
            refuse!(
                StoreUnavailable,
                "store {:?} was closed or recovered during the backup; run it again",
                link.name
            );
        }
        Ok(BackupPage { text: String::new(), rows: cursor.rows, next: None })
    }

    async fn first_page(&self, link: &Link) -> Result<BackupPage> {
        let (host, found) = (&self.context.host, link.read::<Term>(META, TERM).await?);
        // A closed term keeps its ID when it opens, so a skip would go unnoticed.
        let is_changing = |term: &&Term| {
            matches!(term.state, State::Closed(_) | State::Held(Refusal::Loading | Refusal::Forking, _))
        };
        if let Some(error) = found.as_ref().filter(is_changing).and_then(|term| barrier(&link.name, term)) {
            return Err(error);
        }
        let store = link.used_meta().await?;
        let seats: Vec<Seat> = read_roster(link).await?.into_iter().map(|found| found.seat).collect();
        let (id, now) = (host.random(), StoreTime(host.wall_ms()));
        // A store of format 1 has no such term.
        let term = found.clone().unwrap_or_else(|| Term::first(id, Server::default(), now));
        let term = term.held_for(Refusal::Restored, (id, term.server.clone()), &seats, now);
        let head = line(&Head { id, created_ms: now.0, store, term })?;
        let cursor = Cursor {
            term: found.map(|term| term.id),
            began_ms: link.now().0,
            place: Place::start(),
            rows: Tally::default(),
        };
        cursor.page(format!("{BACKUP_MAGIC}{BACKUP_FORMAT}\n{head}"))
    }
}

impl Cursor {
    /// Refuses entries that the record of their ledger, which was read before them, would misread.
    async fn check_format(&self, link: &Link, part: &Part) -> Result<()> {
        let Part::Entries { space, .. } = part else { return Ok(()) };
        let name = space.rsplit_once('@').map_or(&**space, |(name, _)| name);
        let record = link.read::<SequenceRecord>(SEQUENCES, name).await?;
        if record.is_some_and(|record| record.books.was_widened_since(self.began_ms)) {
            refuse!(StoreUnavailable, "the format of {name:?} was changed during the backup; run it again");
        }
        Ok(())
    }

    fn page(&self, text: String) -> Result<BackupPage> {
        Ok(BackupPage { text, rows: self.rows, next: Some(const_hex::encode(line(self)?)) })
    }
}
