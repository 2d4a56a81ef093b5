//! A fahao node: it runs the protocols of `fahao-core` against stores, files and tasks.
//!
//! This crate is a part of `fahao` and promises no stable API of its own.
//!
//! Its modules are floors, declared here from the bottom. None imports from one above it, which a test checks.

mod config;

mod clock;

mod stores;

mod local_state;

mod context;

mod audit;

mod catalog;

mod compat;

mod generators;

mod tokens;

mod recovery;

mod transfer;

mod admin;

mod report;

mod node;

pub use admin::{
    Admin, Advanced, AdvancedAll, ClockAccepted, Comparison, Created, Imported, RedisCounter, Resumption,
    Skipped,
};
pub use audit::{Audit, Event, EventPage};
pub use catalog::Meaning;
pub use compat::LEAF_SNOWFLAKE;
pub use config::Config;
pub use generators::keyed::{KeyAsk, KeyPage, KeyReply, SequenceKey, Transaction};
pub use generators::{Decoder, Generator, Generators, Limiter};
pub use local_state::{Disk, is_node_state, write_private};
pub use node::Node;
pub use recovery::{Closure, Outcome, Recovery, RecoveryView, Reopening, SequenceSkip};
pub use report::*;
pub use stores::{Calls, LATENCY_BUCKETS_MS, Opener};
pub use tokens::{Holder, SECRET_PREFIX, TokenView, Tokens, Usage, new_secret};
pub use transfer::{
    BACKUP_FORMAT, BACKUP_MAGIC, BackupPage, BackupWriter, Copying, Forking, Restored, Restoring, Tally,
    Transfer, restore,
};
