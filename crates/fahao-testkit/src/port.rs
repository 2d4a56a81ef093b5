//! Loopback ports that stay free between being chosen and being bound, and across a restart.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use parking_lot::Mutex;

/// Below the range from which the kernel gives ports to outgoing connections.
const PORTS: Range<u16> = 12_000..27_000;

/// A TCP port. Holding the UDP port of the same number keeps every other test process off it.
pub(crate) struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        let claim = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            // A listener opened as a probe could be inherited by a child that is just being started,
            // and would stay bound until that child's exec.
            let _no_forks = crate::process::FORKS.lock();
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok().map(|_| Self { number, _claim: claim })
        };
        PORTS.map(|_| rand::random_range(PORTS)).find_map(claim).expect("a free loopback port")
    }
}

/// A loopback TCP port that no other test will be given while this process lives.
pub fn free_port() -> u16 {
    static HELD: Mutex<Vec<Port>> = Mutex::new(Vec::new());
    let port = Port::claim();
    let number = port.number;
    HELD.lock().push(port);
    number
}
