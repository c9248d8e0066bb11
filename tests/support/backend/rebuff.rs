//! An HTTP/2 server that turns requests away, written frame by frame.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const PREFACE_BYTES: usize = 24;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rebuff {
    /// Resets the stream with this code.
    Reset(u32),
    /// Sends a GOAWAY whose last stream is below the request's, and closes.
    GoAwayBefore,
    /// The same, but the request's stream is the last one.
    GoAwayAfter,
    /// Answers the first request with an empty 200, and then does the same.
    ServeOne,
}

impl Rebuff {
    pub async fn serve(self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        stream.read_exact(&mut [0; PREFACE_BYTES]).await?;
        stream.write_all(&frame(SETTINGS, 0, &[])).await?;
        loop {
            let length_and_kind = stream.read_u32().await?;
            let (_flags, id) = (stream.read_u8().await?, stream.read_u32().await?);
            stream.read_exact(&mut vec![0; length_and_kind as usize >> 8]).await?;
            if length_and_kind as u8 != HEADERS {
                continue;
            }
            let answer = match self {
                Self::Reset(code) => frame(RST_STREAM, id, &[code]),
                Self::GoAwayBefore => frame(GOAWAY, 0, &[0, 0]),
                Self::GoAwayAfter => frame(GOAWAY, 0, &[id, 0]),
                Self::ServeOne => {
                    // The flags end the headers and the stream, and 0x88 is `:status: 200`.
                    let ok = [&[0, 0, 1, HEADERS, 5], &id.to_be_bytes()[..], &[0x88]].concat();
                    [ok, frame(GOAWAY, 0, &[id, 0])].concat()
                }
            };
            stream.write_all(&answer).await?;
            if !matches!(self, Self::Reset(_)) {
                stream.shutdown().await?;
                return tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop);
            }
        }
    }
}

fn frame(kind: u8, id: u32, words: &[u32]) -> Vec<u8> {
    let head = [0, 0, words.len() as u8 * 4, kind, 0].into_iter().chain(id.to_be_bytes());
    head.chain(words.iter().flat_map(|word| word.to_be_bytes())).collect()
}
