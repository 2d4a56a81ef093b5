//! HTTP/1.1 on the wire (RFC 9112): framing a request around `httparse`, and writing a reply's head.
//!
//! Replies here are a few bytes long, so in a pipeline a general server's work per request would be half of the cost.

use std::borrow::Cow;
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::net::Ipv6Addr;
use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::limits::MAX_REQUEST_BYTES;
use httparse::Status;

/// Bytes in a request's line and headers together, and how many headers there may be.
pub const MAX_HEAD_BYTES: usize = 16 * 1024;
const MAX_HEADERS: usize = 100;

/// A whole request.
#[derive(Debug, Default)]
pub struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub accept: &'a str,
    pub content_type: &'a str,
    pub host: &'a str,
    /// What a browser says of the page that sent it: how its site stands to this one, and its origin or address.
    pub fetch_site: &'a str,
    pub page: &'a str,
    /// The bearer token.
    pub token: Option<&'a str>,
    pub body: Cow<'a, [u8]>,
    pub keep_alive: bool,
    pub is_http_10: bool,
}

/// What the front of the input holds.
#[derive(Debug)]
pub enum Parsed<'a> {
    /// A request, and its length.
    Whole(Request<'a>, usize),
    /// The start of one: whether its sender awaits `100 Continue`, and its token once its head is whole.
    Partial { awaits_continue: bool, token: Option<&'a str> },
}

/// Something after which the stream cannot be followed: a status, and why.
#[derive(Debug)]
pub struct Broken(pub u16, pub &'static str);

const BODY_TOO_LARGE: Broken = Broken(413, "a request body has at most 64 KiB");
const HEAD_TOO_LARGE: Broken =
    Broken(431, "a request has at most 100 headers, in 16 KiB with its first line");

/// Reads the first request in `input`.
pub fn parse(input: &[u8]) -> Result<Parsed<'_>, Broken> {
    let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut []);
    let length = match head.parse_with_uninit_headers(&input[..input.len().min(MAX_HEAD_BYTES)], &mut headers)
    {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) if input.len() < MAX_HEAD_BYTES => {
            return Ok(Parsed::Partial { awaits_continue: false, token: None });
        }
        Ok(Status::Partial)
            if head.path.map_or(head.method.is_some(), |target| target.len() > MAX_HEAD_BYTES / 2) =>
        {
            return Err(Broken(
                414,
                "the target is too long: a request's first line and headers have at most 16 KiB",
            ));
        }
        Ok(Status::Partial) | Err(httparse::Error::TooManyHeaders) => return Err(HEAD_TOO_LARGE),
        Err(_) => {
            return Err(Broken(
                400,
                "this is not HTTP/1.1; check the port, the scheme and the escaping of the URL",
            ));
        }
    };
    let is_http_10 = head.version == Some(0);
    let mut request = Request { method: head.method.unwrap_or_default(), is_http_10, ..Request::default() };
    (request.path, request.query) = split_target(head.path.unwrap_or_default());

    let (mut hosts, mut content_length, mut chunked, mut awaits_continue) = (0, None, None, false);
    let (mut close, mut keep, mut is_coded) = (false, !is_http_10, false);
    for header in head.headers.iter() {
        let is = |name: &str| header.name.eq_ignore_ascii_case(name);
        let value = || str::from_utf8(header.value).unwrap_or_default();
        if is("host") {
            hosts += 1;
            request.host = value();
            if !is_host(header.value) {
                return Err(Broken(400, "Host must be a name or an address, with or without a port"));
            }
        } else if is("accept") {
            request.accept = value();
        } else if is("content-type") {
            request.content_type = value();
        } else if is("sec-fetch-site") {
            request.fetch_site = value();
        } else if is("origin") || (is("referer") && request.page.is_empty()) {
            request.page = value();
        } else if is("authorization") {
            let bearer = value().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            request.token = bearer.map(|(_, token)| token.trim());
        } else if is("connection") {
            let has =
                |option: &str| value().split(',').any(|given| given.trim().eq_ignore_ascii_case(option));
            (close, keep) = (close || has("close"), keep || has("keep-alive"));
        } else if is("expect") {
            awaits_continue = !is_http_10 && value().eq_ignore_ascii_case("100-continue");
        } else if is("content-length") {
            let digits = Some(value()).filter(|value| value.bytes().all(|byte| byte.is_ascii_digit()));
            match digits.and_then(|digits| digits.parse::<u64>().ok()) {
                Some(given) if *content_length.get_or_insert(given) == given => {}
                _ => return Err(Broken(400, "Content-Length must be one number")),
            }
        } else if is("transfer-encoding") {
            let last = value().rsplit(',').next().unwrap_or_default();
            is_coded |= chunked.is_some() || last.len() < value().len();
            chunked = Some(last.trim().eq_ignore_ascii_case("chunked"));
        }
    }
    request.keep_alive = keep && !close;

    let rest = &input[length..];
    let body = match content_length {
        _ if hosts > 1 || (hosts == 0 && !is_http_10) => {
            return Err(Broken(400, "a request has exactly one Host header"));
        }
        _ if chunked == Some(false) => return Err(Broken(400, "a Transfer-Encoding must end in chunked")),
        _ if is_coded => return Err(Broken(501, "the only Transfer-Encoding understood is chunked")),
        _ if chunked.is_some() && (content_length.is_some() || is_http_10) => {
            return Err(Broken(400, "Transfer-Encoding goes with neither Content-Length nor HTTP/1.0"));
        }
        _ if chunked.is_some() => dechunk(rest)?.map(|(body, length)| (Cow::Owned(body), length)),
        Some(given) if given > MAX_REQUEST_BYTES as u64 => return Err(BODY_TOO_LARGE),
        given => rest.get(..given.unwrap_or(0) as usize).map(|body| (Cow::Borrowed(body), body.len())),
    };
    Ok(match body {
        Some((body, body_length)) => Parsed::Whole(Request { body, ..request }, length + body_length),
        None => Parsed::Partial { awaits_continue, token: request.token },
    })
}

