//! fahao's own routes. The router, access and the OpenAPI document all go by this one table.

use fahao_core::decode::Decoded;
use fahao_core::definition::Definition;
use fahao_core::delivery::Lease;
use fahao_core::ledger::{Entry, EntryPage, SeriesPage, Summary};
use fahao_core::limits::{KEY_DATABASES, MAX_BATCH, MAX_ID, MAX_LEASE, MAX_PAGE};
use fahao_core::protocol::advance::Advance;
use fahao_core::token::{NewToken, Role};
use fahao_node::{
    Advanced, AdvancedAll, BackupPage, ClockAccepted, Closure, Copying, EventPage, Forking, NodeView,
    Preview, Reopening, SequencePage, SequenceView, TokenView,
};
use serde_json::Value;

use super::admin::{self, AdoptBody, AdvanceBody, MoveBody, Patch, RedateBody};
use super::books::{self, ClosedPeriod, EntriesBody, Erased, Placements, ResumeBody, ResumePreview};
use super::call::Call;
use super::definitions::{self, DefinitionPage, Difference};
use super::fleet::{self, RecoveryList};
use super::ids::{self, IdList};
use super::keys::{self, ImportBody, ImportView, KeyList, KeyView};
use super::ledgers::{self, VoidBody};
use super::route::{Parameter, Query, Route, Trace, route};
use super::stores::{self, CopyBody, DryRun, ReopenBody, Witnessed};
use super::tokens::{self, TokenList};
use super::{audit, health, metrics, openapi};
use crate::service::Need;

const READ: Need = Need::Role(Role::Read);
const WRITE: Need = Need::Role(Role::Write);
const ADMIN: Need = Need::Role(Role::Admin);

fn begins_a_series(call: &Call<'_>) -> bool {
    call.query("start") != Ok(None)
}

fn names_a_key(call: &Call<'_>) -> bool {
    call.body::<Value>().is_ok_and(|body| body["key"].is_string())
}

/// The node's files and variables may hold the scrambling keys of others.
fn reads_the_nodes_keys(call: &Call<'_>) -> bool {
    let scramble = call.body::<Definition>().ok().and_then(|definition| definition.scramble);
    scramble.is_some_and(|scramble| scramble.key_env.is_some() || scramble.key_file.is_some())
}

const DRAW: &[Query] = &[
    ("count", Parameter::Number(1, MAX_BATCH), "How many IDs. Default: 1."),
    SHARD,
    ("name", Parameter::Text, "For a UUID of version 3 or 5: the name to hash."),
    ("key", Parameter::Text, "For a keyed sequence: the key to count for, of 1 to 512 bytes."),
    ("numeric", Parameter::Switch, "Refuse, and use up nothing, unless the IDs are integers of 63 bits."),
    DATABASE,
    WAIT,
];
const SHARD: Query = (
    "shard",
    Parameter::Number(0, (1 << 20) - 1),
    "For a sequence with shard_bits: what its lowest bits hold.",
);
const WAIT: Query =
    ("wait_ms", Parameter::Number(0, 5000), "Answer store_unavailable after this long. Default: 5000.");
const DATABASE: Query = (
    "db",
    Parameter::Number(0, KEY_DATABASES as u64 - 1),
    "With a key: the database that Redis clients select. Default: 0.",
);
const AFTER: Query = ("after", Parameter::Text, "The `next` of the previous page.");
const KEYS: &[Query] = &[
    AFTER,
    ("limit", Parameter::Number(1, MAX_PAGE as u64), "How many keys at most. Default: 100."),
    ("hash", Parameter::Text, "List the fields of this key, which is a hash."),
    DATABASE,
];
const LEASE: &[Query] = &[
    ("count", Parameter::Number(1, MAX_LEASE), "How many IDs; at most 100,000 snowflakes. Default: 1000."),
    SHARD,
    (
        "or_held",
        Parameter::Switch,
        "While a counter's store is down, give fewer from those that this node holds.",
    ),
    WAIT,
];
const DECODE: &[Query] = &[(
    "validate",
    Parameter::Switch,
    "Only check the ID, which needs no admin token even if it is scrambled.",
)];
const EVENTS: &[Query] = &[
    ("sequence", Parameter::Text, "Only the events of this sequence."),
    AFTER,
    ("limit", Parameter::Number(1, MAX_PAGE as u64), "How many events. Default: 100."),
];
const SEQUENCES: Query =
    ("limit", Parameter::Number(1, MAX_PAGE as u64), "How many sequences. Default: 100.");
