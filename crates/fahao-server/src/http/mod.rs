//! The HTTP front end: fahao's own API, Leaf's and TinyID's routes, and the console.

mod admin;
mod audit;
mod books;
mod call;
mod console;
mod definitions;
mod fleet;
mod health;
mod ids;
mod keys;
mod leaf;
mod ledgers;
mod metrics;
mod openapi;
mod parts;
mod reply;
mod route;
mod router;
mod routes;
mod source;
mod spring;
mod stores;
mod tinyid;
mod tokens;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::Error;
use fahao_core::delivery::Problem;
use fahao_node::LEAF_SNOWFLAKE;

use self::call::Call;
use self::parts::Sending;
use self::reply::Reply;
use self::wire::{Broken, Parsed, Request};
use crate::app::App;
use crate::net::{Nature, Protocol, Step, copies};
use crate::service::{Anonymous, Need, Recent, Source};

const CLOSE: &str = "Connection: close\r\n";

pub struct Http {
    app: Arc<App>,
    peer: SocketAddr,
    recent: Recent,
    sending: Option<Box<Sending>>,
    has_sent_continue: bool,
    is_closing: bool,
}

impl Protocol for Http {
    const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
    const OPENING: &[u8] = b"HTTP/1.1 ";

    fn nature(input: &[u8]) -> Nature {
        match wire::parse(input) {
            Ok(Parsed::Whole(request, _)) => router::nature(&request),
            Ok(Parsed::Partial { .. }) => Nature::Partial,
            Err(_) => Nature::Ordinary,
        }
    }

    fn is_stranger(&self) -> bool {
        self.app.service.anonymous == Anonymous::None && !self.recent.has_token()
    }

    fn expect_close(&mut self) {
        self.is_closing = true;
    }

    fn new(app: Arc<App>, peer: SocketAddr) -> Self {
        Self {
            app,
            peer,
            recent: Recent::default(),
            sending: None,
            has_sent_continue: false,
            is_closing: false,
        }
    }

    async fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Step {
        if let Some(sending) = &mut self.sending {
            let step = Box::pin(sending.step(output)).await;
            self.sending.take_if(|_| !matches!(step, Step::Unfinished));
            return step;
        }
        let (request, length) = match wire::parse(input) {
            Ok(Parsed::Whole(request, length)) => (request, length),
            Ok(Parsed::Partial { awaits_continue, token }) => {
                if self.is_stranger()
                    && let Err(refusal) = Box::pin(self.check_stranger(token, input.len())).await
                {
                    self.refuse(401, refusal, output);
                    return Step::Close;
                }
                if awaits_continue && !std::mem::replace(&mut self.has_sent_continue, true) {
                    output.extend_from_slice(b"HTTP/1.1 100 Continue\r\n\r\n");
                }
                // A spare line break after a request is not the start of another.
                return wire::blank_line(input).map_or(Step::Partial, Step::Answered);
            }
            Err(Broken(status, why)) => {
                self.refuse(status, fahao_core::error!(BadRequest, "{why}"), output);
                return Step::Close;
            }
        };
        self.has_sent_continue = false;
        let keep_alive = request.keep_alive && !self.is_closing && !self.app.is_draining();
        let connection = match (keep_alive, request.is_http_10) {
            (false, _) => CLOSE,
            (true, true) => "Connection: keep-alive\r\n",
            (true, false) => "",
        };
        let count = if keep_alive { copies(input, length) } else { 1 };
        let answered = self.answer_at_once(&request, count, connection, output);
        if answered.is_none() {
            if self.is_stranger() {
                self.app.service.holder_at_hand(request.token, &mut self.recent);
            }
            let mut reply = Box::pin(answer(Call::new(&self.app, &request, self.peer))).await;
            match reply.rest.take().filter(|_| request.method != "HEAD") {
                None => write(&reply, connection, request.method != "HEAD", output),
                Some(parts) => {
                    let is_chunked = !request.is_http_10;
                    let answered = (keep_alive && is_chunked).then_some(length);
                    return self.begin(&reply, Sending { parts, is_chunked, answered }, output);
                }
            }
        }
        if keep_alive { Step::Answered(answered.unwrap_or(1) * length) } else { Step::Close }
    }

