//! Ledgers, as rows of `fahao_ledgers`.
//!
//! A transaction takes two trips: one locks and reads, and one writes and commits. References and
//! voids are found by hashes in columns of their own. So each query fits one index alone, and no
//! planner with stale statistics can choose to scan a series. A row's notes share the column of its reason.

use std::ops::Range;
use std::slice::from_ref;

use async_trait::async_trait;
use fahao_core::ledger::{Bytes, Changes, Lookup, Notes, Row, Sheet, Stretch, Void};
use sha2::{Digest, Sha256};

use super::conflicts::Conflicts;
use super::driver::{self, Fault, Reply};
use super::schema::{COUNTERS, LEDGERS, RECORDS};
use super::{Attempt, Dialect, Sql};
use crate::{Decide, Error, Ledgers, Result, Stamped};

const COLUMNS: [&str; 8] =
    ["period_from", "ref", "id", "time_ms", "void_ms", "reason", "ref_hash", "void_hash"];

/// A SHA-256 of `parts`, each after its length. This is a part of the stored format.
fn hash(parts: &[&[u8]]) -> Vec<u8> {
    let add =
        |hash: Sha256, part: &&[u8]| hash.chain_update((part.len() as u32).to_be_bytes()).chain_update(part);
    parts.iter().fold(Sha256::new(), add).finalize().to_vec()
}

fn void_hash(space: &str, series: &[u8], value: u64) -> Vec<u8> {
    [&hash(&[space.as_bytes(), series])[..], &value.to_be_bytes()].concat()
}

pub(super) fn of_series<D: Dialect>(space: &str, series: &[u8]) -> String {
    format!("space = {} AND series = {}", D::literal(space.as_bytes()), D::literal(series))
}

fn within<D: Dialect>(space: &str, series: &[u8], Range { start, end }: &Range<u64>) -> String {
    format!("{} AND value >= {start} AND value < {end}", of_series::<D>(space, series))
}