const LIST: &[Query] = &[
    AFTER,
    SEQUENCES,
    ("search", Parameter::Text, "Text that the name or description must hold, in any case."),
    ("in_use", Parameter::Switch, "Only the sequences in use on this node."),
    ("retired", Parameter::Switch, "The retired sequences too."),
    ("name", Parameter::Text, "Only the sequence of this name, if there is one, even if it is retired."),
];
const SERIES: Query = ("key", Parameter::Text, "For a ledger with keyed: the series.");
const ASSIGN: &[Query] = &[
    SERIES,
    (
        "start",
        Parameter::Number(0, MAX_ID),
        "The first number of a series without entries. Needs the role write.",
    ),
    (
        "date",
        Parameter::Text,
        "A new entry's date, such as 2026-12-31, which decides its period. Default: today.",
    ),
    ("label", Parameter::Text, "For a format with {label}: the text that a new entry's ID has there."),
    WAIT,
];
const ONLY_SERIES: Query =
    ("key", Parameter::Text, "For a ledger with keyed: only this series. Default: all.");
const ALL_SERIES: &[Query] =
    &[AFTER, ("limit", Parameter::Number(1, MAX_PAGE as u64), "How many series. Default: 100.")];
const ENTRIES: &[Query] = &[
    ONLY_SERIES,
    ("period", Parameter::Text, "Only this period, such as 2026, 2026-12 or 2026-W53."),
    ("id", Parameter::Text, "Only the entry with this ID, or with this number in the period."),
    AFTER,
    ("limit", Parameter::Number(1, MAX_PAGE as u64), "How many entries. Default: 100, or in CSV all."),
];
const PERIODS: &[Query] = &[
    ONLY_SERIES,
    ("before", Parameter::Text, "The `earlier` of the previous reply."),
    ("limit", Parameter::Number(1, MAX_PAGE as u64), "How many of the latest periods. Default: 100."),
];

