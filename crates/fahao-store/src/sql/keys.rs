//! Keys, as rows of `fahao_keys`.
//!
//! Each write is one upsert of many rows. PostgreSQL and SQLite take them as one JSON argument, so
//! that the statement stays prepared. MySQL has no RETURNING: there the rows are literals, and one
//! packet holds a transaction that writes and then reads back the rows which bear the call's number.

use async_trait::async_trait;

use super::conflicts::Conflicts;
use super::driver::{Arg, Fault, Reply};
use super::schema::KEYS;
use super::{Attempt, Dialect, Sql};
use crate::keys::parse_row;
use crate::{
    Addition, Error, ErrorKind, KeyName, KeyRow, KeySwap, Keys, Overwrite, Result, Rows, Stamped, Sweep,
};

const NUMBERS: &str = "generation, revision, next_value, skipped, expires_ms";

/// How a dialect says what keys need.
pub(super) struct Words {
    pub from_hex: fn(&str) -> String,
    pub greatest: &'static str,
    /// Compares with the rows of a query.
    pub one_of: fn(&str) -> String,
    /// Limits a page, such that it is read in the order of the primary key.
    pub limit: fn(usize) -> String,
    /// A table whose column `value` has the elements of the JSON array in its argument. `None` for MySQL.
    pub json_elements: Option<&'static str>,
}

/// What an upsert does to a row that exists. `old.` and `new.` stand before the columns of the two rows.
struct Change {
    condition: String,
    /// Each may read its own column and those after it, since MySQL assigns them in turn.
    assignments: Vec<(&'static str, String)>,
    /// The values of `{0}`, `{1}` and so on in the two.
    numbers: Vec<u64>,
}

/// A statement, and the text of its arguments.
struct Statement(String, Vec<String>);

fn hex(bytes: &[u8]) -> String {
    const_hex::encode(bytes)
}

fn is_live<D: Dialect>() -> String {
    format!("(old.next_value > 0 AND (old.expires_ms = 0 OR old.expires_ms > {}))", D::NOW_UNIX_MS)
}

/// One cell with a row's key and numbers.
fn row_text<D: Dialect>() -> String {
    format!("concat_ws(' ', {}, {NUMBERS})", D::to_hex("name"))
}

fn parse_rows(reply: &Reply) -> Result<Vec<(KeyName, KeyRow)>> {
    let parse = |(key, numbers): (&str, &str)| {
        let key = const_hex::decode(key).map_err(Error::unavailable)?;
        Ok((KeyName::from_stored(&key), parse_row(numbers)?))
    };
    reply.rows.iter().filter_map(|row| row.last()?.split_once(' ')).map(parse).collect()
}

fn in_order<'a>(keys: impl Iterator<Item = &'a KeyName>, reply: &Reply) -> Result<Rows> {
    let mut rows = parse_rows(reply)?;
    rows.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    let mut rows = rows.into_iter().peekable();
    Ok(keys.map(|key| rows.next_if(|(found, _)| found == key).map(|(_, row)| row)).collect())
}

/// `keys` as a JSON array, with an array for each.
fn json_of<'a>(keys: impl Iterator<Item = &'a KeyName>) -> String {
    let keys: Vec<_> = keys.map(|key| format!("[\"{}\"]", hex(key.stored()))).collect();
    format!("[{}]", keys.join(","))
}

/// The condition that a row is one of `keys`, which are in order.
fn among<D: Dialect>(space: &str, keys: &[&KeyName]) -> Statement {
    let Words { from_hex, one_of, json_elements, .. } = D::KEY_WORDS;
    let Some(elements) = json_elements else {
        let keys: Vec<_> = keys.iter().map(|key| D::literal(key.stored())).collect();
        let space = D::literal(space.as_bytes());
        return Statement(format!("space = {space} AND name {}", one_of(&keys.join(","))), Vec::new());
    };
    // The bounds keep a planner that takes the space for small from scanning all of it.
    let (bound, listed) =
        (from_hex("?"), one_of(&format!("SELECT {} FROM {elements}", from_hex("value->>0"))));
    let [first, last] =
        [keys.first(), keys.last()].map(|key| key.map(|key| hex(key.stored())).unwrap_or_default());
    Statement(
        format!("space = ? AND name BETWEEN {bound} AND {bound} AND name {listed}"),
        vec![space.into(), first, last, json_of(keys.iter().copied())],
    )
}

