//! A column that is a table's row ID.

use super::Sqlite;
use crate::sql::column::Place;
use crate::sql::{Dialect, Sql};
use crate::{OwnCounter, Result, Stripe};

/// Any type that has INT in its name holds 64 bits.
pub(super) const FIND: &str = "SELECT 'main', t.name, c.name, IIF(c.type LIKE '%INT%', 'bigint', c.type) \
    FROM sqlite_master t, pragma_table_info(t.name) c \
    WHERE lower(?) IN ('', 'main') AND t.type = 'table' AND lower(t.name) = lower(?) AND lower(c.name) = lower(?)";

const IS_ROW_ID: &str = "SELECT count(*) FROM pragma_table_info(?) WHERE pk > 0 \
    HAVING count(*) = 1 AND min(name) = ? AND min(upper(type)) = 'INTEGER'";

pub(super) async fn own_counter(store: &Sql<Sqlite>, place: &Place) -> Result<Option<OwnCounter>> {
    let names = [&place.table, &place.column].map(|name| name.as_str().into());
    if store.run(IS_ROW_ID, &names).await?.rows.is_empty() {
        return Ok(None);
    }
    let kept = store.matching("sqlite_sequence", Sqlite::NEXT_ID, &names[..1]).await?;
    let next = kept.rows.first().and_then(|row| row.number(0)).map_or(1, i64::unsigned_abs);
    Ok(Some(OwnCounter {
        next,
        stripe: Stripe::ALL,
        striping: Err("SQLite's row IDs have no step, so give each row its ID"),
    }))
}
