//! What a node tells of itself and its sequences. Nothing here writes.

mod column;
mod describe;
mod doctor;
mod ending;
mod fleet;
mod health;
mod node;
mod preview;
mod rehearsal;
mod sharing;
mod status;
mod survey;
mod views;
mod witness;

use std::sync::Arc;

pub use self::column::diagnose_column;
pub use self::describe::{Filter, Viewer};
pub use self::doctor::{Diagnosis, diagnose};
pub use self::ending::Ending;
pub use self::fleet::{Awaited, ClosedStore, Counted, Fleet, MemberView, NodeState};
pub use self::health::{Checkup, Serving};
pub use self::preview::unnamed_zone;
pub(crate) use self::survey::Survey;
pub use self::views::*;
use crate::catalog::Catalog;
use crate::context::Context;
use crate::generators::Generators;

/// A node's figures and listings.
#[derive(Clone)]
pub struct Report {
    pub(crate) context: Arc<Context>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) generators: Arc<Generators>,
    pub(crate) survey: Arc<Survey>,
    /// What a server says of itself.
    pub serving: Arc<Serving>,
    pub(crate) started_ms: u64,
}
