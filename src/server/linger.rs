//! Lets an answer reach a client that is still uploading.
//!
//! Closing a socket that has unread bytes resets the connection. A client that sends its whole body
//! before it reads would then get a broken pipe, and never see the 401 or 429 that was sent to it.
//! So the rest of the upload is read and thrown away, within bounds.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

const MAX_BYTES: usize = 64 << 20;
const MAX_TIME: Duration = Duration::from_secs(20);
/// A client that is quiet for this long has stopped uploading.
const MAX_QUIET: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 16 << 10;

/// The reading that goes on once the federator's side of a connection is shut down.
pub struct Linger {
    bytes_left: usize,
    deadline: Instant,
    timer: Pin<Box<Sleep>>,
}

impl Linger {
    pub fn start() -> Self {
        let deadline = Instant::now() + MAX_TIME;
        Self { bytes_left: MAX_BYTES, deadline, timer: Box::pin(sleep(MAX_QUIET)) }
    }

    /// Ready once the client has closed its side, or a bound is reached.
    pub fn poll_discard(
        &mut self,
        mut stream: Pin<&mut impl AsyncRead>,
        context: &mut Context<'_>,
    ) -> Poll<()> {
        let mut chunk = [0; CHUNK_BYTES];
        while self.timer.as_mut().poll(context).is_pending() {
            let mut buffer = ReadBuf::new(&mut chunk);
            let read = match stream.as_mut().poll_read(context, &mut buffer) {
                Poll::Pending => return Poll::Pending,
                Poll::Ready(Ok(())) => buffer.filled().len(),
                Poll::Ready(Err(_)) => 0,
            };
            if read == 0 || read > self.bytes_left {
                break;
            }
            self.bytes_left -= read;
            self.timer.as_mut().reset(self.deadline.min(Instant::now() + MAX_QUIET));
        }
        Poll::Ready(())
    }
}
