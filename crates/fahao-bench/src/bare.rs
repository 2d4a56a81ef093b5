//! Servers that do nothing but answer, each on one thread: the least that a socket allows, and hyper.

use std::convert::Infallible;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};

use http_body_util::Full;
use hyper::Response;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token};

/// The first argument that makes this program one of them.
pub const SERVE: &str = "--serve";

const ID: &str = "100000000000000000";
const LISTENER: Token = Token(usize::MAX);

pub fn serve(kind: &str, port: &str) {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port.parse().expect("a port")));
    match kind {
        "hyper" => hyper(address),
        "http" => answer(address, b'G', &format!("HTTP/1.1 200 OK\r\nContent-Length: 18\r\n\r\n{ID}")),
        _ => answer(address, b'*', &format!(":{ID}\r\n")),
    }
}

/// Makes one read and one write for each socket that is ready. It takes each byte that is `first` for a request.
fn answer(address: SocketAddr, first: u8, reply: &str) {
    let (mut poll, mut events) = (Poll::new().expect("epoll"), Events::with_capacity(1024));
    let mut listener = TcpListener::bind(address).expect("a free port");
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE).expect("epoll");
    let (mut streams, mut input, replies) = (Vec::new(), vec![0; 1 << 16], reply.repeat(64));
    loop {
        poll.poll(&mut events, None).expect("epoll");
        for event in &events {
            while event.token() == LISTENER
                && let Ok((mut stream, _)) = listener.accept()
            {
                stream.set_nodelay(true).expect("a socket");
                poll.registry()
                    .register(&mut stream, Token(streams.len()), Interest::READABLE)
                    .expect("epoll");
                streams.push(stream);
            }
            if let Some(stream) = streams.get_mut(event.token().0)
                && let Ok(length @ 1..) = stream.read(&mut input)
            {
                let count = input[..length].iter().filter(|byte| **byte == first).count();
                _ = stream.write_all(&replies.as_bytes()[..count * reply.len()]);
            }
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn hyper(address: SocketAddr) {
    let listener = tokio::net::TcpListener::bind(address).await.expect("a free port");
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).expect("a socket");
        let reply = async |_| Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(ID))));
        let mut server = http1::Builder::new();
        server.pipeline_flush(true).title_case_headers(true);
        tokio::spawn(server.serve_connection(TokioIo::new(stream), service_fn(reply)));
    }
}
