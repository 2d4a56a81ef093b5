//! Sending replies, to slow readers too.

use std::io;

use futures_util::FutureExt;
use memmap2::MmapMut;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::budget::{Purpose, Share};
use crate::app::App;

/// The most that a buffer keeps between requests.
pub(super) const KEPT_BYTES: usize = 8 * 1024;
const PAGE_BYTES: usize = 4096;

/// Sends and clears `output`. What has to wait for the reader is counted for `purpose`, or else the connection ends.
pub(super) async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    app: &App,
    purpose: Purpose,
    output: &mut Vec<u8>,
) -> io::Result<()> {
    let mut rest = &output[..];
    if let Some(written) = write(stream, &mut rest).now_or_never() {
        output.clear();
        // Freed whole, it serves the next large reply of any connection while it is still in the cache.
        if output.capacity() > KEPT_BYTES {
            *output = Vec::new();
        }
        return written;
    }
    let room = app.service.budget.reserve(purpose, rest.len().next_multiple_of(PAGE_BYTES), Share::Small);
    let _room = room.inspect_err(|error| app.count(error.code())).map_err(io::Error::other)?;
    // A mapping of its own goes back to the system afterwards. The allocator would keep the memory.
    let mut unsent = MmapMut::map_anon(rest.len())?;
    unsent.copy_from_slice(rest);
    *output = Vec::new();
    Box::pin(timeout(app.request_timeout, write(stream, &mut &unsent[..]))).await?
}

/// Leaves in `rest` what has not been written when it is given up.
async fn write(stream: &mut (impl AsyncWrite + Unpin), rest: &mut &[u8]) -> io::Result<()> {
    stream.write_all_buf(rest).await?;
    stream.flush().await
}
