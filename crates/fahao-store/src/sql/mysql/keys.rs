//! The statements on keys. MySQL has no arrays, so the keys are binary literals.
//!
//! An upsert's reply does not say which rows it has changed, so those get the call's random number in
//! `written_by`. Its assignments are made in turn, and each sees those before it.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::mysql::MySqlConnection;
use sqlx::{AssertSqlSafe, Executor, Row};

use super::MySql;
use crate::sql::Dialect;
use crate::sql::keys::{ABSENT, Call, Found, KeyStatements};
use crate::{Addition, KeyName, KeyRow, Overwrite, Sweep};

const ROW: &str = "name, generation, revision, next_value, skipped, expires_ms, written_by";
const NOW: &str = MySql::NOW_UNIX_MS;

/// What the statements of one call have in common.
struct Writer<'a> {
    space: String,
    call: i64,
    sign: &'a str,
    has_returning: bool,
}

/// What `write` makes of each of `items`, with commas between.
fn listed<T>(items: impl Iterator<Item = T>, write: impl Fn(&mut String, T) -> std::fmt::Result) -> String {
    let mut list = String::new();
    for item in items {
        _ = write(&mut list, item);
        list.push(',');
    }
    list.pop();
    list
}

impl Writer<'_> {
    fn among<'k>(&self, keys: impl Iterator<Item = &'k KeyName>) -> String {
        let keys = listed(keys, |list, key| write!(list, "X'{}'", const_hex::display(key.stored())));
        format!("space = {} AND name IN ({keys})", self.space)
    }

    fn insert<'k>(&self, rows: impl Iterator<Item = (&'k KeyName, KeyRow)>) -> String {
        let Self { space, call, .. } = self;
        let rows = listed(rows, |list, (key, KeyRow { generation, revision, next, skipped, expires_ms })| {
            let (key, revision) = (const_hex::display(key.stored()), revision.cast_signed());
            write!(list, "({space},X'{key}',{generation},{revision},{next},{skipped},{expires_ms},{call})")
        });
        format!("INSERT INTO fahao_keys (space, {ROW}) VALUES {rows} ON DUPLICATE KEY UPDATE")
    }

    /// Inserts `rows`, or else makes `assignments`, and reads them back. One packet reaches one server.
    fn upsert<'k>(
        &self,
        rows: impl Iterator<Item = (&'k KeyName, KeyRow)> + Clone,
        assignments: &str,
    ) -> String {
        let (upsert, sign) = (format!("{} {assignments}", self.insert(rows.clone())), self.sign);
        if self.has_returning {
            return format!("{upsert} RETURNING {ROW}; SELECT {NOW}, {sign}");
        }
        let among = self.among(rows.map(|(key, _)| key));
        format!("BEGIN; {upsert}; SELECT {ROW} FROM fahao_keys WHERE {among}; COMMIT; SELECT {NOW}, {sign}")
    }

    fn statement(&self, what: Call<'_>) -> String {
        let Self { space, call, sign, .. } = self;
        match what {
            Call::Add(addition @ Addition { floor, ceiling, skipped }, widths) => {
                let assignments = format!(
                    "written_by = IF(next_value > 0 AND (expires_ms = 0 OR expires_ms > {NOW}) AND skipped >= {skipped} \
                     AND GREATEST(next_value, {floor}) <= {ceiling} - (VALUES(next_value) - {floor}), {call}, written_by), \
                     next_value = IF(written_by = {call}, GREATEST(next_value, {floor}) + (VALUES(next_value) - {floor}), \
                     next_value)"
                );
                self.upsert(widths.iter().map(|(key, width)| (*key, addition.first(*width))), &assignments)
            }
            // It yields a row for the time and the sign even if no key is found.
            Call::Read(keys) => format!(
                "SELECT {ROW}, {NOW}, {sign} FROM (SELECT 1 AS one) AS once LEFT JOIN fahao_keys ON {}{}",
                self.among(keys.iter().copied()),
                MySql::FROM_PRIMARY
            ),
            Call::Write(overwrite, rows) => {
                let is_next = overwrite == Overwrite::Next;
                let assignments = format!(
                    "written_by = IF(IF({is_next}, revision + 1 = VALUES(revision) \
                     AND (generation = VALUES(generation) OR VALUES(next_value) = 0 OR next_value <= 0 \
                     OR (expires_ms <> 0 AND expires_ms <= {NOW})), \
                     revision < VALUES(revision) OR (revision = VALUES(revision) AND generation = VALUES(generation))), \
                     {call}, written_by), \
                     next_value = IF(written_by = {call}, IF(generation = VALUES(generation), \
                     GREATEST(next_value, VALUES(next_value)), VALUES(next_value)), next_value), \
                     generation = IF(written_by = {call}, VALUES(generation), generation), \
                     revision = IF(written_by = {call}, VALUES(revision), revision), \
                     skipped = IF(written_by = {call}, VALUES(skipped), skipped), \
                     expires_ms = IF(written_by = {call}, VALUES(expires_ms), expires_ms)"
                );
                self.upsert(rows.iter().copied(), &assignments)
            }
            Call::List(after, limit) => format!(
                "SELECT {ROW}, {NOW}, {sign} FROM fahao_keys WHERE space = {space} AND name > {} \
                 ORDER BY name LIMIT {limit}",
                MySql::literal(after.stored())
            ),
            Call::Sweep(Sweep { ended_before_ms, below }, keys) => format!(
                "DELETE FROM fahao_keys WHERE {} \
                 AND ((expires_ms <> 0 AND expires_ms < {ended_before_ms}) OR next_value < {below})",
                self.among(keys.iter().copied())
            ),
            // It changes each row, since the members of a group share no locks.
            Call::Lock(begin, keys) => {
                let absent = KeyRow { revision: ABSENT.cast_unsigned(), ..KeyRow::default() };
                format!(
                    "{begin}{} written_by = {call}; SELECT {ROW}, {NOW}, {sign} FROM fahao_keys WHERE {}",
                    self.insert(keys.iter().map(|key| (*key, absent))),
                    self.among(keys.iter().copied())
                )
            }
        }
    }
}

#[async_trait]
impl KeyStatements for MySql {
    async fn on_keys(
        &self,
        connection: &mut MySqlConnection,
        space: &str,
        call: Call<'_>,
        sign: &str,
    ) -> sqlx::Result<Found> {
        let (space, has_returning) = (Self::name_literal(space), self.has_returning.load(Relaxed));
        let writer = Writer { space, call: rand::random_range(1..i64::MAX), sign, has_returning };
        let is_upsert = matches!(call, Call::Add(..) | Call::Write(..));
        let (mut rows, mut found) =
            (connection.fetch(AssertSqlSafe(writer.statement(call))), Found::default());
        while let Some(row) = rows.try_next().await? {
            // A row has a key's seven cells, the time and the sign, or both.
            let (has_key, has_sign) = (row.len() > 2, row.len() != 7);
            let name: Option<&[u8]> = if has_key { row.try_get(0)? } else { None };
            if let Some(name) = name
                && (!is_upsert || row.try_get::<i64, _>(6)? == writer.call)
            {
                found.add(name, |column| row.try_get(column))?;
            }
            if has_sign && found.now_ms.is_none() {
                found.now_ms = super::cell(&row, row.len() - 2).and_then(|now_ms| now_ms.parse().ok());
                found.sign = super::cell(&row, row.len() - 1);
            }
        }
        Ok(found)
    }
}
