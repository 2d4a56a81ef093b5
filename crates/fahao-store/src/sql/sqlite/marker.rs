//! Noticing that a SQLite store's files were copied or put back.
//!
//! A tag is an empty file beside the store, which names it and its birth time. No copy has that
//! birth time, unless it is written over the tag itself. So each look replaces the tag by one of a new name.
//!
//! Invariant: a tag is deleted only once the database file, without its log, durably names a later one.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};

use super::super::driver::{Reply, explain};
use super::super::{Dialect, Sql};
use super::{BUSY_RETRY, Handle, Sqlite, thread};
use crate::{Error, ErrorKind, Result};

const CREATE: &str = "CREATE TABLE IF NOT EXISTS fahao_marker (one INTEGER PRIMARY KEY, note TEXT NOT NULL)";
const SELECT: &str = "SELECT note FROM fahao_marker";
const REPLACE: &str = "REPLACE INTO fahao_marker VALUES (1, ?)";
/// Looks that follow each other more closely than this share a tag.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);
/// How many tags may wait for a checkpoint that another program's reading holds up.
const MOST_TAGS: usize = 64;
const CHECKPOINT_ATTEMPTS: u32 = 20;

/// What tells a file from a copy of it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Birth {
    unix_ns: Option<u64>,
    /// For a file system that keeps no birth times. It tells less, since numbers are used again.
    inode: u64,
}

impl Birth {
    fn of(metadata: &Metadata) -> Self {
        let since = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let unix_ns = since.and_then(|since| since.as_nanos().try_into().ok()).filter(|ns| *ns > 0);
        Self { unix_ns, inode: super::inode(metadata) }
    }

    fn is(&self, other: &Self) -> bool {
        self.unix_ns.zip(other.unix_ns).map_or(self.inode == other.inode, |(one, other)| one == other)
    }
}

/// What the store has about its files.
#[derive(Clone, Serialize, Deserialize)]
struct Note {
    /// Random, and new whenever the files are found to be copies.
    marker: String,
    database: Birth,
    tag: String,
    number: u64,
    born: Birth,
    /// The tag that the database file alone named when it was last found wrong. It does so until a checkpoint.
    excused: Option<String>,
}

impl Note {
    fn of(reply: &Reply) -> Option<Self> {
        serde_json::from_str(reply.rows.first()?.optional(0)?).ok()
    }
}

/// A store's files as they were at one moment.
struct Files {
    path: PathBuf,
    database: Birth,
    /// By name. They are those under the database's present name, and those under its last.
    tags: BTreeMap<String, (u64, Birth)>,
}

const INFIX: &str = "-tag-";

impl Files {
    fn read(path: &Path, last_tag: Option<&str>) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let mut files = Self { database: Birth::of(&path.metadata()?), path, tags: BTreeMap::new() };
        let (own, last) = (files.name(), last_tag.and_then(|tag| Some(tag.rsplit_once(INFIX)?.0)));
        for entry in fs::read_dir(files.folder())? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let parts = name.rsplit_once(INFIX).filter(|(of, _)| *of == own || Some(*of) == last);
            let Some(number) = parts.and_then(|(_, number)| number.parse().ok()) else { continue };
            match entry.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                metadata => _ = files.tags.insert(name, (number, Birth::of(&metadata?))),
            }
        }
        Ok(files)
    }

    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn are_those_of(&self, note: &Note) -> bool {
        self.database.is(&note.database)
            && self.tags.get(&note.tag).is_some_and(|(_, born)| born.is(&note.born))
    }

    /// Durably makes a tag above `last` and all that exist.
    fn add_tag(&self, last: u64) -> io::Result<(String, u64, Birth)> {
        let number = self.tags.values().map(|(number, _)| *number).fold(last, u64::max).wrapping_add(1);
        let tag = format!("{}{INFIX}{number}", self.name());
        let file = File::create_new(self.folder().join(&tag))?;
        file.sync_all()?;
        if cfg!(unix) {
            File::open(self.folder())?.sync_all()?;
        }
        Ok((tag, number, Birth::of(&file.metadata()?)))
    }
}

/// Runs `work`, which may wait for the disk, on a thread that may.
async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    outcome.map_err(|error| {
        let step = "check that its directory is writable and its disk has room";
        Error::new(ErrorKind::Unavailable, format!("cannot keep a tag beside the file: {error}; {step}"))
    })
}