/// The queries for `lookups`. References and values of many series share one where they can.
fn selects<D: Dialect>(space: &str, lookups: &[Lookup]) -> Vec<String> {
    let (mut conditions, mut hashes, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
    let in_space = || format!("space = {}", D::literal(space.as_bytes()));
    for lookup in lookups {
        match lookup {
            Lookup::References(series, references) => {
                let hash = |reference: &Bytes| D::literal(&hash(&[space.as_bytes(), series, reference]));
                hashes.extend(references.iter().map(hash));
            }
            Lookup::Values(_, values) if values.is_empty() => {}
            Lookup::Values(series, values) => wanted.push((D::literal(series), &values[..])),
            Lookup::Last(series, below) => conditions.push(format!(
                "{} AND value < {below} ORDER BY value DESC LIMIT 1",
                of_series::<D>(space, series)
            )),
            Lookup::Range(series, values, limit) => {
                conditions
                    .push(format!("{} ORDER BY value LIMIT {limit}", within::<D>(space, series, values)));
            }
            Lookup::Id(series, values, id) => {
                let (rows, id) = (within::<D>(space, series, values), D::literal(id.as_bytes()));
                conditions.push(format!("{rows} AND id = {id} ORDER BY value LIMIT 1"));
            }
            Lookup::Later(series, limit) => {
                let (series, limit) = (D::literal(series), D::limit(*limit));
                conditions.push(format!(
                    "{} AND series > {series} ORDER BY series, value LIMIT {limit}",
                    in_space()
                ));
            }
            Lookup::Record(..) => {}
        }
    }
    conditions.extend((!hashes.is_empty()).then(|| format!("ref_hash IN ({})", hashes.join(","))));
    let mut selects: Vec<_> = conditions.iter().map(|condition| select_where::<D>(condition)).collect();
    if !wanted.is_empty() {
        let sources = D::with_values(&format!("{LEDGERS} WHERE {}", in_space()), &wanted);
        selects.extend(sources.iter().map(|rows| select_from::<D>(rows)));
    }
    selects
}

/// A query for rows that [`parse`] reads.
pub(super) fn select_where<D: Dialect>(condition: &str) -> String {
    select_from::<D>(&format!("{LEDGERS} WHERE {condition}"))
}

fn select_from<D: Dialect>(rows: &str) -> String {
    let texts = ["series", "ref", "id", "reason"].map(D::to_hex).join(", ");
    format!("SELECT 'row', {texts}, value, period_from, time_ms, void_ms FROM {rows}")
}

pub(super) fn parse(cells: &driver::Row) -> Option<Row> {
    let bytes = |column| const_hex::decode(cells.optional(column).unwrap_or_default()).ok();
    let (reason, notes) = Notes::unpack(&bytes(4)?)?;
    Some(Row {
        series: bytes(1)?.into(),
        reference: Some(bytes(2)?).filter(|reference| !reference.is_empty()).map(Bytes::from),
        id: String::from_utf8_lossy(&bytes(3)?).into_owned(),
        value: cells.number(5)?.try_into().ok()?,
        first: cells.number(6)?.try_into().ok()?,
        time_ms: cells.number(7)?,
        void: cells.number(8).map(|time_ms| Void { time_ms, reason }),
        notes,
    })
}

/// The values of [`COLUMNS`].
fn values<D: Dialect>(space: &str, row: &Row) -> [String; 8] {
    let (reference, void) = (row.reference.as_deref(), row.void.as_ref());
    let values = [
        Some(row.first.to_string()),
        reference.map(D::literal),
        Some(D::literal(row.id.as_bytes())),
        Some(row.time_ms.to_string()),
        void.map(|void| void.time_ms.to_string()),
        row.notes.pack(void.map(|void| &*void.reason)).map(|packed| D::literal(&packed)),
        reference.map(|reference| D::literal(&hash(&[space.as_bytes(), &row.series, reference]))),
        void.map(|_| D::literal(&void_hash(space, &row.series, row.value))),
    ];
    values.map(|value| value.unwrap_or("NULL".into()))
}

fn writes<D: Dialect>(space: &str, Changes { changed, added, counted }: &Changes) -> Vec<String> {
    let update = |row: &Row, assignments: String| {
        let series = of_series::<D>(space, &row.series);
        format!("UPDATE {LEDGERS} SET {assignments} WHERE {series} AND value = {}", row.value)
    };
    // First, so that a reference can pass from any row to any other.
    let may_pass = changed.iter().any(|row| row.reference.is_some());
    let mut statements: Vec<_> = changed
        .iter()
        .skip(1)
        .filter(|_| may_pass)
        .map(|row| update(row, "ref_hash = NULL".into()))
        .collect();
    statements.extend(changed.iter().map(|row| {
        let assignments =
            COLUMNS.iter().zip(values::<D>(space, row)).map(|(name, value)| format!("{name} = {value}"));
        update(row, assignments.collect::<Vec<_>>().join(", "))
    }));
    let in_space = D::literal(space.as_bytes());
    let tuple = |row: &Row| {
        format!(
            "({in_space},{},{},{})",
            D::literal(&row.series),
            row.value,
            values::<D>(space, row).join(",")
        )
    };
    if !added.is_empty() {
        let (columns, rows) = (COLUMNS.join(", "), added.iter().map(tuple).collect::<Vec<_>>().join(","));
        statements.push(format!("INSERT INTO {LEDGERS} (space, series, value, {columns}) VALUES {rows}"));
    }
    if *counted > 0 {
        let name = D::name_literal(space);
        statements.push(format!("UPDATE {COUNTERS} SET value = value + {counted} WHERE name = {name}"));
    }
    statements
}

/// The statements that read `lookups`, with the time and the value of `sign`.
fn reads<D: Dialect>(space: &str, lookups: &[Lookup], sign: Option<&str>) -> String {
    let now = format!("SELECT 'now', {}, {}", D::NOW_UNIX_MS, sign.unwrap_or("NULL"));
    let selects = selects::<D>(space, lookups);
    // Last, so that it counts all the rows.
    [now].into_iter().chain(selects).chain([count::<D>(space, lookups)]).collect::<Vec<_>>().join("; ")
}

/// The statement that reads a ledger's count, and with it any record among `lookups`.
fn count<D: Dialect>(space: &str, lookups: &[Lookup]) -> String {
    let name = D::name_literal(space);
    let Some(Lookup::Record(space, key, known)) =
        lookups.iter().find(|one| matches!(one, Lookup::Record(..)))
    else {
        return format!("SELECT 'count', value, NULL, NULL FROM {COUNTERS} WHERE name = {name}");
    };
    let (space, key, known) =
        (D::name_literal(space), D::name_literal(key), known.map_or(-1, u64::cast_signed));
    format!(
        "SELECT 'count', c.value, r.value, r.version FROM {COUNTERS} c LEFT JOIN {RECORDS} r \
         ON r.space = {space} AND r.name = {key} AND r.version <> {known} WHERE c.name = {name}"
    )
}

fn tagged<'a>(reply: &'a Reply, tag: &'a str) -> impl Iterator<Item = &'a driver::Row> {
    reply.rows.iter().filter(move |cells| cells.optional(0) == Some(tag))
}

/// What [`reads`] has found, and its sign.
fn sheet(space: &str, reply: &Reply) -> Result<(Sheet, Option<String>)> {
    let now = tagged(reply, "now").find_map(|cells| Some((cells.number(1)?, cells.optional(2))));
    let (now_ms, sign) = now.ok_or_else(|| Error::unavailable("the reply lacks the time"))?;
    let rows: Option<Vec<Row>> = tagged(reply, "row").map(parse).collect();
    let rows = rows.ok_or_else(|| Error::bad_row(space, format!("has a damaged row in {LEDGERS}")))?;
    let mut sheet = Sheet::new(rows, now_ms);
    if let Some(cells) = tagged(reply, "count").next() {
        sheet.count = cells.number(1).map_or(0, i64::unsigned_abs);
        sheet.record = cells.number(3).map(|version| (cells.text(2), version.cast_unsigned()));
    }
    Ok((sheet, sign.map(str::to_owned)))
}

impl<D: Dialect> Sql<D> {
    async fn read_on_primary(
        &self,
        connection: &mut D::Connection,
        space: &str,
        lookups: &[Lookup],
    ) -> Result<Attempt<Stamped<Sheet>>> {
        let reads = reads::<D>(space, lookups, self.sign(connection).await?);
        // A proxy sends a transaction to the primary.
        let sql = if D::IS_LOCAL { reads } else { format!("BEGIN; {reads}; COMMIT") };
        let reply = match Self::sort(D::run(connection, &sql, &[]).await)? {
            Ok(reply) => reply,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (value, sign) = sheet(space, &reply)?;
        Ok(Ok(Stamped { value, stamp: self.stamp(connection, sign).await? }))
    }

    async fn transact(
        &self,
        connection: &mut D::Connection,
        (space, lookups): (&str, &[Lookup]),
        decide: Decide<'_>,
    ) -> Result<Attempt<()>> {
        let (begin, commit) = (D::BEGIN.join("; "), D::COMMIT.join("; "));
        let name = D::name_literal(space);
        let lock = format!("SELECT 'lock' FROM {COUNTERS} WHERE name = {name}{}", D::LOCKING);
        let group = self.pool.dialer.group();
        let touch = group.map(|group| format!("UPDATE {COUNTERS} SET {} WHERE name = {name}", group.touch));
        // The stamp of a new sign can be read only outside a transaction, so that takes a second one.
        for _ in 0..2 {
            let reads = reads::<D>(space, lookups, self.sign(connection).await?);
            let reply = match Self::sort(D::run(connection, &format!("{begin}; {lock}; {reads}"), &[]).await)?
            {
                Ok(reply) => reply,
                Err(refusal) => return Ok(Err(refusal)),
            };
            tagged(&reply, "lock").next().ok_or_else(|| Error::missing(space))?;
            let (value, sign) = sheet(space, &reply)?;
            let stamp = sign.as_ref().map_or(Some(None), |sign| self.known.lock().stamp_of(sign));
            let is_known = stamp.is_some();
            let changes = stamp.map_or_else(Changes::default, |stamp| decide(Stamped { value, stamp }));
            let sql = match changes.is_empty() {
                true => commit.replacen("COMMIT", "ROLLBACK", 1),
                false => {
                    [touch.as_slice(), &writes::<D>(space, &changes), from_ref(&commit)].concat().join("; ")
                }
            };
            let outcome = Self::sort(D::run(connection, &sql, &[]).await)?;
            if is_known || outcome.is_err() {
                return Ok(outcome.map(drop));
            }
            self.stamp(connection, sign).await?;
        }
        Err(Error::unavailable("the server changed during the call"))
    }
}

#[async_trait]
impl<D: Dialect> Ledgers for Sql<D> {
    async fn create_ledgers(&self) -> Result<()> {
        self.create_tables(LEDGERS).await
    }

    async fn read_rows(&self, space: &str, lookups: &[Lookup]) -> Result<Stamped<Sheet>> {
        let mut loan = self.pool.take().await?;
        let outcome = self.read_on_primary(&mut loan.connection, space, lookups).await;
        self.end_loan(LEDGERS, loan, outcome).await
    }

    async fn change_rows(&self, space: &str, lookups: &[Lookup], decide: Decide<'_>) -> Result<()> {
        let (mut loan, mut conflicts) = (self.pool.take().await?, Conflicts::default());
        let outcome = loop {
            match self.transact(&mut loan.connection, (space, lookups), decide).await {
                Ok(Err((Fault::Conflict, _))) => conflicts.stand_back::<D>(&mut loan.connection).await?,
                outcome => break outcome,
            }
        };
        self.end_loan(LEDGERS, loan, outcome).await
    }

    async fn count_voids(&self, space: &str, series: &[u8], values: Range<u64>) -> Result<u64> {
        let [from, to] = [values.start, values.end].map(|value| D::literal(&void_hash(space, series, value)));
        let sql = format!("SELECT count(*) FROM {LEDGERS} WHERE void_hash >= {from} AND void_hash < {to}");
        self.run(&sql, &[]).await?.number().map(i64::unsigned_abs)
    }

    async fn stretch(
        &self,
        space: &str,
        series: &[u8],
        values: Range<u64>,
        limit: usize,
    ) -> Result<Option<Stretch>> {
        let limit = D::limit(limit);
        let rows =
            format!("{LEDGERS} WHERE {} ORDER BY value LIMIT {limit}", within::<D>(space, series, &values));
        let sql = format!("SELECT count(*), min(value), max(value) FROM (SELECT value FROM {rows}) stretch");
        let stretch = |cells: &driver::Row| {
            let [count, lowest, highest] =
                [0, 1, 2].map(|column| cells.number(column).map(i64::unsigned_abs));
            Some(Stretch { count: count?, lowest: lowest?, highest: highest? })
        };
        Ok(self.run(&sql, &[]).await?.rows.first().and_then(stretch))
    }
}
