//! Sockets, threads, TLS, and the limits on time and memory, for any protocol.

mod aside;
mod budget;
mod connection;
mod listener;
mod sending;
mod spare;
mod tls;
mod waiting;

pub use self::budget::{Budget, Purpose, Share};
pub use self::connection::{Nature, Protocol, Step, copies};
pub use self::listener::{Listener, Threads, resolve, start_thread};
pub use self::tls::Tls;
