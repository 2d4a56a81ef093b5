use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use fahao::{ClientConfig, Code, Fahao, Sequence, block_on};
use fahao_testkit::{ADMIN_TOKEN, Node, Proxy, Server, wait_until};

use crate::common::*;

fn connect(urls: &str) -> Fahao {
    let mut config = ClientConfig::new(urls);
    (config.token, config.timeout) = (Some(ADMIN_TOKEN.into()), Duration::from_secs(30));
    block_on(Fahao::connect_with(config)).unwrap()
}

#[test]
fn a_client_outlives_its_servers_and_recovers() {
    let store = Server::sqlite();
    let nodes = [(); 3].map(|()| launch().store(&store.url()).start());
    let urls = nodes.each_ref().map(Node::url).join(",");
    for name in ["default", "snowflake"] {
        let sequences = [(); 3].map(|()| block_on(connect(&urls).sequence(name)).unwrap());
        let kill_each = || nodes.iter().for_each(Node::start);
        let mut ids =
            under_load(&sequences, |sequence| block_on(sequence.next_batch(300)).unwrap(), kill_each);

        nodes.iter().for_each(Node::kill);
        let sequence = &sequences[0];
        let error = std::iter::repeat_with(|| sequence.next_blocking())
            .find_map(|id| id.map(|id| ids.push(id)).err());
        assert_eq!(error.map(|error| error.code()), Some(Code::Unavailable));
        nodes.iter().for_each(Node::start);
        ids.push(wait_until("the client recovers", || sequence.next_blocking()));
        ids.extend(nodes[0].ids(name, 1000));
        assert_distinct(ids);
    }
}

#[test]
fn held_ids_need_no_server() {
    let node = launch().start();
    let mut local = block_on(connect(&node.url()).sequence("default")).unwrap().local();
    node.kill();
    assert!((1..=1000).all(|expected| local.next_blocking() == Ok(expected)));
}