    fn refuse(&mut self, status: u16, error: Error, output: &mut Vec<u8>) {
        self.app.count(error.code());
        match self.sending.take() {
            Some(sending) => sending.break_off(&error, output),
            None => write(&Reply::problem(&Problem { status, ..error.into() }), CLOSE, true, output),
        }
    }
}

impl Http {
    /// Refuses to gather more than a head, of `length` bytes so far, for a request without a token that works.
    async fn check_stranger(&mut self, token: Option<&str>, length: usize) -> fahao_core::Result<()> {
        let service = &self.app.service;
        let caller = service.caller(token, Source::Program).await;
        service.holder_at_hand(token, &mut self.recent);
        service
            .authorize(&caller, if length > wire::MAX_HEAD_BYTES { Need::Entry } else { Need::Nothing }, "")
            .await
    }

    /// Writes the head and the first part of `reply`.
    fn begin(&mut self, reply: &Reply, sending: Sending, output: &mut Vec<u8>) -> Step {
        let framing = if sending.is_chunked { "Transfer-Encoding: chunked\r\n" } else { "" };
        let headers =
            [if sending.answered.is_some() { "" } else { CLOSE }, &format!("{framing}{}", reply.headers)];
        wire::write_head(reply.status, reply.content_type, None, headers, output);
        sending.write(&reply.body, output);
        self.sending = Some(Box::new(sending));
        Step::Unfinished
    }

    /// The hot path: up to `count` copies of a plain request for one ID that is at hand. It allocates nothing,
    /// gives the same replies that [`answer`] would, and returns how many.
    #[inline]
    fn answer_at_once(
        &mut self,
        request: &Request<'_>,
        count: usize,
        connection: &str,
        output: &mut Vec<u8>,
    ) -> Option<usize> {
        let is_bare = request.query.is_empty() && request.body.is_empty();
        if !(is_bare && matches!(request.method, "GET" | "POST") && matches!(request.accept, "" | "*/*")) {
            return None;
        }
        let is_simple =
            |name: &str| !name.is_empty() && !name.bytes().any(|byte| matches!(byte, b'/' | b'%' | b';'));
        let after = |prefix| request.path.strip_prefix(prefix).filter(|name| is_simple(name));
        let (name, content_type, end) = if let Some(name) = after("/v1/ids/") {
            (name, reply::TEXT, "\n")
        } else {
            // Spring takes what follows a dot for the type of the reply.
            let after = |prefix| after(prefix).filter(|name| !name.contains('.'));
            let tag = after(leaf::SEGMENT).filter(|tag| *tag != LEAF_SNOWFLAKE);
            (tag.or_else(|| after(leaf::SNOWFLAKE).map(|_| LEAF_SNOWFLAKE))?, spring::TEXT, "")
        };
        // Where the last head is in the output, and the width of the ID that it announces.
        let (mut head, mut width) = (0..0, 0);
        let write = |id: u64| {
            let mut digits = itoa::Buffer::new();
            let (id, start) = (digits.format(id), output.len());
            if id.len() == width {
                output.extend_from_within(head.clone());
            } else {
                wire::write_head(200, content_type, Some(id.len() + end.len()), [connection, ""], output);
                (head, width) = (start..output.len(), id.len());
            }
            output.extend_from_slice(id.as_bytes());
            output.extend_from_slice(end.as_bytes());
        };
        let answered = self.app.service.try_next(
            name.as_bytes(),
            (request.token, request.source()),
            &mut self.recent,
            count,
            write,
        );
        (answered > 0).then_some(answered)
    }
}

async fn answer(mut call: Call<'_>) -> Reply {
    if !call.request.path.starts_with("/v1/") {
        if let Some(reply) = console::answer(call.request) {
            return reply;
        }
        if let Some(reply) = Box::pin(spring::answer(&mut call)).await {
            return reply;
        }
    }
    router::answer(call).await
}

fn write(reply: &Reply, connection: &str, with_body: bool, output: &mut Vec<u8>) {
    wire::write_head(
        reply.status,
        reply.content_type,
        Some(reply.body.len()),
        [connection, &reply.headers],
        output,
    );
    if with_body {
        output.extend_from_slice(&reply.body);
    }
}
