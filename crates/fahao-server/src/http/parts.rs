//! Sending a reply that comes in parts.

use fahao_core::Error;
use futures_util::StreamExt;

use super::reply::Parts;
use crate::net::Step;

/// The rest of a reply.
pub struct Sending {
    pub parts: Parts,
    /// HTTP/1.0 has no chunks, and ends the reply by closing the connection.
    pub is_chunked: bool,
    /// The length of the request, unless the connection is closed afterwards.
    pub answered: Option<usize>,
}

impl Sending {
    /// Writes the next part, or the end.
    pub async fn step(&mut self, output: &mut Vec<u8>) -> Step {
        match self.parts.next().await {
            Some(Ok(part)) if part.is_empty() => Step::Unfinished,
            Some(Ok(part)) => {
                self.write(&part, output);
                Step::Unfinished
            }
            Some(Err(error)) => {
                self.break_off(&error, output);
                Step::Close
            }
            None => {
                self.write(b"", output);
                self.answered.map_or(Step::Close, Step::Answered)
            }
        }
    }

    pub fn write(&self, part: &[u8], output: &mut Vec<u8>) {
        let (size, end) =
            if self.is_chunked { (format!("{:x}\r\n", part.len()), "\r\n") } else { Default::default() };
        [size.as_bytes(), part, end.as_bytes()].iter().for_each(|bytes| output.extend_from_slice(bytes));
    }

    /// The last chunk stays out, so that the caller sees a failure. The line is for whoever opens the file all the same.
    pub fn break_off(&self, error: &Error, output: &mut Vec<u8>) {
        self.write(format!("THIS FILE IS NOT WHOLE: {}\r\n", error.code()).as_bytes(), output);
    }
}
