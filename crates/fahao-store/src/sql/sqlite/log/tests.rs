use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rand::prelude::*;

use super::fold::LONG_LULL;
use super::*;
use crate::sql::Dialect;
use crate::sql::schema::KEYS;
use crate::sql::sqlite::Sqlite;

/// For about a hundred keys.
const ROOM: usize = 8 << 10;
const SPACES: [&str; 2] = ["b@0", "a@0"];

type Model = BTreeMap<(String, KeyName), KeyRow>;

struct Process {
    connection: Connection,
    log: Log,
}

impl Process {
    fn open(folder: &Path) -> Self {
        let connection = Connection::open(folder.join("db")).unwrap();
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0";
        connection.execute_batch(&format!("{settings}; {}", Sqlite::TYPES.definition(KEYS))).unwrap();
        Self { connection, log: Log::new(ROOM, false) }
    }

    fn on_log<T>(&mut self, work: impl FnOnce(&mut Log, &Connection) -> Result<T>) -> Result<T> {
        self.log.transact(&self.connection, Access::Write, |log| work(log, &self.connection))
    }

    /// Changes or deletes some of 300 keys, which it must find as `model` has them.
    fn write(&mut self, model: &mut Model, rng: &mut StdRng) -> Result<()> {
        let space = *SPACES.choose(rng).unwrap();
        let name = |number: usize| KeyName::before(0, number.to_string().as_bytes());
        let keys: Vec<_> = rand::seq::index::sample(rng, 150, 4).into_iter().map(name).collect();
        let mut row = |_| {
            let [generation, revision, next, skipped, expires_ms] =
                [(); 5].map(|()| rng.random::<u64>() >> rng.random_range(1..64));
            let row = KeyRow { generation, revision, next, skipped, expires_ms: expires_ms.cast_signed() };
            rng.random_ratio(4, 5).then_some(row)
        };
        let rows: Rows = keys.iter().map(&mut row).collect();
        let found = self.on_log(|log, connection| {
            let found = log.rows(connection, space, keys.iter().map(KeyName::stored))?;
            log.write(connection, space, keys.iter().map(KeyName::stored).zip(rows.clone())).map(|()| found)
        })?;
        for ((key, found), row) in keys.into_iter().zip(found).zip(rows) {
            let place = (space.to_owned(), key);
            assert_eq!(found, model.remove(&place), "{place:?}");
            model.extend(row.map(|row| (place, row)));
        }
        Ok(())
    }

    /// All rows, as a backup finds them.
    fn walk(&mut self) -> Result<Model> {
        self.on_log(|log, connection| {
            let (mut all, mut done) = (Vec::new(), String::new());
            while let Some(space) = log.next_space(connection, done)? {
                let mut page = log.list(connection, &space, &[], 50)?;
                while let Some((last, _)) = page.last().cloned() {
                    all.extend(page.into_iter().map(|(key, row)| ((space.clone(), key), row)));
                    page = log.list(connection, &space, last.stored(), 50)?;
                }
                done = space;
            }
            assert!(all.is_sorted_by(|(one, _), (other, _)| one < other));
            Ok(all.into_iter().collect())
        })
    }

    /// Takes a step as after a long lull. Returns whether there is more to fold.
    fn step(&mut self) -> bool {
        self.on_log(|_, _| Ok(())).unwrap();
        self.log.changed = self.log.changed.map(|(position, _)| (position, Instant::now() - LONG_LULL));
        self.log.step(&self.connection).unwrap();
        self.on_log(|log, _| Ok(log.has_changes())).unwrap()
    }

    /// What `fahao_keys` alone has.
    fn table(&self) -> Model {
        let sql = "SELECT generation, revision, next_value, skipped, expires_ms, space, name FROM fahao_keys";
        let entry = |cells: &rusqlite::Row<'_>| {
            Ok(((cells.get(5)?, KeyName::from_stored(cells.get_ref(6)?.as_blob()?)), row_of(cells)?))
        };
        self.connection.prepare(sql).unwrap().query_map([], entry).unwrap().map(Result::unwrap).collect()
    }
}

fn begin(seed: u64) -> (tempfile::TempDir, Model, StdRng) {
    (tempfile::tempdir().unwrap(), Model::new(), StdRng::seed_from_u64(seed))
}

#[test]
fn processes_that_share_a_file_agree_through_folds_freezes_and_restarts() {
    let (folder, mut model, mut rng) = begin(1);
    let mut processes = [(); 3].map(|()| Process::open(folder.path()));
    let (mut overtaken, mut forgetful) = (0, 0);
    for _ in 0..1200 {
        // The last is mostly frozen.
        let index = *[0, 1, 2].choose_weighted(&mut rng, |index| [30, 10, 1][*index]).unwrap();
        let first = processes.iter().map(|process| process.log.first).max().unwrap();
        let process = &mut processes[index];
        overtaken += usize::from(process.log.last.is_some_and(|last| last.position < first));
        match rng.random_range(0..100) {
            0 => *process = Process::open(folder.path()),
            1..4 => assert_eq!(process.walk().unwrap(), model),
            4..8 => (0..rng.random_range(0..70)).for_each(|_| _ = process.step()),
            _ => process.write(&mut model, &mut rng).unwrap(),
        }
        process.log.keep_up(&process.connection);
        forgetful += usize::from(process.log.forgotten > 0);
    }
    assert!(overtaken > 5 && forgetful > 50, "{overtaken}, {forgetful}");
    while processes[0].step() {}
    assert_eq!(processes[0].table(), model);
}