/// The length of the empty line at the front of `input`, if there is one.
pub fn blank_line(input: &[u8]) -> Option<usize> {
    [&b"\r\n"[..], b"\n"].into_iter().find(|line| input.starts_with(line)).map(<[u8]>::len)
}

/// Whether `value` is a host of RFC 3986, and perhaps a port.
fn is_host(value: &[u8]) -> bool {
    let mut rest = value;
    if let Some(literal) = value.strip_prefix(b"[") {
        let Some((address, after)) = str::from_utf8(literal).ok().and_then(|text| text.split_once(']'))
        else {
            return false;
        };
        let without_zone = address.split('%').next().unwrap_or(address);
        return without_zone.parse::<Ipv6Addr>().is_ok() && is_port(after.as_bytes());
    }
    loop {
        rest = match rest {
            [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'.' | b'_' | b'~', rest @ ..]
            | [b'!' | b'$' | b'&'..=b',' | b';' | b'=', rest @ ..] => rest,
            [b'%', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => rest,
            _ => return is_port(rest),
        };
    }
}

fn is_port(rest: &[u8]) -> bool {
    rest.split_first().is_none_or(|(colon, digits)| *colon == b':' && digits.iter().all(u8::is_ascii_digit))
}

/// The path and query of a target, which a proxy may have sent as a whole URL.
fn split_target(target: &str) -> (&str, &str) {
    let (path, query) = target
        .bytes()
        .position(|byte| byte == b'?')
        .map_or((target, ""), |at| (&target[..at], &target[at + 1..]));
    if path.starts_with('/') {
        return (path, query);
    }
    (path.split_once("://").map_or(path, |(_, rest)| rest.find('/').map_or("/", |at| &rest[at..])), query)
}

/// A chunked body and its length on the wire, once all of it has arrived.
fn dechunk(input: &[u8]) -> Result<Option<(Vec<u8>, usize)>, Broken> {
    const MALFORMED: Broken = Broken(400, "the chunks of the body are malformed");
    let partial = || if input.len() > MAX_REQUEST_BYTES * 2 { Err(BODY_TOO_LARGE) } else { Ok(None) };
    let (mut body, mut rest) = (Vec::new(), input);
    loop {
        if rest.first().is_some_and(|first| !first.is_ascii_hexdigit()) {
            return Err(MALFORMED);
        }
        let Status::Complete((line, size)) = httparse::parse_chunk_size(rest).map_err(|_| MALFORMED)? else {
            return partial();
        };
        if has_bare_line_feed(&rest[..line]) {
            return Err(MALFORMED);
        }
        rest = &rest[line..];
        if size == 0 {
            return match httparse::parse_headers(rest, &mut [httparse::EMPTY_HEADER; MAX_HEADERS])
                .map_err(|_| MALFORMED)?
            {
                // A proxy that does not end a line there would see another end of the body.
                Status::Complete((trailers, _)) if has_bare_line_feed(&rest[..trailers]) => Err(MALFORMED),
                Status::Complete((trailers, _)) => Ok(Some((body, input.len() - rest.len() + trailers))),
                Status::Partial => partial(),
            };
        }
        if size > (MAX_REQUEST_BYTES - body.len()) as u64 {
            return Err(BODY_TOO_LARGE);
        }
        let Some((chunk, after)) = rest.split_at_checked(size as usize + 2) else { return partial() };
        body.extend_from_slice(chunk.strip_suffix(b"\r\n").ok_or(MALFORMED)?);
        rest = after;
    }
}

fn has_bare_line_feed(lines: &[u8]) -> bool {
    lines.split_inclusive(|byte| *byte == b'\n').any(|line| !line.ends_with(b"\r\n"))
}

pub fn reason(status: u16) -> &'static str {
    match status {
        200 => "OK",
        201 => "Created",
        400 => "Bad Request",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "Not Found",
        405 => "Method Not Allowed",
        406 => "Not Acceptable",
        408 => "Request Timeout",
        409 => "Conflict",
        413 => "Content Too Large",
        414 => "URI Too Long",
        431 => "Request Header Fields Too Large",
        501 => "Not Implemented",
        503 => "Service Unavailable",
        _ => "Internal Server Error",
    }
}

/// Writes the head of a reply, which has no `length` if it comes in parts. `headers` are whole lines.
#[inline]
pub fn write_head(
    status: u16,
    content_type: &str,
    length: Option<usize>,
    headers: [&str; 2],
    output: &mut Vec<u8>,
) {
    thread_local!(static DATE: RefCell<(u64, String)> = const { RefCell::new((u64::MAX, String::new())) });
    let mut put = |text: &str| output.extend_from_slice(text.as_bytes());
    match status {
        200 => put("HTTP/1.1 200 OK"),
        _ => put(&format!("HTTP/1.1 {status} {}", reason(status))),
    }
    DATE.with_borrow_mut(|(second, line)| {
        let now = SystemTime::now().max(UNIX_EPOCH);
        let current = now.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
        if std::mem::replace(second, current) != current {
            *line = format!("\r\nDate: {}", httpdate::fmt_http_date(now));
        }
        put(line);
    });
    put("\r\nCache-Control: no-store\r\nContent-Type: ");
    put(content_type);
    if let Some(length) = length {
        put("\r\nContent-Length: ");
        put(itoa::Buffer::new().format(length));
    }
    put("\r\n");
    put(headers[0]);
    put(headers[1]);
    put("\r\n");
}