pub const ROUTES: &[Route] = &[
    route!(GET "/v1/ids/{name}", Need::Draw, ids::draw, "Take IDs: as text, one a line, or as JSON if that is accepted")
        .query(DRAW)
        .gives::<IdList>(),
    route!(POST "/v1/ids/{name}", Need::Draw, ids::draw, "The same, for callers that must not repeat a GET")
        .query(DRAW)
        .gives::<IdList>(),
    route!(POST "/v1/leases/{name}", Need::Draw, ids::lease, "Lease ranges to issue from locally")
        .query(LEASE)
        .gives::<Lease>(),
    route!(GET "/v1/decode/{name}/{id}", Need::Decode, ids::decode, "Check an ID and take it apart")
        .query(DECODE)
        .gives::<Decoded>(),
    route!(GET "/v1/decode/{id}", Need::Entry, ids::decode_uuid, "Take apart any UUID, ULID or TypeID").gives::<Decoded>(),
    route!(PUT "/v1/ledgers/{name}/entries/{ref}", Need::Draw, ledgers::assign, "Give a reference its number; asking again is safe")
        .except(begins_a_series, WRITE)
        .traces(Trace::Noted)
        .query(ASSIGN)
        .gives::<Entry>(),
    route!(GET "/v1/ledgers/{name}/entries/{ref}", Need::LookUp, ledgers::show_entry, "Show a reference's entry")
        .query(&[SERIES, WAIT])
        .gives::<Entry>(),
    route!(POST "/v1/ledgers/{name}/entries/{ref}/void", WRITE, ledgers::void, "Make an entry void")
        .traces(Trace::Noted)
        .query(&[SERIES, WAIT])
        .takes::<VoidBody>()
        .gives::<Entry>(),
    route!(GET "/v1/ledgers/{name}/entries", READ, ledgers::list_entries, "List entries")
        .paged()
        .query(ENTRIES)
        .gives::<EntryPage>(),
    route!(GET "/v1/ledgers/{name}", READ, ledgers::summary, "Sum up each period of a ledger").query(PERIODS).gives::<Summary>(),
    route!(GET "/v1/ledgers/{name}/series", READ, ledgers::list_series, "List the series of a ledger with keys")
        .paged()
        .query(ALL_SERIES)
        .gives::<SeriesPage>(),
    route!(POST "/v1/ledgers/{name}/import", WRITE, books::import_entries, "Load an earlier system's entries")
        .traces(Trace::Noted)
        .takes::<EntriesBody>()
        .gives::<Placements>(),
    route!(POST "/v1/ledgers/{name}/close", ADMIN, books::close_period, "Let a period have no further entry")
        .takes::<ClosedPeriod>()
        .gives::<ClosedPeriod>(),
    route!(POST "/v1/ledgers/{name}/erase", ADMIN, books::erase, "Remove a series' references and reasons for good")
        .traces(Trace::Noted)
        .query(&[SERIES])
        .gives::<Erased>(),
    route!(POST "/v1/ledgers/{name}/resume/preview", ADMIN, books::preview_resume, "Say what resuming would write and make void")
        .traces(Trace::Noted)
        .takes::<ResumeBody>()
        .gives::<ResumePreview>(),
    route!(POST "/v1/ledgers/{name}/resume", ADMIN, books::resume, "Tell a stopped ledger where it stands")
        .traces(Trace::Noted)
        .takes::<ResumeBody>()
        .gives::<SequenceView>(),
    route!(GET "/v1/sequences", Need::Entry, admin::list, "List sequences")
        .paged()
        .query(LIST).gives::<SequencePage>(),
    route!(GET "/v1/sequences/{name}", Need::Show, admin::show, "Show a sequence")
        .paged()
        .gives::<SequenceView>(),
    route!(PUT "/v1/sequences/{name}", ADMIN, admin::create, "Create a sequence")
        .except(reads_the_nodes_keys, Need::Everything)
        .traces(Trace::Settings)
        .takes::<Definition>()
        .gives::<SequenceView>(),
    route!(PATCH "/v1/sequences/{name}", ADMIN, admin::patch, "Change what is not frozen")
        .traces(Trace::Settings)
        .query(&[("revision", Parameter::Text, "Change it only if it still has this `revision`.")])
        .takes::<Patch>()
        .gives::<SequenceView>(),
    route!(DELETE "/v1/sequences/{name}", ADMIN, admin::retire, "Retire a sequence, keeping its counters")
        .traces(Trace::Settings)
        .gives::<SequenceView>(),
    route!(POST "/v1/sequences/{name}/advance", ADMIN, admin::advance, "Raise a counter, a key, or all keys")
        .except(names_a_key, WRITE)
        .traces(Trace::Noted)
        .query(&[DATABASE])
        .takes::<AdvanceBody>()
        .gives::<Advanced>(),
    route!(GET "/v1/sequences/{name}/keys", READ, keys::list_keys, "List a keyed sequence's keys")
        .paged()
        .query(KEYS).gives::<KeyList>(),
    route!(GET "/v1/sequences/{name}/keys/{key}", Need::LookUp, keys::show_key, "Show where a key stands").query(&[DATABASE]).gives::<KeyView>(),
    route!(POST "/v1/sequences/{name}/import", WRITE, keys::import_keys, "Raise keys to a Redis's counters")
        .traces(Trace::Noted)
        .query(&[DATABASE])
        .takes::<ImportBody>()
        .gives::<ImportView>(),
    route!(POST "/v1/sequences/{name}/lift", ADMIN, admin::lift, "Let new keys begin at their start again after a skip")
        .gives::<SequenceView>(),
    route!(POST "/v1/sequences/{name}/move", ADMIN, admin::relocate, "Move a counter to another store")
        .traces(Trace::Settings)
        .takes::<MoveBody>()
        .gives::<SequenceView>(),
    route!(DELETE "/v1/sequences/{name}/move", ADMIN, admin::abort_move, "Call off a move that was left half-way")
        .traces(Trace::Settings)
        .gives::<SequenceView>(),
    route!(POST "/v1/sequences/{name}/redate", ADMIN, admin::redate, "Take a sequence back from a wrong date")
        .takes::<RedateBody>()
        .gives::<SequenceView>(),
    route!(POST "/v1/clock/accept", Need::Everything, admin::accept_clock, "Take this node's clock for right")
        .gives::<ClockAccepted>(),
    route!(POST "/v1/sequences/{name}/adopt", ADMIN, admin::adopt, "Take over a dead Leaf node's worker")
        .takes::<AdoptBody>()
        .gives::<SequenceView>(),
    route!(POST "/v1/advance", Need::Everything, admin::advance_all, "Raise every counter")
        .takes::<Advance>()
        .gives::<AdvancedAll>(),
    route!(POST "/v1/preview", Need::Entry, admin::preview, "See what a definition would give")
        .takes::<Definition>()
        .gives::<Preview>(),
    route!(GET "/v1/definitions", Need::Entry, definitions::export, "List the definitions of the sequences in service")
        .paged()
        .query(&[AFTER, SEQUENCES])
        .gives::<DefinitionPage>(),
    route!(POST "/v1/sequences/{name}/compare", Need::Show, definitions::compare, "See how a sequence differs from a definition")
        .takes::<Definition>()
        .gives::<Difference>(),
    route!(POST "/v1/sequences/{name}/apply", ADMIN, definitions::apply, "Create or change a sequence, so that it is just this")
        .except(reads_the_nodes_keys, Need::Everything)
        .traces(Trace::Settings)
        .takes::<Definition>()
        .gives::<Difference>(),
    route!(GET "/v1/audit", Need::Token, audit::audit, "List who changed what, newest first")
        .paged()
        .query(EVENTS)
        .gives::<EventPage>(),
    route!(GET "/v1/token", Need::Token, tokens::own_token, "Show the caller's own token").gives::<TokenView>(),
    route!(GET "/v1/tokens", Need::Everything, tokens::list_tokens, "List tokens").gives::<TokenList>(),
    route!(POST "/v1/tokens", Need::Everything, tokens::create_token, "Create a token")
        .traces(Trace::Noted)
        .takes::<NewToken>()
        .gives::<TokenView>(),
    route!(DELETE "/v1/tokens/{name}", Need::Everything, tokens::revoke_token, "Revoke a token")
        .traces(Trace::Noted)
        .gives::<TokenView>(),
    route!(GET "/v1/node", Need::Entry, health::node, "Describe this node, its stores and its troubles")
        .gives::<NodeView>(),
    route!(GET "/v1/nodes", Need::Entry, fleet::nodes, "List the nodes that share this one's stores")
        .paged()
        .gives::<fahao_node::Fleet>(),
    route!(GET "/v1/recoveries", Need::Entry, fleet::recoveries, "List the stores' recoveries from lost writes")
        .paged()
        .gives::<RecoveryList>(),
    route!(POST "/v1/stores/{name}/reopen", Need::Everything, stores::reopen, "Reopen a store that is held")
        .takes::<ReopenBody>()
        .gives::<Reopening>(),
    route!(POST "/v1/stores/{name}/close", Need::Everything, stores::close_store, "Hold a store until it is reopened")
        .takes::<DryRun>()
        .gives::<Closure>(),
    route!(POST "/v1/stores/{name}/copy", Need::Everything, stores::copy_store, "Move the main store to an empty one; ask until it is done")
        .traces(Trace::Noted)
        .takes::<CopyBody>()
        .gives::<Copying>(),
    route!(POST "/v1/stores/{name}/fork", Need::Everything, stores::fork_store, "Make a copy of the main store a store of its own")
        .takes::<DryRun>()
        .gives::<Forking>(),
    route!(POST "/v1/stores/{name}/witness", Need::Everything, stores::change_witness, "Give a store this node's witness, or none")
        .gives::<Witnessed>(),
    route!(GET "/v1/backup", Need::Everything, stores::backup, "Read a page of a backup of the main store")
        .paged()
        .query(&[AFTER])
        .gives::<BackupPage>(),
    route!(GET "/healthz", Need::Nothing, health::live, "Whether the process runs"),
    route!(GET "/readyz", Need::Nothing, health::ready, "Whether this node should get traffic"),
    route!(GET "/metrics", Need::Entry, metrics::metrics, "Prometheus metrics"),
    route!(GET "/openapi.json", Need::Entry, openapi::document, "This document").gives::<Value>(),
];