#[test]
fn folding_keeps_up_with_any_writes() {
    let (folder, mut model, mut rng) = begin(2);
    let mut process = Process::open(folder.path());
    process.log.room = 2 * ROOM;
    for _ in 0..400 {
        process.write(&mut model, &mut rng).unwrap();
        process.log.keep_up(&process.connection);
        assert!(process.log.memory.bytes() <= 2 * ROOM && process.log.length() <= 2 * ROOM);
    }
    assert!(process.log.first > 4 * ROOM as i64);
}

/// The process that starts on a copy of the files, in which SQLite's own log ends at `length`.
fn after_a_cut(folder: &Path, length: u64) -> (Process, tempfile::TempDir) {
    let copy = tempfile::tempdir().unwrap();
    for file in ["db", "db-wal"] {
        fs::copy(folder.join(file), copy.path().join(file)).unwrap();
    }
    fs::File::options().write(true).open(copy.path().join("db-wal")).unwrap().set_len(length).unwrap();
    (Process::open(copy.path()), copy)
}

#[test]
fn a_kill_or_a_power_cut_at_any_step_of_a_fold_loses_nothing() {
    let (folder, mut model, mut rng) = begin(3);
    let (mut process, mut cuts) = (Process::open(folder.path()), 0);
    let length = || fs::metadata(folder.path().join("db-wal")).unwrap().len();
    (0..10).for_each(|_| process.write(&mut model, &mut rng).unwrap());
    while process.step() {}
    (0..12).for_each(|_| process.write(&mut model, &mut rng).unwrap());
    let first = process.log.first;
    while process.log.first == first {
        let synced = length();
        process.step();
        if length() == synced {
            continue;
        }
        // A kill leaves all that was written, and a power cut any part of what was not yet synced.
        for length in (synced..length()).step_by(3000).chain([length()]) {
            let (mut survivor, _files) = after_a_cut(folder.path(), length);
            assert_eq!(survivor.walk().unwrap(), model);
            while survivor.step() {}
            assert_eq!(survivor.table(), model);
            cuts += 1;
        }
        process.write(&mut model, &mut rng).unwrap();
    }
    assert!(cuts > 15, "{cuts}");
}

#[test]
fn a_file_that_goes_back_under_a_fold_is_read_anew() {
    let (folder, mut model, mut rng) = begin(4);
    let mut process = Process::open(folder.path());
    (0..10).for_each(|_| process.write(&mut model, &mut rng).unwrap());
    let (earlier, length) = (model.clone(), fs::metadata(folder.path().join("db-wal")).unwrap().len());
    for later_writes in [0, 3] {
        while process.table().is_empty() {
            process.step();
        }
        (0..later_writes).for_each(|_| process.write(&mut model, &mut rng).unwrap());
        let (put_back, _files) = after_a_cut(folder.path(), length);
        let mut unaware = Process { log: std::mem::replace(&mut process.log, put_back.log), ..put_back };
        while unaware.step() {}
        assert_eq!(unaware.table(), earlier);
    }
}

#[test]
fn writes_are_refused_while_a_full_log_cannot_be_folded() {
    let (folder, mut model, mut rng) = begin(5);
    let mut process = Process::open(folder.path());
    let trigger =
        "CREATE TRIGGER broken BEFORE INSERT ON fahao_keys BEGIN SELECT RAISE(ABORT, 'broken'); END";
    process.connection.execute_batch(trigger).unwrap();
    let mut write = |process: &mut Process| {
        process.log.keep_up(&process.connection);
        process.write(&mut model, &mut rng)
    };
    let refusal = (0..100).find_map(|_| write(&mut process).err()).unwrap();
    assert!(refusal.to_string().ends_with("cannot be written to fahao_keys: broken"), "{refusal}");
    process.connection.execute_batch("DROP TRIGGER broken").unwrap();
    (0..50).for_each(|_| write(&mut process).unwrap());
    assert_eq!(process.walk().unwrap(), model);
}

#[test]
fn the_stored_form_is_fixed_and_a_damaged_row_is_named() {
    let (folder, ..) = begin(6);
    let mut process = Process::open(folder.path());
    let row = KeyRow { generation: 1, revision: 2, next: 300, skipped: 4, expires_ms: 5 };
    let changes = [(&b"\0a"[..], Some(row)), (b"\0b", None)];
    process.on_log(|log, connection| log.write(connection, "s", changes.into_iter())).unwrap();
    let stored = process.connection.query_row("SELECT hex(changes) FROM fahao_key_log", [], |row| row.get(0));
    assert_eq!(stored, Ok("020061010102AC02040A02006200".to_owned()));

    process
        .connection
        .execute_batch("INSERT INTO fahao_key_log VALUES (900, 0, 's', X'0200610101')")
        .unwrap();
    let refusal = process.walk().unwrap_err();
    assert!(refusal.to_string().contains("at position 900 cannot be read"), "{refusal}");
}
