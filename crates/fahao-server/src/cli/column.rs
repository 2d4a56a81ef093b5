//! Fitting a sequence to the key of a table that exists: `sequence create --after` and `sequence sql`.

use std::sync::Arc;

use fahao_client::path_segment;
use fahao_core::definition::Definition;
use fahao_core::limits::MAX_ID;
use fahao_core::plan::plain_counter;
use fahao_core::{Result, error, notation, refuse};
use fahao_store::{Column, ColumnName, Options, Store, Stripe};
use serde_json::{Value, json};

use super::client::Client;

/// The most rows that the database is given time to number before it keeps to its stripe.
const HEAD_START: u64 = 1_000_000;

pub fn open(url: &str) -> Result<Arc<dyn Store>> {
    let options = Options { read_only: true, ..Options::default() };
    fahao_store::open(url, &options).map_err(|error| error!(BadRequest, "--in: {error}"))
}

async fn read(url: &str, name: &ColumnName, stripe: Stripe) -> Result<Column> {
    open(url)?.column(name, stripe).await.map_err(|error| error!(BadRequest, "{error}"))
}

#[derive(clap::Args)]
#[command(next_help_heading = "A table that has keys")]
pub struct After {
    /// Start above this column's values and its own sequence, and end where its type does
    #[arg(long, value_name = "TABLE.COLUMN", requires = "database")]
    after: Option<ColumnName>,
    /// The database of that table, as a store's URL. It is only read
    #[arg(long = "in", value_name = "URL", requires = "after")]
    database: Option<String>,
}

impl After {
    /// `keys` with the `start` and `max` that suit the column, and what is left to do once the sequence exists.
    pub async fn fit(&self, sequence: &str, mut keys: Value) -> Result<(Value, Option<String>)> {
        let Some((name, url)) = self.after.as_ref().zip(self.database.as_ref()) else {
            return Ok((keys, None));
        };
        let definition: Definition = notation::from_value(keys.clone())?;
        let plan = plain_counter(&definition)?;
        let Column { largest, highest, own } = read(url, name, Stripe::ALL).await?;
        let left = definition.database_offset.map(|offset| Stripe::of(offset, plan.stride));
        let max = largest.min(plan.end - 1);
        let mut start = plan
            .start
            .max(highest.map_or(0, |highest| highest + 1))
            .max(own.as_ref().map_or(0, |own| own.next));
        if start > max {
            refuse!(
                Exhausted,
                "{name} has come to {start}, and ends at {max}; widen the column, or give a higher --max"
            );
        }
        let advice = match (own, left) {
            (None, _) => None,
            (Some(own), Some(left)) if left.contains(own.stripe) => None,
            (Some(_), Some(_)) => {
                start += HEAD_START.min((max - start) / 10);
                Some(format!(
                    "before any ID is used, run what `fahao sequence sql {sequence} --column {name} --in URL` prints"
                ))
            }
            (Some(_), None) => Some(format!(
                "the database still numbers a row of {name} that comes without an ID, and would take one of this sequence's; \
                 turn that off, or give the database a stripe as docs/tables.md says"
            )),
        };
        keys["start"] = json!(start);
        if max != MAX_ID {
            keys["max"] = json!(max);
        }
        Ok((keys, advice))
    }
}

#[derive(clap::Args)]
pub struct Sql {
    /// A sequence with a database_offset
    name: String,
    /// The column that it fills
    #[arg(long, value_name = "TABLE.COLUMN")]
    column: ColumnName,
    /// The database of that table, as a store's URL. It is only read
    #[arg(long = "in", value_name = "URL")]
    database: String,
}

impl Sql {
    pub async fn run(&self, client: &Client) -> Result<()> {
        let Self { name, column, database } = self;
        let shown = client.send("GET", &format!("/v1/sequences/{}", path_segment(name)), None).await?;
        let stripe = match (shown["stride"].as_u64(), shown["database_offset"].as_u64()) {
            (Some(stride), Some(offset)) => Stripe::of(offset, stride),
            (Some(_), None) => refuse!(
                BadRequest,
                "{name:?} leaves the database no stripe; give it a spare offset with `fahao sequence set {name} --database-offset N`"
            ),
            (None, _) => refuse!(
                BadRequest,
                "{name:?} has no stripes; create another with --after {column} --in URL --stride 2 --stripe main=1 --database-offset 0"
            ),
        };
        let own = read(database, column, stripe).await?.own.ok_or_else(|| {
            error!(
                BadRequest,
                "the database gives {column} no numbers; make it AUTO_INCREMENT or an identity first"
            )
        })?;
        let sql = own.striping.map_err(|why| error!(BadRequest, "{why}"))?;
        client.show(&json!({"sql": sql}), |_| sql.clone());
        Ok(())
    }
}