/// Selects the time and the rows of `keys`. It yields a row for the time and the stamp even if no key is found.
fn select<D: Dialect>(space: &str, keys: &[&KeyName]) -> Statement {
    let (now, row, ending) = (D::NOW_UNIX_MS, row_text::<D>(), D::FROM_PRIMARY);
    let Words { from_hex, json_elements, .. } = D::KEY_WORDS;
    let Some(elements) = json_elements else {
        let Statement(condition, args) = among::<D>(space, keys);
        let from = format!("(SELECT 1 AS one) AS once LEFT JOIN {KEYS} ON {condition}");
        return Statement(format!("SELECT {now}, {row} FROM {from}{ending}"), args);
    };
    // A query for each key fits the whole primary key, whatever the statistics say.
    let one = format!("SELECT {row} FROM {KEYS} WHERE space = ? AND name = {}", from_hex("value->>0"));
    Statement(
        format!("SELECT {now}, ({one}) FROM {elements}"),
        vec![space.into(), json_of(keys.iter().copied())],
    )
}

fn upsert<D: Dialect>(space: &str, rows: &[(&KeyName, KeyRow)], change: &Change) -> Statement {
    let numbers = |row: &KeyRow| {
        let KeyRow { generation, revision, next, skipped, expires_ms } = row;
        format!("{generation},{revision},{next},{skipped},{expires_ms}")
    };
    let insert = format!("INSERT INTO {KEYS} (space, name, {NUMBERS}, written_by)");
    let Words { from_hex, json_elements, .. } = D::KEY_WORDS;
    let Some(elements) = json_elements else {
        let (call, in_space) = (rand::random::<u64>() >> 1, D::literal(space.as_bytes()));
        let value = |(key, row): &(&KeyName, KeyRow)| {
            format!("({in_space},{},{},{call})", D::literal(key.stored()), numbers(row))
        };
        let Statement(written, _) = among::<D>(space, &rows.iter().map(|(key, _)| *key).collect::<Vec<_>>());
        let values: Vec<_> = rows.iter().map(value).collect();
        // The first column makes way for the sign, which comes as a row of its own.
        let read_back =
            format!("SELECT 0, {} FROM {KEYS} WHERE {written} AND written_by = {call}", row_text::<D>());
        let write = format!("{insert} VALUES {} {}", values.join(","), change.on_duplicate_key(call));
        return Statement(format!("BEGIN; {write}; {read_back}; COMMIT"), Vec::new());
    };
    let rows: Vec<_> =
        rows.iter().map(|(key, row)| format!("[\"{}\",{}]", hex(key.stored()), numbers(row))).collect();
    let columns: Vec<_> = (1..=5).map(|index| format!("CAST(value->>{index} AS BIGINT)")).collect();
    let select =
        format!("SELECT ?, {}, {}, 0 FROM {elements} WHERE true", from_hex("value->>0"), columns.join(", "));
    let Statement(on_conflict, numbers) = change.on_conflict();
    Statement(
        format!("{insert} {select} {on_conflict} RETURNING {}", row_text::<D>()),
        [vec![space.into(), format!("[{}]", rows.join(","))], numbers].concat(),
    )
}

impl Change {
    /// `sql` with what `spell` makes of each number, in the order in which they stand.
    fn fill(&self, sql: &str, mut spell: impl FnMut(u64) -> String) -> String {
        let mut fill = |(place, part): (usize, &str)| match part.parse::<usize>() {
            Ok(index) if place % 2 == 1 => spell(self.numbers[index]),
            _ => part.to_owned(),
        };
        sql.split(['{', '}']).enumerate().map(&mut fill).collect()
    }

    fn on_conflict(&self) -> Statement {
        let assignments: Vec<_> =
            self.assignments.iter().map(|(column, value)| format!("{column} = {value}")).collect();
        let sql = format!(
            "ON CONFLICT (space, name) DO UPDATE SET {} WHERE {}",
            assignments.join(", "),
            self.condition
        );
        let mut args = Vec::new();
        let sql = self.fill(&sql, |number| {
            args.push(number.to_string());
            "CAST(? AS BIGINT)".into()
        });
        Statement(sql.replace("old.", &format!("{KEYS}.")).replace("new.", "excluded."), args)
    }

