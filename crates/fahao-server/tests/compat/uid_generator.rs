//! UidGenerator's layouts, and worker numbers from its table.

use fahao_testkit::tables::WORKER_NODE;
use fahao_testkit::{Node, wait_until};
use jiff::Timestamp;
use serde_json::json;

use crate::support::{Database, assert_contains, assert_distinct, launch, patient, refusal};

const DEFAULT_EPOCH: &str = "2016-05-19T16:00:00Z";

fn definition(epoch: &str, [time, worker, sequence]: [u8; 3], workers: &str) -> String {
    let layout = json!({"tick": "1s", "epoch": epoch, "time_bits": time, "worker_bits": worker, "sequence_bits": sequence});
    json!({"kind": "snowflake", "cached": true, "workers": workers, "layout": layout}).to_string()
}

/// A year ago, so that 28 bits of seconds last whenever the test runs.
fn recent_epoch() -> String {
    Timestamp::from_second(Timestamp::now().as_second() - 365 * 86_400).unwrap().to_string()
}

/// The worker number that a starting UidGenerator gets.
fn start_uid_generator(database: &Database) -> u64 {
    let insert = "INSERT INTO WORKER_NODE (HOST_NAME, PORT, TYPE, LAUNCH_DATE, MODIFIED, CREATED) \
                  VALUES ('10.0.0.5', '1700000000000-4242', 2, CURDATE(), NOW(), NOW()); SELECT LAST_INSERT_ID()";
    database.numbers(insert)[0].unsigned_abs()
}

/// IDs with 22 worker bits and 13 sequence bits, and their one worker number.
fn draw(node: &Node, ids: &mut Vec<u64>) -> u64 {
    let drawn = wait_until("IDs are issued", || node.try_ids("uid", 20_000));
    let worker = |id: &u64| id >> 13 & ((1 << 22) - 1);
    assert!(drawn.iter().all(|id| worker(id) == worker(&drawn[0])));
    ids.extend(&drawn);
    worker(&drawn[0])
}

#[test]
fn ids_decode_to_the_fields_that_parse_uid_gives() {
    // A layout, then its ID of worker 4242 and sequence 63 with that ID's time, then the time of its last ID.
    let cases = [
        (DEFAULT_EPOCH, [28, 22, 13], "4241942969828130879", "2020-04-17T13:33:09", "2024-11-20T13:24:15"),
        (
            "2016-09-20T00:00:00Z",
            [29, 21, 13],
            "2120971484931440703",
            "2020-08-18T21:33:09",
            "2033-09-24T18:48:31",
        ),
        (
            "2016-09-20T00:00:00+08:00",
            [29, 21, 13],
            "2120971484931440703",
            "2020-08-18T13:33:09",
            "2033-09-24T10:48:31",
        ),
        (
            "2016-09-20T00:00:00Z",
            [31, 23, 9],
            "530242871226344511",
            "2020-08-18T21:33:09",
            "2084-10-08T03:14:07",
        ),
        (
            "2024-01-01T00:00:00Z",
            [30, 27, 6],
            "1060485742448616639",
            "2027-11-29T21:33:09",
            "2058-01-09T13:37:03",
        ),
    ];
    // At a time when all of these layouts were current.
    let node = launch().fake_clock().prepare();
    node.set_clock(
        "2024-06-01T00:00:00Z".parse::<Timestamp>().unwrap().as_second() - Timestamp::now().as_second(),
    );
    node.start();
    for (name, (epoch, bits, id, time, end)) in cases.into_iter().enumerate() {
        node.create(&format!("uid{name}"), &definition(epoch, bits, "auto"));
        let decode = |id: &str| {
            let fields = node.get(&format!("/v1/decode/uid{name}/{id}")).ok().json();
            json!([fields["time"], fields["worker"], fields["sequence"]])
        };
        assert_eq!(decode(id), json!([format!("{time}.000Z"), 4242, 63]));
        let last = json!([format!("{end}.000Z"), (1 << bits[1]) - 1, (1 << bits[2]) - 1]);
        assert_eq!(decode("9223372036854775807"), last);
    }
    let zoneless =
        node.admin().send("PUT", "/v1/sequences/x", &definition("2016-09-20", [29, 21, 13], "auto"));
    assert_eq!(
        zoneless.code(),
        "bad_request",
        "UidGenerator reads a date in its JVM's zone, which is unknown"
    );
}

#[test]
fn workers_continue_the_table_and_pass_to_no_other_node() {
    let database = Database::new(&[WORKER_NODE]);
    let columns = database.sql("SHOW COLUMNS FROM WORKER_NODE");
    let launch = patient().store(&database.url);
    let mut ids = Vec::new();
    assert_eq!(start_uid_generator(&database), 1);

    let first = launch.clone().args(&["--release-on-stop"]).start();
    assert_eq!(first.admin().get("/v1/sequences").json()["sequences"], json!([]));
    first.create("uid", &definition(&recent_epoch(), [28, 22, 13], "worker_node"));
    assert_eq!(draw(&first, &mut ids), 2);
    first.stop();
    assert_eq!(start_uid_generator(&database), 3);

    let second = launch.start();
    assert_eq!(draw(&second, &mut ids), 4, "2 has been released, and still is not taken");
    second.start();
    assert_eq!(draw(&second, &mut ids), 4, "a node resumes above its own mark");
    assert_distinct(&ids);
    assert_eq!(start_uid_generator(&database), 5, "the way back");
    assert_eq!(database.sql("SHOW COLUMNS FROM WORKER_NODE"), columns);

    database.sql("TRUNCATE WORKER_NODE");
    assert_eq!(launch.start().try_ids("uid", 1), Err("no_worker".into()), "1 was UidGenerator's");
}

#[test]
fn the_expired_default_layout_is_refused_and_a_new_epoch_is_the_way_out() {
    let database = Database::new(&[&format!("{WORKER_NODE} AUTO_INCREMENT = 4242")]);
    let old_worker = start_uid_generator(&database);
    let node = database.node();
    let expired = definition(DEFAULT_EPOCH, [28, 22, 13], "worker_node");
    let why = refusal(&node, &["sequence", "create", "uid", "--definition", &expired]);
    assert_contains(&why, "ran out at 2024-11-20T13:24:15");

    node.run(&[
        "sequence",
        "create",
        "uid",
        "--definition",
        &definition(&recent_epoch(), [28, 22, 13], "worker_node"),
    ]);
    let mut ids = Vec::new();
    // The old layout has used every value of the time field, so only the worker field keeps IDs apart.
    assert!(draw(&node, &mut ids) > old_worker);
    assert!(ids.iter().all(|id| *id < 4241942969828130879), "order starts over: that ID is from 2020");

    node.create("narrow", &definition(&recent_epoch(), [38, 12, 13], "worker_node"));
    assert_eq!(node.try_ids("narrow", 1), Err("no_worker".into()), "4244 needs 13 bits");
}
