//! The statements on keys. Each takes its keys as arrays, and so stays prepared for any number of them.

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::postgres::{PgArguments, PgConnection};
use sqlx::{AssertSqlSafe, Executor, Row};

use super::{Postgres, TO_PRIMARY, warnings};
use crate::sql::Dialect;
use crate::sql::keys::{ABSENT, Call, Found, KeyStatements};
use crate::{KeyName, KeyRow, Overwrite};

const ROW: &str = "name, generation, revision, next_value, skipped, expires_ms";
const NOW: &str = Postgres::NOW_UNIX_MS;

/// The arguments of a statement, in order.
macro_rules! arguments {
    ($($argument:expr),+) => {{
        let mut arguments = PgArguments::default();
        $(sqlx::Arguments::add(&mut arguments, $argument).map_err(sqlx::Error::Encode)?;)+
        Some(arguments)
    }};
}

fn names<'a>(keys: impl Iterator<Item = &'a KeyName>) -> Vec<&'a [u8]> {
    keys.map(KeyName::stored).collect()
}

fn statement(space: &str, call: Call<'_>, sign: &str) -> sqlx::Result<(String, Option<PgArguments>)> {
    // Subqueries are worked out once, and not for each row.
    let reply = format!("{ROW}, (SELECT {NOW}), (SELECT CAST({sign} AS TEXT))");
    Ok(match call {
        Call::Add(addition, widths) => {
            let sql = format!(
                "INSERT INTO fahao_keys AS stored (space, {ROW}, written_by) \
                 SELECT $1, name, 0, 1, $4 + width, $6, 0, 0 FROM unnest($2, $3) AS asked (name, width) \
                 ON CONFLICT (space, name) DO UPDATE \
                 SET next_value = GREATEST(stored.next_value, $4) + (excluded.next_value - $4) \
                 WHERE stored.next_value > 0 AND (stored.expires_ms = 0 OR stored.expires_ms > {NOW}) \
                 AND stored.skipped >= $6 AND GREATEST(stored.next_value, $4) <= $5 - (excluded.next_value - $4) \
                 RETURNING {reply}"
            );
            let keys = names(widths.iter().map(|(key, _)| *key));
            let widths: Vec<_> = widths.iter().map(|(_, width)| width.cast_signed()).collect();
            let [floor, ceiling, skipped] =
                [addition.floor, addition.ceiling, addition.skipped].map(u64::cast_signed);
            (sql, arguments!(space, keys, widths, floor, ceiling, skipped))
        }
        Call::Read(keys) => {
            // A query for each key fits the whole primary key, whatever the statistics say.
            let sql = format!(
                "{TO_PRIMARY}SELECT {reply} FROM unnest($2) AS asked (wanted) LEFT JOIN LATERAL \
                 (SELECT {ROW} FROM fahao_keys WHERE space = $1 AND name = wanted LIMIT 1) AS stored ON true"
            );
            (sql, arguments!(space, names(keys.iter().copied())))
        }
        Call::Write(overwrite, rows) => {
            let sql = format!(
                "INSERT INTO fahao_keys AS stored (space, {ROW}, written_by) \
                 SELECT $1, {ROW}, 0 FROM unnest($2, $3, $4, $5, $6, $7) AS asked ({ROW}) \
                 ON CONFLICT (space, name) DO UPDATE \
                 SET generation = excluded.generation, revision = excluded.revision, skipped = excluded.skipped, \
                 expires_ms = excluded.expires_ms, next_value = CASE WHEN stored.generation = excluded.generation \
                 THEN GREATEST(stored.next_value, excluded.next_value) ELSE excluded.next_value END \
                 WHERE CASE WHEN $8 THEN stored.revision + 1 = excluded.revision \
                 AND (stored.generation = excluded.generation OR excluded.next_value = 0 OR stored.next_value <= 0 \
                 OR (stored.expires_ms <> 0 AND stored.expires_ms <= {NOW})) \
                 ELSE stored.revision < excluded.revision \
                 OR (stored.revision = excluded.revision AND stored.generation = excluded.generation) END \
                 RETURNING {reply}"
            );
            let column = |cell: fn(&KeyRow) -> u64| -> Vec<_> {
                rows.iter().map(|(_, row)| cell(row).cast_signed()).collect()
            };
            let arguments = arguments!(
                space,
                names(rows.iter().map(|(key, _)| *key)),
                column(|row| row.generation),
                column(|row| row.revision),
                column(|row| row.next),
                column(|row| row.skipped),
                column(|row| row.expires_ms.cast_unsigned()),
                overwrite == Overwrite::Next
            );
            (sql, arguments)
        }
        Call::List(after, limit) => {
            // A planner that knows the limit, and expects fewer rows, sorts the whole space for each page.
            let sql = format!(
                "{TO_PRIMARY}SELECT {reply} FROM fahao_keys WHERE space = $1 AND name > $2 \
                 ORDER BY name LIMIT (SELECT $3)"
            );
            (sql, arguments!(space, after.stored(), limit as i64))
        }
        Call::Sweep(sweep, keys) => {
            // The bounds keep a planner that takes the space for small from scanning all of it.
            let sql = "DELETE FROM fahao_keys WHERE space = $1 AND name BETWEEN $2 AND $3 \
                       AND name = ANY(ARRAY(SELECT unnest($4))) \
                       AND ((expires_ms <> 0 AND expires_ms < $5) OR next_value < $6)";
            let keys = names(keys.iter().copied());
            let [first, last] = [keys.first(), keys.last()].map(|key| key.copied().unwrap_or_default());
            (
                sql.into(),
                arguments!(space, first, last, keys, sweep.ended_before_ms, sweep.below.cast_signed()),
            )
        }
        // Several statements share a trip only without arguments.
        Call::Lock(begin, keys) => {
            let space = Postgres::name_literal(space);
            let absent =
                |key: &&KeyName| format!("({space},{},0,{ABSENT},0,0,0,0)", Postgres::literal(key.stored()));
            let sql = format!(
                "{begin}INSERT INTO fahao_keys (space, {ROW}, written_by) VALUES {} \
                 ON CONFLICT (space, name) DO UPDATE SET written_by = 0 RETURNING {reply}",
                keys.iter().map(absent).collect::<Vec<_>>().join(",")
            );
            (sql, None)
        }
    })
}

#[async_trait]
impl KeyStatements for Postgres {
    async fn on_keys(
        &self,
        connection: &mut PgConnection,
        space: &str,
        call: Call<'_>,
        sign: &str,
    ) -> sqlx::Result<Found> {
        let (sql, arguments) = statement(space, call, sign)?;
        let fetch = async {
            let (mut rows, mut found) = (connection.fetch((AssertSqlSafe(sql), arguments)), Found::default());
            while let Some(row) = rows.try_next().await? {
                warnings::forget();
                if let Some(name) = row.try_get::<Option<Vec<u8>>, _>(0)? {
                    found.add(&name, |column| row.try_get(column))?;
                }
                if found.now_ms.is_none() {
                    (found.now_ms, found.sign) = (row.try_get(6)?, row.try_get(7)?);
                }
            }
            Ok(found)
        };
        if matches!(call, Call::Read(_) | Call::List(..)) { fetch.await } else { warnings::heed(fetch).await }
    }
}
