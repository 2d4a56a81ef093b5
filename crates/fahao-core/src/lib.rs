//! The rules of fahao. Nothing here does I/O or reads a clock: time is an argument, and the answer
//! is an ID, a wait or a refusal.
//!
//! This crate is a part of `fahao` and promises no stable API of its own.

pub mod clock;
pub mod counter;
pub mod decimal;
pub mod decode;
pub mod definition;
pub mod delivery;
pub mod error;
pub mod flake;
pub mod health;
pub mod keys;
pub mod layout;
pub mod ledger;
pub mod limits;
pub mod notation;
pub mod packed;
pub mod plan;
pub mod protocol;
pub mod quota;
pub mod range;
pub mod record;
pub mod ring;
pub mod shape;
pub mod stamp;
pub mod step;
pub mod token;
pub mod uuids;

#[cfg(test)]
mod interleavings;

/// The primitives of the lock-free parts. In the unit tests they are loom's, which explore their interleavings.
mod sync {
    #[cfg(not(test))]
    pub use std::sync::{Mutex, MutexGuard, atomic};

    #[cfg(test)]
    pub use loom::sync::{Mutex, MutexGuard, atomic};
}

pub use error::{Code, Error, Result};
