//! Accepts connections on a thread of its own, and gives each to the worker that has the fewest.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::ServerError;
use super::worker::Worker;
use crate::vital;

const BACKLOG: i32 = 4096;
/// Gives file descriptors time to free up.
const PAUSE: Duration = Duration::from_millis(50);

/// Returns the listener and the address that it got, which has the real port in place of a 0.
pub fn bind(address: SocketAddr) -> Result<(std::net::TcpListener, SocketAddr), ServerError> {
    let is_everywhere = address.ip() == Ipv6Addr::UNSPECIFIED;
    let listen = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() && is_everywhere {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        let listener = std::net::TcpListener::from(socket);
        listener.local_addr().map(|bound| (listener, bound))
    };
    // `[::]` means both families, and so IPv4 alone on a host without IPv6.
    let listening = listen(address).or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::AFNOSUPPORT | Errno::ADDRNOTAVAIL) if is_everywhere => {
            listen((Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        _ => Err(error),
    });
    listening.map_err(|error| ServerError::Listen(address, error))
}

/// Starts the accepting thread. At `max_connections`, further connections wait in the kernel's
/// backlog.
pub fn start(
    listener: std::net::TcpListener,
    workers: Arc<[Worker]>,
    max_connections: NonZeroUsize,
    closing: CancellationToken,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = {
        let _entered = runtime.enter();
        TcpListener::from_std(listener)
    };
    let permits = Arc::new(Semaphore::new(max_connections.get().min(Semaphore::MAX_PERMITS)));
    let accepting = |listener: TcpListener| async move {
        while let Ok(permit) = permits.clone().acquire_owned().await {
            let (stream, peer) = next(&listener).await;
            let emptiest = workers.iter().min_by_key(|worker| worker.connections());
            if let (Some(worker), Ok(stream)) = (emptiest, stream.into_std()) {
                worker.take(stream, peer, permit).await;
            }
        }
    };
    let accepting = match listener {
        Ok(listener) => closing.run_until_cancelled_owned(accepting(listener)),
        Err(error) => {
            runtime.shutdown_background();
            return Err(error);
        }
    };
    std::thread::Builder::new()
        .name("accept".into())
        .spawn(move || runtime.block_on(vital::run("the listener", accepting)))?;
    Ok(())
}

/// Waits out any failure: running out of descriptors must not end the process.
pub async fn next(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !has_warned {
                    has_warned = true;
                    tracing::warn!(%error, "connections cannot be accepted for now");
                }
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
}
