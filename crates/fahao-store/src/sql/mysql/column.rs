//! A column's `AUTO_INCREMENT`.
//!
//! Its step and offset are settings of the session. Set globally, they would change every table, pass over the
//! sessions that are open, and end with a restart. So a trigger sets them, for each row that is to be numbered.

use super::MySql;
use crate::sql::Sql;
use crate::sql::column::Place;
use crate::sql::tables::quoted;
use crate::{Error, OwnCounter, Result, Stripe};

pub(super) const FIND: &str = "SELECT table_schema, table_name, column_name, column_type FROM information_schema.columns \
    WHERE LOWER(table_schema) = LOWER(COALESCE(NULLIF(?, ''), DATABASE())) AND LOWER(table_name) = LOWER(?) \
    AND LOWER(column_name) = LOWER(?)";

const SETTINGS: &str = "SELECT @@global.auto_increment_increment, @@global.auto_increment_offset \
    FROM information_schema.columns \
    WHERE table_schema = ? AND table_name = ? AND column_name = ? AND extra LIKE '%auto_increment%'";

/// An account sees a trigger only if it has the right TRIGGER on the table.
const TRIGGER: &str = "SELECT trigger_name, action_statement FROM information_schema.triggers \
    WHERE event_object_schema = ? AND event_object_table = ? AND trigger_name LIKE 'fahao!_stripe!_%' ESCAPE '!'";

/// What stands before the step, and again before the offset, in the trigger.
const BEFORE_NUMBER: &str = ", 0) = 0, ";

pub(super) async fn own_counter(
    store: &Sql<MySql>,
    place: &Place,
    stripe: Stripe,
) -> Result<Option<OwnCounter>> {
    let names = [&place.schema, &place.table, &place.column].map(|name| name.as_str().into());
    let Some(settings) = store.run(SETTINGS, &names).await?.rows.pop() else { return Ok(None) };
    let [step, offset] = [0, 1].map(|column| settings.number(column).map_or(1, i64::unsigned_abs));
    let next = next(store, place).await?;
    let trigger = store.run(TRIGGER, &names[..2]).await?.rows.pop();
    let triggered = trigger.as_ref().and_then(|trigger| stripe_in(&trigger.text(1)));
    let striping = match step {
        1 => Ok(striping(place, stripe, trigger.map(|trigger| trigger.text(0)))),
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
    format!(
        "{}CREATE TRIGGER {} BEFORE INSERT ON {} FOR EACH ROW SET\n{},\n{};",
        earlier.map(|name| format!("DROP TRIGGER {};\n", in_schema(&name))).unwrap_or_default(),
        in_schema(&format!("fahao_stripe_{:.51}", place.table)),
        place.table_sql::<MySql>(),
        set("auto_increment_increment", stride),
        // MySQL counts its offsets from 1.
        set("auto_increment_offset", if offset == 0 { stride } else { offset }),
    )
}
