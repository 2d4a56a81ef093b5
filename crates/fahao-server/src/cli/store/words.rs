//! What `fahao store …` says before and after it acts.

use serde_json::Value;

use super::super::door::{COMMAND, rows};
use super::super::output::{aligned, cell};
use super::Action;

pub const COPY_CUT_OFF: &str = "Nothing is lost. Run the same command again to go on. Until the old store is sealed, \
    `fahao store reopen main --as-is` calls the copy off";

/// What `action` will do by the `reply` to a dry run, and the question to ask; nothing if it is done already.
pub fn plan(action: &Action, reply: &Value) -> Option<(String, &'static str)> {
    let (store, nodes) = (&reply["store"], format!("Nodes that use it: {}", names(&reply["nodes"])));
    Some(match action {
        Action::Reopen { .. } if reply["open"] == true => return None,
        Action::Reopen { as_is, .. } => {
            let what = if *as_is { AS_IS.into() } else { skips(reply) };
            let until = cell(&reply["whole_until"]);
            (
                format!("The store {store} is held. It is whole up to {until}.\n{nodes}\n\n{what}"),
                "Reopen it?",
            )
        }
        Action::Close { .. } if reply["held"] == true => return None,
        Action::Close { .. } => {
            let what = "They drop the IDs that they hold, and refuse until you run `fahao store reopen`.";
            (format!("The store {store} is open.\n{nodes}\n\n{what}"), "Close it?")
        }
        Action::Copy { .. } if reply["done"] == true => return None,
        Action::Copy { .. } => {
            let (from, to) = (cell(&reply["from"]), cell(&reply["to"]));
            let others = if reply["seals_rows"] == true { SEALS_ROWS } else { "" };
            (format!("All of {from} moves to {to}.\n{nodes}\n\n{COPY}{others}"), "Copy it?")
        }
        Action::Fork { .. } => {
            let (address, tokens) = (cell(&reply["address"]), names(&reply["tokens"]));
            let lines = [
                format!("The store at {address} gets a new identity, and is opened with no skip.\n{nodes}"),
                format!("Tokens that are revoked: {tokens}"),
                format!("Rows of tiny_id_token that are deleted: {}", reply["tiny_id_tokens"]),
                "\nIt will give the same IDs as its original. Never fork the store that production uses."
                    .into(),
            ];
            (lines.join("\n"), "Fork it?")
        }
        Action::Witness { .. } => (format!("The store {store} {WITNESS}"), "Change its witness?"),
    })
}

const WITNESS: &str = "takes the --witness of this node or command, or goes without if there is none.\n\
    What only its old witness knew is forgotten, and nodes with another --witness get no grants.";
const AS_IS: &str =
    "Nothing skips. If IDs were given out that this store does not know of, they will repeat.";
const COPY: &str = "The old store is sealed for good. Until a node is started with the new --store, it serves the segments\n\
    and snowflakes that it holds, and answers store_unavailable for strict sequences, keys and ledgers.";
const SEALS_ROWS: &str =
    "\nThe old rows of leaf_alloc and tiny_id_info are set to their end, so a Leaf or a TinyID there stops.";

/// What has come of `action`.
pub fn outcome(action: &Action, reply: &Value) -> String {
    let (store, was_held) = (&reply["store"], !reply["refused"].is_null());
    let unless_empty = |field: &str, what: &str| {
        if reply[field][0].is_null() { String::new() } else { format!("\n{what}: {}", names(&reply[field])) }
    };
    match action {
        Action::Reopen { .. } if was_held => format!("The store {store} is open again."),
        Action::Reopen { .. } => format!(
            "The store {store} is open; nothing to do. If it has been restored, run `fahao store close` first."
        ),
        Action::Close { .. } if was_held => format!("The store {store} is held already; nothing to do."),
        Action::Close { .. } => format!("The store {store} is closed."),
        Action::Witness { .. } if reply["witness"].is_null() => format!("The store {store} has no witness."),
        Action::Witness { .. } => format!("The store {store} has the witness {}.", cell(&reply["witness"])),
        Action::Copy { .. } => format!(
            "The old store is sealed, and {} is open{}.\nStart each node with that as --store, and with its own data directory.{}",
            cell(&reply["to"]),
            if reply["rows"]["records"] == 0 {
                String::new()
            } else {
                format!(" ({})", rows(&reply["rows"]))
            },
            unless_empty(
                "unsealed",
                "These old rows could not be ended, so stop any Leaf or TinyID that uses them"
            )
        ),
        Action::Fork { .. } => format!(
            "The store is forked, and has the identity {}.{}{}\n\
             The admin token is not in the store. If it came along, change FAHAO_ADMIN_TOKEN or delete admin-token.",
            cell(&reply["identity"]),
            unless_empty("shared_keys", "It still shares the scrambling keys of"),
            unless_empty("elsewhere", "These are counted in other stores, which are not forked")
        ),
    }
}

fn names(list: &Value) -> String {
    let names: Vec<String> =
        list.as_array().into_iter().flatten().filter(|name| *name != COMMAND).map(cell).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn skips(reply: &Value) -> String {
    let named = reply["sequences"].as_array().map_or(&[][..], Vec::as_slice);
    let row = |skip: &Value| {
        let by = if skip["by"].is_null() {
            "held: advance it, or resume it if it is a ledger".into()
        } else {
            cell(&skip["by"])
        };
        vec![cell(&skip["sequence"]), by]
    };
    let rows = [vec!["SEQUENCE".into(), "SKIPS".into()]].into_iter().chain(named.iter().map(row));
    format!(
        "{}\n\n\
         These are {} of {} counters. Each goes above the highest ceiling that the store or a running node knows.\n\
         If nodes that are gone may have taken more than this since, give a larger --by.\n\
         A sequence that was created since, and that no running node knows, must be created and advanced by you.",
        aligned(rows),
        named.len(),
        reply["counters"],
    )
}