    fn on_duplicate_key(&self, call: u64) -> String {
        let mut sql =
            format!("ON DUPLICATE KEY UPDATE written_by = IF({}, {call}, written_by)", self.condition);
        for (column, value) in &self.assignments {
            sql += &format!(", {column} = IF(written_by = {call}, {value}, {column})");
        }
        let sql = self.fill(&sql, |number| number.to_string()).replace("old.", "");
        NUMBERS
            .split(", ")
            .fold(sql, |sql, column| sql.replace(&format!("new.{column}"), &format!("VALUES({column})")))
    }
}

impl<D: Dialect> Sql<D> {
    async fn on_keys(&self, Statement(sql, args): Statement) -> Result<Reply> {
        let args: Vec<Arg<'_>> = args.iter().map(|arg| arg.as_str().into()).collect();
        let mut loan = self.pool.take().await?;
        let outcome = self.run_stamped(&mut loan.connection, &sql, &args).await;
        self.end_loan(KEYS, loan, outcome).await
    }

    /// Locks every key in order, an absent one by a row that is never committed. Unless it succeeds, the
    /// caller rolls back or closes the connection.
    async fn swap_locked(
        &self,
        connection: &mut D::Connection,
        space: &str,
        swaps: &[KeySwap<'_>],
    ) -> Result<Attempt<Stamped<bool>>> {
        let (begin, commit) = (D::BEGIN.join("; "), D::COMMIT.join("; "));
        let (call, in_space) = (rand::random::<u64>() >> 1, D::name_literal(space));
        let insert = format!("INSERT INTO {KEYS} (space, name, {NUMBERS}, written_by) VALUES");
        let keys: Vec<_> = swaps.iter().map(|(key, ..)| *key).collect();
        let absent: Vec<_> = keys
            .iter()
            .map(|key| format!("({in_space},{},0,-1,0,0,0,0)", D::literal(key.stored())))
            .collect();
        let (absent, row) =
            (absent.join(","), format!("CASE WHEN revision >= 0 THEN {} END", row_text::<D>()));
        let lock = match D::KEY_WORDS.json_elements {
            Some(_) => format!("ON CONFLICT (space, name) DO UPDATE SET written_by = 0 RETURNING {row}"),
            None => format!(
                "ON DUPLICATE KEY UPDATE written_by = {call}; SELECT {row} FROM {KEYS} WHERE {}",
                among::<D>(space, &keys).0
            ),
        };
        let sign = self.sign(connection).await?.unwrap_or("NULL");
        let sql = format!("{begin}; {insert} {absent} {lock}; SELECT {sign}");
        let mut found = match Self::sort(D::run(connection, &sql, &[]).await)? {
            Ok(found) => found,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let sign = found.rows.pop().and_then(|row| row.last().map(str::to_owned));
        let value =
            in_order(keys.into_iter(), &found)?.iter().eq(swaps.iter().map(|(_, expected, _)| expected));
        let write = |(key, expected, new): &KeySwap<'_>| {
            let of_key = format!("space = {in_space} AND name = {}", D::literal(key.stored()));
            match new {
                Some(KeyRow { generation, revision, next, skipped, expires_ms }) => Some(format!(
                    "UPDATE {KEYS} SET generation = {generation}, revision = {revision}, next_value = {next}, \
                     skipped = {skipped}, expires_ms = {expires_ms} WHERE {of_key}"
                )),
                None => expected.is_none().then(|| format!("DELETE FROM {KEYS} WHERE {of_key}")),
            }
        };
        let sql = match value && swaps.iter().any(|(_, _, new)| new.is_some()) {
            true => swaps.iter().filter_map(write).chain([commit]).collect::<Vec<_>>().join("; "),
            false => commit.replacen("COMMIT", "ROLLBACK", 1),
        };
        match Self::sort(D::run(connection, &sql, &[]).await)? {
            Ok(_) => Ok(Ok(Stamped { value, stamp: self.stamp(connection, sign).await? })),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    async fn upsert(
        &self,
        space: &str,
        rows: &[(&KeyName, KeyRow)],
        change: Change,
    ) -> Result<Stamped<Rows>> {
        let reply = self.on_keys(upsert::<D>(space, rows, &change)).await?;
        Ok(Stamped { value: in_order(rows.iter().map(|(key, _)| *key), &reply)?, stamp: reply.stamp })
    }
}

#[async_trait]
impl<D: Dialect> Keys for Sql<D> {
    async fn create_keys(&self) -> Result<()> {
        self.create_tables(KEYS).await
    }

    async fn add_to_keys(
        &self,
        space: &str,
        addition: Addition,
        widths: &[(&KeyName, u64)],
    ) -> Result<Stamped<Rows>> {
        let rows: Vec<_> = widths.iter().map(|(key, width)| (*key, addition.first(*width))).collect();
        let (from, width) =
            (format!("{}(old.next_value, {{0}})", D::KEY_WORDS.greatest), "(new.next_value - {0})");
        let change = Change {
            condition: format!(
                "{} AND old.skipped >= new.skipped AND {from} <= {{1}} - {width}",
                is_live::<D>()
            ),
            assignments: vec![("next_value", format!("{from} + {width}"))],
            numbers: vec![addition.floor, addition.ceiling],
        };
        self.upsert(space, &rows, change).await
    }

    async fn read_keys(&self, space: &str, keys: &[&KeyName]) -> Result<Stamped<(Rows, i64)>> {
        let reply = self.on_keys(select::<D>(space, keys)).await?;
        Ok(Stamped { value: (in_order(keys.iter().copied(), &reply)?, reply.number()?), stamp: reply.stamp })
    }

    async fn write_keys(
        &self,
        space: &str,
        overwrite: Overwrite,
        rows: &[(&KeyName, KeyRow)],
    ) -> Result<Stamped<Rows>> {
        let is_same = "old.generation = new.generation";
        let condition = match overwrite {
            Overwrite::Next => format!(
                "old.revision + 1 = new.revision AND ({is_same} OR new.next_value = 0 OR NOT {})",
                is_live::<D>()
            ),
            Overwrite::Later => {
                format!("(old.revision < new.revision OR (old.revision = new.revision AND {is_same}))")
            }
        };
        let next = format!(
            "CASE WHEN {is_same} THEN {}(old.next_value, new.next_value) ELSE new.next_value END",
            D::KEY_WORDS.greatest
        );
        let copied = ["generation", "revision", "skipped", "expires_ms"]
            .map(|column| (column, format!("new.{column}")));
        let assignments = [("next_value", next)].into_iter().chain(copied).collect();
        self.upsert(space, rows, Change { condition, assignments, numbers: Vec::new() }).await
    }

    async fn swap_keys(&self, space: &str, swaps: &[KeySwap<'_>]) -> Result<Stamped<bool>> {
        let (mut loan, mut conflicts) = (self.pool.take().await?, Conflicts::default());
        let outcome = loop {
            match self.swap_locked(&mut loan.connection, space, swaps).await {
                Ok(Err((Fault::Conflict, _))) => conflicts.stand_back::<D>(&mut loan.connection).await?,
                outcome => break outcome,
            }
        };
        self.end_loan(KEYS, loan, outcome).await
    }

    async fn list_keys(&self, space: &str, after: &KeyName, limit: usize) -> Result<Vec<(KeyName, KeyRow)>> {
        let (row, bound, limit) =
            (row_text::<D>(), (D::KEY_WORDS.from_hex)("?"), (D::KEY_WORDS.limit)(limit));
        let args = vec![space.into(), hex(after.stored())];
        let sql = format!(
            "SELECT {row} FROM {KEYS} WHERE space = ? AND name > {bound} ORDER BY name LIMIT {limit}"
        );
        parse_rows(&self.on_keys(Statement(sql, args)).await?)
    }

    async fn sweep_keys(&self, space: &str, sweep: Sweep, keys: &[&KeyName]) -> Result<()> {
        let Statement(condition, args) = among::<D>(space, keys);
        let Sweep { ended_before_ms, below } = sweep;
        let is_taken =
            format!("((expires_ms <> 0 AND expires_ms < {ended_before_ms}) OR next_value < {below})");
        let delete = Statement(format!("DELETE FROM {KEYS} WHERE {condition} AND {is_taken}"), args);
        self.on_keys(delete).await.map(drop).map_err(|error| match error.kind {
            ErrorKind::BadTable => Error::bad_table(format!(
                "keys that have ended are not swept; grant the account DELETE on {KEYS}"
            )),
            _ => error,
        })
    }
}
