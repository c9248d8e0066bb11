//! Ports for programs that must be told theirs in advance.

use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

/// They come from below the kernel's own range, so no other test's socket takes one in the meantime.
static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(10_000..20_000)));

/// Ports on loopback that are free, and that this process gives out only once.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let mut candidates = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    [(); N]
        .map(|()| candidates.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap())
}