/// The note in the database file alone. A newer log would hide that an older file was put beneath it.
/// In the middle of a checkpoint there may be none to read.
async fn note_without_log(path: &Path) -> Option<Note> {
    let uri =
        format!("file:{}?immutable=1", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    let read = move || {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        thread::run(&Connection::open_with_flags(uri, flags)?, SELECT, &[])
    };
    Note::of(&tokio::task::spawn_blocking(read).await.ok()?.ok()?)
}

/// The store's marker. If the process `is_leaving`, the tag is replaced in any case, and the log is emptied.
pub(super) async fn look(store: &Sql<Sqlite>, is_leaving: bool) -> Result<Option<String>> {
    let sqlite = &store.pool.dialer;
    if sqlite.read_only {
        return Ok(Note::of(&store.matching("fahao_marker", SELECT, &[]).await?).map(|note| note.marker));
    }
    let mut loan = store.pool.take().await?;
    let outcome = look_locked(sqlite, &mut loan.connection, is_leaving).await;
    loan.settle(outcome).map(Some)
}

async fn look_locked(sqlite: &Sqlite, handle: &mut Handle, is_leaving: bool) -> Result<String> {
    let failed = |error| explain::<Sqlite>(&error);
    Sqlite::run(handle, "BEGIN IMMEDIATE", &[]).await.map_err(failed)?;
    Sqlite::run(handle, CREATE, &[]).await.map_err(failed)?;
    let logged = Note::of(&Sqlite::run(handle, SELECT, &[]).await.map_err(failed)?);
    // Before the file is read, since another process may take that further and delete the tag that it named.
    let (path, last_tag) = (sqlite.path.clone(), logged.as_ref().map(|note| note.tag.clone()));
    let files = on_disk(move || Files::read(&path, last_tag.as_deref())).await?;
    let wrong =
        note_without_log(&files.path).await.filter(|note| !files.are_those_of(note)).map(|note| note.tag);
    let last = logged.as_ref().map_or(0, |note| note.number);
    let intact = logged.filter(|note| files.are_those_of(note) && (wrong.is_none() || wrong == note.excused));

    // A copy beside its original names the original's tag, and must leave that alone.
    let own = format!("{}{INFIX}", files.name());
    let is_ours = |tag: &&String| intact.is_some() || tag.starts_with(&own);
    let mut old: Vec<PathBuf> =
        files.tags.keys().filter(is_ours).map(|tag| files.folder().join(tag)).collect();
    let is_young = sqlite.tagged.lock().is_some_and(|tagged| tagged.elapsed() < SHORTEST_LIFE);
    let note = match intact {
        Some(note) if !is_leaving && (is_young || old.len() >= MOST_TAGS) => note,
        intact => {
            let marker = intact.map_or_else(|| format!("{:016x}", rand::random::<u64>()), |note| note.marker);
            let database = files.database;
            let (tag, number, born) = on_disk(move || files.add_tag(last)).await?;
            let note = Note { marker, database, tag, number, born, excused: wrong };
            let json = serde_json::to_string(&note).map_err(Error::unavailable)?;
            Sqlite::run(handle, REPLACE, &[json.as_str().into()]).await.map_err(failed)?;
            *sqlite.tagged.lock() = Some(Instant::now());
            note
        }
    };
    Sqlite::run(handle, "COMMIT", &[]).await.map_err(failed)?;
    old.retain(|tag| !tag.ends_with(&note.tag));
    // It also puts a new store's identity and term into the file, so that a copy of that alone is not empty.
    if checkpoint(handle, if is_leaving { "TRUNCATE" } else { "FULL" }).await.map_err(failed)? {
        old.iter().for_each(|tag| _ = fs::remove_file(tag));
    }
    Ok(note.marker)
}

/// Returns whether the database file now has all of the log.
async fn checkpoint(handle: &mut Handle, mode: &str) -> sqlx::Result<bool> {
    for _ in 0..CHECKPOINT_ATTEMPTS {
        let reply = Sqlite::run(handle, &format!("PRAGMA wal_checkpoint({mode})"), &[]).await?;
        if reply.number().is_ok_and(|is_busy| is_busy == 0) {
            return Ok(true);
        }
        tokio::time::sleep(BUSY_RETRY).await;
    }
    Ok(false)
}
