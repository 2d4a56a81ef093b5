//! Recovery: the nodes remember what a store forgot.
//!
//! Invariant: a grant counts only under an open [`Term`], from the server that the term names, and
//! below a confirmed [`Ceiling`]. A term opens with no [`Skip`] only on proof that nothing is lost.

mod ceiling;
mod entries;
mod member;
mod memory;
mod past;
mod seat;
mod skip;
mod slices;
mod term;
mod ticks;
mod verdict;
mod witness;

pub use self::ceiling::{Ceiling, Line, Need};
pub use self::entries::EntryMemory;
pub use self::member::{LEASE_MS, Member, Sight, Step, Ticket};
pub use self::memory::{KeyMemory, Seen};
pub use self::past::{Loss, Past};
pub use self::seat::{Answer, Covered, Presence, Profile, Seat, choose_seat};
pub use self::skip::{Order, Repair, Skip, Subject};
pub use self::slices::{Allowance, Slice};
pub use self::term::{Cause, Closing, Refusal, Server, State, Term};
pub use self::verdict::{GRACE_MS, LONGEST_LOSS_MS, Patience, Roll, Verdict};
pub use self::witness::{Testimony, WITNESSED_MS};
