//! Checks a column of an application's table against the sequence that fills it. Nothing is written.

use fahao_core::plan::plain_counter;
use fahao_core::record::SequenceRecord;
use fahao_core::{Result, error};
use fahao_runtime::Host;
use fahao_store::{Column, ColumnName, Finding, OwnCounter, Severity, Store, Stripe};

use crate::catalog::{Rows, SEQUENCES, unknown};
use crate::compat::ForeignRows;
use crate::config::Config;
use crate::context::Context;

const COLLIDES: &str = "a row can get an ID that another has, and its INSERT then fails";

/// Whether `column` of `database` and the sequence `name` in the stores of `config` keep out of each other's way.
pub async fn diagnose_column(
    host: Host,
    mut config: Config,
    name: &str,
    database: &dyn Store,
    column: &ColumnName,
) -> Result<Vec<Finding>> {
    config.state_dir = None;
    let options = config.store_options(true);
    let context = Context::new(host, config, None, |url: &str| fahao_store::open(url, &options)).await?;
    let record = match context.stores.main.read::<SequenceRecord>(SEQUENCES, name).await? {
        Some(record) => record,
        None => ForeignRows(context.clone()).sequence(name, None).await?.ok_or_else(|| unknown(name))?,
    };
    let plan = plain_counter(&record.effective())?;
    let read =
        async |stripe| database.column(column, stripe).await.map_err(|error| error!(BadRequest, "{error}"));

    let Column { largest, own, .. } = read(Stripe::ALL).await?;
    let mut findings =
        vec![check_width(plan.end - 1, largest), check_own(name, column, &record, plan.stride, own)];
    for location in record.active() {
        // The rows first, since the counter only rises.
        let highest = read(Stripe::of(location.offset, plan.stride)).await?.highest;
        let link = context.stores.named(&location.store)?;
        let counter = link.call(link.store.read(location.table, &location.key)).await?;
        let next =
            counter.and_then(|counter| u64::try_from(counter.value).ok()).unwrap_or(0).max(location.floor);
        findings.push(match highest.filter(|highest| *highest >= next) {
            None => {
                Finding::ok(format!("no row has a number that store {:?} is yet to grant", location.store))
            }
            Some(highest) => Finding::new(
                Severity::Unsafe,
                format!("a row has {highest}, and store {:?} grants from {next}", location.store),
                COLLIDES,
                format!("run `fahao sequence advance {name} --to {}`", highest + 1),
            ),
        });
    }
    Ok(findings)
}

fn check_width(last: u64, largest: u64) -> Finding {
    if last <= largest {
        return Finding::ok("its type holds every ID of the sequence");
    }
    Finding::new(
        Severity::Warning,
        format!("its type ends at {largest}, and the sequence at {last}"),
        "INSERTs will fail with no warning that the end is near",
        "widen the column to BIGINT",
    )
}

fn check_own(
    name: &str,
    column: &ColumnName,
    record: &SequenceRecord,
    stride: u64,
    own: Option<OwnCounter>,
) -> Finding {
    let Some(own) = own else { return Finding::ok("the database gives it no numbers of its own") };
    let left = record.definition.database_offset;
    if left.is_some_and(|offset| Stripe::of(offset, stride).contains(own.stripe)) {
        return Finding::ok("the database numbers rows only in its own stripe");
    }
    let fix = match left {
        Some(_) => format!(
            "run what `fahao sequence sql {name} --column {column} --in URL` prints; on MySQL again after each new \
             trigger on the table, and let this account see those"
        ),
        None => {
            "take AUTO_INCREMENT or the default off the column, or give the sequence a database_offset; see \
                 docs/tables.md"
                .into()
        }
    };
    Finding::new(
        Severity::Unsafe,
        "the database numbers rows too, and has no stripe of its own",
        COLLIDES,
        fix,
    )
}
