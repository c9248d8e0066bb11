//! A fixed address before a server that may move, as a load balancer is.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    target: Option<SocketAddr>,
    /// The request lines that it has been sent as a proxy.
    tunnels: Vec<String>,
    cut: CancellationToken,
}

impl Relay {
    pub async fn to(target: SocketAddr) -> Self {
        Self::start(target, false).await
    }

    /// Takes CONNECT, and tunnels to `target` whatever was asked for.
    pub async fn proxy_to(target: SocketAddr) -> Self {
        Self::start(target, true).await
    }

    async fn start(target: SocketAddr, is_proxy: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(Mutex::new(State { target: Some(target), ..State::default() }));
        let shared = state.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let cut = shared.lock().cut.clone();
                connections.spawn(cut.run_until_cancelled_owned(relay(
                    client,
                    shared.clone(),
                    is_proxy,
                )));
            }
        });
        Self { address, state, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// With `None`, it closes each new connection.
    pub fn point_at(&self, target: Option<SocketAddr>) {
        self.state.lock().target = target;
    }

    /// Closes the connections that are open.
    pub fn cut(&self) {
        std::mem::take(&mut self.state.lock().cut).cancel();
    }

    pub fn tunnels(&self) -> Vec<String> {
        self.state.lock().tunnels.clone()
    }
}

async fn relay(client: TcpStream, state: Arc<Mutex<State>>, is_proxy: bool) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let mut client = BufReader::new(client);
    if is_proxy {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            client.read_line(&mut head).await.ok().filter(|length| *length > 0)?;
        }
        state.lock().tunnels.extend(head.lines().next().map(Into::into));
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
    }
    let target = state.lock().target?;
    let mut server = TcpStream::connect(target).await.ok()?;
    server.set_nodelay(true).ok()?;
    copy_bidirectional(&mut client, &mut server).await.ok().map(drop)
}
