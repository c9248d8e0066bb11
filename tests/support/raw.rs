//! A connection for requests that a proper client would not send.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::client::Transport;
use super::in_time;

pub struct Raw(BufReader<Box<dyn Transport>>);

impl Raw {
    pub(super) fn new(transport: Box<dyn Transport>) -> Self {
        Self(BufReader::new(transport))
    }

    /// False if the peer has hung up, which it may do before it has read everything.
    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        let write = async {
            self.0.write_all(bytes.as_ref()).await?;
            self.0.flush().await
        };
        in_time("the peer to read", write).await.is_ok()
    }

    /// The next answer's head in lowercase, or what came of it before the connection closed.
    pub async fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let read = in_time("an answer's head", self.0.read_line(&mut head)).await;
            if !matches!(read, Ok(1..)) {
                break;
            }
        }
        head.to_lowercase()
    }

    /// The next answer's status, or `None` if the connection closed instead.
    pub async fn status(&mut self) -> Option<u16> {
        self.head().await.split(' ').nth(1)?.parse().ok()
    }

    /// Everything until the peer closes the connection.
    pub async fn rest(&mut self) -> String {
        let mut bytes = Vec::new();
        let _ = in_time("the connection to close", self.0.read_to_end(&mut bytes)).await;
        String::from_utf8_lossy(&bytes).into()
    }
}