/// The same program gives the same IDs on an embedded store and on a server.
#[test]
fn embedded_and_remote_handles_behave_alike() {
    let (node, store) = (launch().start(), Server::sqlite());
    for fahao in [connect(&node.url()), block_on(Fahao::open(&store.url())).unwrap()] {
        let create =
            |name, definition: &str| block_on(fahao.create(name, &definition.parse().unwrap())).unwrap();
        let drain = |sequence: Sequence| {
            std::iter::repeat_with(|| block_on(sequence.next_text()))
                .map_while(Result::ok)
                .collect::<Vec<_>>()
        };
        assert_eq!(drain(create("few", r#"{"max":3}"#)), ["1", "2", "3"]);
        let text = create("text", r#"{"format":"T{id:1}"}"#);
        assert_eq!(text.next_blocking().unwrap_err().code(), Code::BadRequest);
        assert_eq!(drain(text).concat(), "T1T2T3T4T5T6T7T8T9");
        let scrambled = create("scrambled", r#"{"scramble":{"bits":40},"access":"token"}"#);
        assert_eq!(
            block_on(scrambled.decode(&scrambled.next_blocking().unwrap().to_string())).unwrap().counter,
            Some(1)
        );
        assert_eq!(create("sharded", r#"{"shard_bits":4}"#).with_shard(3).next_blocking(), Ok(0x13));
        assert!(block_on(create("u", r#"{"kind":"uuid"}"#).next_uuid_batch(50)).unwrap().is_sorted());
        assert_eq!(block_on(fahao.sequence("absent")).unwrap_err().code(), Code::UnknownSequence);

        let (one, again) = (create("shared", "{}"), block_on(fahao.sequence("shared")).unwrap());
        assert_eq!(
            [one.next_blocking(), again.next_blocking(), one.clone().next_blocking()],
            [Ok(1), Ok(2), Ok(3)]
        );
        block_on(fahao.close());
        assert_eq!(one.next_blocking().unwrap_err().code(), Code::Unavailable);
    }
}

#[test]
fn a_library_opened_for_each_request_repeats_nothing_and_parks_no_worker() {
    let store = Server::sqlite();
    let once = |_| {
        let fahao = block_on(Fahao::open(&store.url())).unwrap();
        ["default", "snowflake"].map(|name| block_on(fahao.sequence(name)).unwrap().next_blocking().unwrap())
    };
    assert_distinct((0..20).flat_map(once).collect());
    assert!(store.sql("SELECT 1 FROM fahao_records WHERE space = 'slots'").len() < 5);
}

#[test]
fn strict_ids_are_never_cached() {
    let node = launch().start();
    let strict =
        block_on(connect(&node.url()).create("strict", &r#"{"kind":"strict"}"#.parse().unwrap())).unwrap();
    assert_eq!(
        [strict.next_blocking().unwrap(), node.id("strict"), strict.next_blocking().unwrap()],
        [1, 2, 3]
    );
}

#[test]
fn sharded_ids_are_issued_with_no_server() {
    let node = launch().start();
    let (fahao, definitions) = (
        connect(&node.url()),
        [
            ("counted", r#"{"shard_bits":4}"#),
            ("timed", r#"{"kind":"snowflake","layout":"js53","shard_bits":4}"#),
            ("hidden", r#"{"shard_bits":4,"scramble":{"bits":40}}"#),
        ],
    );
    let sequences = definitions.map(|(name, definition)| {
        let sequence = block_on(fahao.create(name, &definition.parse().unwrap())).unwrap();
        let id = sequence.with_shard(9).next_blocking().unwrap();
        assert_eq!(block_on(sequence.decode(&id.to_string())).unwrap().shard, Some(9));
        for wrong in [sequence.clone(), sequence.with_shard(16)] {
            assert_eq!(wrong.next_blocking().unwrap_err().code(), Code::BadRequest);
        }
        sequence
    });
    assert_eq!(
        node.send("POST", "/v1/leases/counted?count=2&shard=5", "").json()["ranges"][0]["last"],
        "16037"
    );
    node.kill();
    for sequence in sequences {
        let ids = [0, 15, 3].map(|shard| sequence.with_shard(shard).next_blocking().unwrap());
        assert_eq!(ids.map(|id| id % 16), [0, 15, 3]);
        assert_distinct(ids.map(|id| id / 16).into());
    }
}

#[test]
fn while_the_store_is_down_a_new_client_gets_what_the_server_holds_and_then_the_cause() {
    for outage in [Proxy::cut, Proxy::hang] {
        let store = Server::redis();
        let proxy = Proxy::to(store.port());
        let node = launch().store(&proxy.url(&store.url())).start();
        node.create("strict", r#"{"kind":"strict"}"#);
        node.create("few", r#"{"step":40,"max_step":40}"#);
        assert_eq!([node.id("strict"), node.id("few")], [1, 1]);
        outage(&proxy);

        let fahao = block_on(Fahao::connect(&node.url())).unwrap();
        let few = wait_until("the first IDs", || block_on(fahao.sequence("few")));
        for expected in 2..=40 {
            assert_eq!(wait_until("an ID", || few.next_blocking()), expected);
        }
        for sequence in [few, wait_until("the terms", || block_on(fahao.sequence("strict")))] {
            wait_until("the store is named", || match sequence.next_blocking().unwrap_err() {
                error if error.code() == Code::StoreUnavailable => Ok(()),
                error => Err(error),
            });
        }
    }
}

#[test]
fn a_server_answers_within_the_time_that_its_caller_has() {
    let store = Server::redis();
    let proxy = Proxy::to(store.port());
    let node = launch().store(&proxy.url(&store.url())).args(&["--store-timeout", "60s"]).start();
    assert_eq!(node.id("default"), 1);
    proxy.hang();
    for target in ["/v1/leases/default?count=5", "/v1/ids/default?count=5000"] {
        assert_has(&node.send("POST", &format!("{target}&wait_ms=20"), "").body, "within 20 ms");
        assert_eq!(node.send("POST", &format!("{target}&wait_ms=5001"), "").code(), "bad_request");
    }
    let share = node.send("POST", "/v1/leases/default?or_held=true", "").json();
    assert_eq!([&share["ranges"][0]["first"], &share["ranges"][0]["last"]], ["2", "126"]);
}

/// A server that sends these bodies in turn, and then closes its port.
fn scripted(bodies: Vec<String>) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (body, stream) in bodies.into_iter().zip(listener.incoming().flatten()) {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let length = body.len() + usize::from(body.ends_with(' '));
            write!(&stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
                .unwrap();
        }
    });
    url
}

#[test]
fn no_id_comes_from_a_bad_reply() {
    let lease = |ranges: &[(i64, i64, u8)]| {
        let ranges = ranges.iter().map(|(first, last, stride)| serde_json::json!({"first": first.to_string(), "last": last, "stride": stride}));
        serde_json::json!({"ranges": ranges.collect::<Vec<_>>()}).to_string()
    };
    let (truncated, good) = (lease(&[(2001, 3000, 1)]) + " ", lease(&[(1, 1000, 1)]));
    let bad = [
        &[(901, 1900, 1)][..],
        &[(2001, 3001, 1)],
        &[(3000, 2001, 1)],
        &[(2001, 3000, 0)],
        &[(-999, 0, 1)],
        &[(2001, 2500, 1), (2500, 2999, 1)],
        &[],
    ];
    for bad in bad.map(lease).into_iter().chain([truncated, good[..20].into(), "<html>".into()]) {
        let mut config =
            ClientConfig::new(&scripted(vec![good.clone(), bad.clone(), lease(&[(7001, 8000, 1)])]));
        (config.runway, config.timeout) = (Duration::ZERO, Duration::from_secs(30));
        let sequence = block_on(block_on(Fahao::connect_with(config)).unwrap().sequence("x")).unwrap();
        assert!((1..=1000).chain([7001]).all(|expected| sequence.next_blocking() == Ok(expected)), "{bad}");
    }
}

#[test]
fn nothing_that_was_held_is_issued_after_a_drop_not_even_from_a_threads_block() {
    let node = launch().start();
    let fahao = connect(&node.url());
    let mut local = block_on(fahao.sequence("default")).unwrap().local();
    assert_eq!([(); 3].map(|()| local.next_blocking().unwrap()), [1, 2, 3]);
    fahao.drop_held().unwrap();
    assert_eq!([(); 2].map(|()| local.next_blocking().unwrap()), [1001, 1002]);

    let store = Server::sqlite();
    let embedded = block_on(Fahao::open(&store.url())).unwrap();
    assert_has(embedded.drop_held().unwrap_err().message(), "close it before the snapshot");
}

#[test]
fn a_request_for_numbers_refuses_only_what_is_not_digits_and_uses_up_nothing() {
    let node = launch().start();
    node.create("tickets", r#"{"kind":"strict","keyed":true,"format":"{key}{id:2}"}"#);
    assert_eq!(node.get("/v1/ids/tickets?key=a&numeric=true").code(), "bad_request");
    assert_eq!(node.get("/v1/ids/tickets?key=a").ok().body, "a01\n");
    assert_eq!(node.get("/v1/ids/tickets?key=7&numeric=true").ok().body, "701\n");
    assert_eq!(node.get("/v1/ids/uuid?numeric=true").code(), "bad_request");
}
