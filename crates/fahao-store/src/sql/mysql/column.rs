//! A column's `AUTO_INCREMENT`.
//!
//! Its step and offset are settings of the session. Set globally, they would change every table, pass over the
//! sessions that are open, and end with a restart. So a trigger sets them, for each row that is to be numbered.

use super::MySql;
use crate::sql::Sql;
use crate::sql::column::Place;
use crate::sql::driver::Row;
use crate::sql::tables::quoted;
use crate::{Error, OwnCounter, Result, Stripe};

pub(super) const FIND: &str = "SELECT table_schema, table_name, column_name, column_type FROM information_schema.columns \
    WHERE LOWER(table_schema) = LOWER(COALESCE(NULLIF(?, ''), DATABASE())) AND LOWER(table_name) = LOWER(?) \
    AND LOWER(column_name) = LOWER(?)";

const SETTINGS: &str = "SELECT @@global.auto_increment_increment, @@global.auto_increment_offset, \
    extra LIKE '%auto_increment%' FROM information_schema.columns WHERE table_schema = ? AND table_name = ? \
    AND column_name = ? AND (extra LIKE '%auto_increment%' OR column_default LIKE '%(%')";

/// An account sees a trigger only if it has the right TRIGGER on the table.
const TRIGGERS: &str = "SELECT trigger_name, action_statement FROM information_schema.triggers \
    WHERE event_object_schema = ? AND event_object_table = ? AND event_manipulation = 'INSERT' \
    AND action_timing = 'BEFORE' ORDER BY action_order";
const TRIGGER_PREFIX: &str = "fahao_stripe_";

/// What stands before the step, and again before the offset, in the trigger.
const BEFORE_NUMBER: &str = ", 0) = 0, ";

pub(super) async fn own_counter(
    store: &Sql<MySql>,
    place: &Place,
    stripe: Stripe,
) -> Result<Option<OwnCounter>> {
    let names = [&place.schema, &place.table, &place.column].map(|name| name.as_str().into());
    let Some(settings) = store.run(SETTINGS, &names).await?.rows.pop() else { return Ok(None) };
    if settings.number(2) != Some(1) {
        return Ok(Some(OwnCounter::UNKNOWN));
    }
    let [step, offset] = [0, 1].map(|column| settings.number(column).map_or(1, i64::unsigned_abs));
    let next = next(store, place).await?;
    let triggers = store.run(TRIGGERS, &names[..2]).await?.rows;
    let is_ours = |trigger: &&Row| trigger.text(0).starts_with(TRIGGER_PREFIX);
    // A later one may insert into another table, whose trigger sets another step.
    let triggered = triggers.last().filter(is_ours).and_then(|trigger| stripe_in(&trigger.text(1)));
    let striping = match step {
        1 => Ok(striping(place, stripe, triggers.iter().find(is_ours).map(|trigger| trigger.text(0)))),
        _ => Err(
            "the server's auto_increment_increment is not 1, as where several primaries share a table; give fahao a \
             stride of that size, and an offset that no primary has",
        ),
    };
    Ok(Some(OwnCounter { next, stripe: triggered.unwrap_or(Stripe::of(offset, step)), striping }))
}

/// MySQL's `information_schema` may give a value that is a day old.
async fn next(store: &Sql<MySql>, place: &Place) -> Result<u64> {
    let shown = store.run(&format!("SHOW CREATE TABLE {}", place.table_sql::<MySql>()), &[]).await?;
    let definition = shown.rows.first().map(|row| row.text(1)).unwrap_or_default();
    let options = definition.lines().find_map(|line| line.strip_prefix(") ENGINE="));
    let options =
        options.ok_or_else(|| Error::bad_table("the server does not show the table's AUTO_INCREMENT"))?;
    Ok(options
        .split(' ')
        .nth(1)
        .and_then(|option| option.strip_prefix("AUTO_INCREMENT=")?.parse().ok())
        .unwrap_or(1))
}

fn stripe_in(trigger: &str) -> Option<Stripe> {
    let mut numbers = trigger.split(BEFORE_NUMBER).skip(1).map(|rest| rest.split(',').next()?.parse().ok());
    let (step, offset) = (numbers.next()??, numbers.next()??);
    Some(Stripe::of(offset, step))
}

fn striping(place: &Place, Stripe { stride, offset }: Stripe, earlier: Option<String>) -> String {
    let in_schema = |name: &str| format!("{}.{}", quoted::<MySql>(&place.schema), quoted::<MySql>(name));
    let set = |setting: &str, number: u64| {
        let column = quoted::<MySql>(&place.column);
        format!(
            "  @@session.{setting} = CAST(IF(COALESCE(NEW.{column}{BEFORE_NUMBER}{number}, @@session.{setting}) AS UNSIGNED)"
        )
    };
    let table = place.table_sql::<MySql>();
    // The lock keeps rows out while there is no trigger.
    format!(
        "LOCK TABLES {table} WRITE;\n{}CREATE TRIGGER {} BEFORE INSERT ON {table} FOR EACH ROW SET\n{},\n{};\nUNLOCK TABLES;",
        earlier.map(|name| format!("DROP TRIGGER {};\n", in_schema(&name))).unwrap_or_default(),
        in_schema(&format!("{TRIGGER_PREFIX}{:.51}", place.table)),
        set("auto_increment_increment", stride),
        // MySQL counts its offsets from 1.
        set("auto_increment_offset", if offset == 0 { stride } else { offset }),
    )
}
