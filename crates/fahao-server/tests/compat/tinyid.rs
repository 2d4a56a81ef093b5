//! TinyID's routes, tables and tokens.

use fahao_testkit::tables::{LEAF_ALLOC, TINY_ID_INFO, TINY_ID_TOKEN};
use fahao_testkit::{Http, Launch, Proxy, wait_until};

use crate::support::{
    Database, assert_contains, assert_distinct, exchange, in_parallel, is, launch, patient, refusal,
};

const TOKEN_ERROR: &str = r#"{"data":null,"code":5,"message":"token is error"}"#;

/// Rows of `biz_type, max_id, step, delta, remainder`, all open to the token `tok`.
pub fn database(rows: &str) -> Database {
    Database::new(&[
        TINY_ID_INFO,
        TINY_ID_TOKEN,
        &format!("INSERT INTO tiny_id_info (biz_type, max_id, step, delta, remainder) VALUES {rows}"),
        "INSERT INTO tiny_id_token (token, biz_type) SELECT 'tok', biz_type FROM tiny_id_info",
    ])
}

fn call(http: &Http, route: &str, biz_type: &str) -> String {
    http.get(&format!("/tinyid/id/{route}?token=tok&bizType={biz_type}")).ok().body
}

fn numbers(body: &str) -> Vec<u64> {
    body.split(',').map(|field| field.parse().unwrap_or_else(|_| panic!("no numbers in {body:?}"))).collect()
}

/// The IDs that TinyID's client issues from a segment.
fn ids_of(segment: &[u64]) -> Vec<u64> {
    let &[current, _, max, delta, remainder] = segment else { panic!("{segment:?} is no segment") };
    (current + 1..=max).filter(|id| id % delta == remainder).collect()
}

/// A lease by TinyID's own compare-and-set, which yields nothing if it loses the race.
fn tinyid_lease(database: &Database) -> Vec<u64> {
    let row = database.sql("SELECT id, max_id, step, delta, remainder, version FROM tiny_id_info").concat();
    let &[id, old, step, delta, remainder, version] = &numbers(&row.join(","))[..] else { panic!("{row:?}") };
    let changed = database.numbers(&format!(
        "UPDATE tiny_id_info SET max_id = {old} + {step}, update_time = NOW(), version = version + 1 \
         WHERE id = {id} AND max_id = {old} AND version = {version} AND biz_type = 'order'; SELECT ROW_COUNT()"
    ));
    if changed == [1] { ids_of(&[old, 0, old + step, delta, remainder]) } else { Vec::new() }
}

fn on_both(launch: Launch, main: &str, second: &str) -> Launch {
    launch.toml(&format!(
        "store = '{main}'\ntinyid_stores = ['main', 'second']\nstores.second.url = '{second}'"
    ))
}

#[test]
fn the_four_routes_answer_as_tinyids_do() {
    let database = database("('ids', 1, 100000, 1, 0), ('segments', 1, 100000, 1, 0)");
    database.sql("INSERT INTO tiny_id_token (token, biz_type) VALUES ('tok', 'rowless')");
    let node = database.node();
    let success = |data: &str| format!(r#"{{"data":{data},"code":200,"message":""}}"#);

    assert_eq!(call(&node, "nextId", "ids&batchSize=2"), success("[2,3]"));
    assert_eq!(call(&node, "nextId.json", "ids&batchSize="), success("[4]"));
    assert_eq!(call(&node, "nextIdSimple", "ids"), "5");
    assert_eq!(call(&node, "nextIdSimple/", "ids&batchSize=0x2"), "6,7");
    let form = node.with_header("content-type", "application/x-www-form-urlencoded");
    assert_eq!(form.send("POST", "/tinyid/id/nextIdSimple", "token=tok&bizType=ids").body, "8");
    for size in ["ids&batchSize=0", "ids&batchSize=-1"] {
        assert_eq!(
            [call(&node, "nextId", size), call(&node, "nextIdSimple", size)],
            [success("[]"), "".into()]
        );
    }
    assert_eq!(numbers(&call(&node, "nextIdSimple", "ids&batchSize=100001")), Vec::from_iter(9..100_009));
    for size in ["x", "2147483648"] {
        assert_eq!(node.get(&format!("/tinyid/id/nextId?batchSize={size}")).status, 400);
    }
    assert_eq!(node.with_header("accept", "text/plain").get("/tinyid/id/nextId").status, 406);
    assert_eq!(node.get("/tinyid/id/other").status, 404);

    let segment = r#"{"maxId":100001,"loadingId":20001,"currentId":1,"delta":1,"remainder":0}"#;
    assert_eq!(call(&node, "nextSegmentId", "segments"), success(segment));
    assert_eq!(call(&node, "nextSegmentIdSimple", "segments"), "100001,120001,200001,1,0");

    let failure = |message: &str| format!(r#"{{"data":null,"code":6,"message":"{message}"}}"#);
    assert_eq!(call(&node, "nextSegmentId", "rowless"), failure("can not find biztype:rowless"));
    assert_eq!(
        call(&node, "nextId", "rowless"),
        failure("error query segmentId: can not find biztype:rowless")
    );
    assert_eq!(["nextIdSimple", "nextSegmentIdSimple"].map(|route| call(&node, route, "rowless")), ["", ""]);
    assert_eq!(node.admin().get("/v1/sequences").json()["sequences"].as_array().unwrap().len(), 2);
}

#[test]
fn a_segment_is_the_one_that_tinyid_leases() {
    // A row's max_id, step, delta and remainder, and TinyID's reply.
    let cases = [
        ("1, 100000, 2, 1", "1,20001,100001,2,1"),
        ("0, 10, 1, 0", "0,2,10,1,0"),
        ("5, 4, 1, 0", "5,5,9,1,0"),
        ("5, 9, 3, 2", "5,6,14,3,2"),
        ("0, 107374182, 1, 0", "0,21474836,107374182,1,0"),
        ("9007199254740990, 5, 1, 0", "9007199254740990,9007199254740991,9007199254740995,1,0"),
    ];
    let rows = cases.iter().enumerate().map(|(name, (row, _))| format!("('s{name}', {row})"));
    let database = database(&format!("{}, ('narrow', 10, 2, 5, 4)", rows.collect::<Vec<_>>().join(",")));
    let definition = database.sql("SHOW CREATE TABLE tiny_id_info");
    let node = database.node();
    for (name, (_, wire)) in cases.iter().enumerate() {
        // The request of TinyID's client, byte for byte.
        let reply = exchange(
            node.port,
            &format!(
                "POST /tinyid/id/nextSegmentIdSimple?token=tok&bizType=s{name} HTTP/1.1\r\n\
                 Cache-Control: no-cache\r\nPragma: no-cache\r\nUser-Agent: Java/17.0.15\r\nHost: 127.0.0.1\r\n\
                 Accept: text/html, image/gif, image/jpeg, */*; q=0.2\r\nConnection: keep-alive\r\n\
                 Content-type: application/x-www-form-urlencoded\r\nContent-Length: 0\r\n\r\n"
            ),
        );
        assert!(reply.starts_with("HTTP/1.1 200 ") && reply.ends_with(&format!("\r\n\r\n{wire}")), "{reply}");
        let row = format!(
            "SELECT max_id, version, update_time > '2011-01-01' FROM tiny_id_info WHERE biz_type = 's{name}'"
        );
        assert_eq!(database.sql(&row), [[wire.split(',').nth(2).unwrap(), "1", "1"]]);
    }
    // TinyID would lease 11 and 12, of which neither is an ID.
    assert_eq!(ids_of(&numbers(&call(&node, "nextSegmentIdSimple", "narrow"))), [14]);
    assert_eq!(call(&node, "nextIdSimple", "s3&batchSize=5"), "17,20,23,26,29");
    assert_eq!(database.sql("SHOW CREATE TABLE tiny_id_info"), definition);
}

#[test]
fn a_token_is_needed_on_every_route() {
    let database = database("('order', 0, 1000, 1, 0), ('user', 0, 1000, 1, 0)");
    database.sql(
        "INSERT INTO tiny_id_token (token, biz_type) \
         VALUES ('users', 'user'), ('star', '*'), ('', 'order'), ('tok', 'ORDER')",
    );
    let node = database.node();
    // From here on an ID is at hand, so the fast paths are tried too.
    assert_eq!(call(&node, "nextIdSimple", "order"), "1");

    let queries = ["", "&token=", "&token=TOK", "&token=users", "&token=star", "&token=tok&bizType=order"];
    for query in queries {
        let get = |route| node.get(&format!("/tinyid/id/{route}?bizType=order{query}")).ok().body;
        assert_eq!(["nextId", "nextSegmentId"].map(get), [TOKEN_ERROR; 2], "{query}");
        assert_eq!(["nextIdSimple", "nextSegmentIdSimple"].map(get), ["", ""], "{query}");
    }
    assert_contains(&call(&node, "nextId", "ORDER"), "can not find biztype:ORDER");
    for path in ["/v1/ids/order", "/v1/leases/order?count=1", "/api/segment/get/order"] {
        assert_eq!(node.send("POST", path, "").status, 401, "{path}");
        assert_eq!(node.with_token("users").send("POST", path, "").status, 403, "{path}");
    }
    let commands = "INCR order\r\nINCRBY order 2\r\nFAHAO.NEXT order\r\n";
    for (greeting, word) in [("", "-NOAUTH "), ("AUTH users\r\n", "-NOPERM ")] {
        assert_eq!(exchange(node.resp_port, &format!("{greeting}{commands}")).matches(word).count(), 3);
    }
    assert_eq!(node.with_token("tok").get("/api/segment/get/order").body, "2");
    assert_eq!(exchange(node.resp_port, "AUTH tok\r\nINCR order\r\n"), "+OK\r\n:3\r\n");
    assert_eq!(node.with_token("tok").send("DELETE", "/v1/sequences/order", "").status, 403);

    database.sql("UPDATE tiny_id_token SET token = 'new' WHERE token = 'tok'");
    wait_until("the old token is refused", || is(call(&node, "nextId", "order"), TOKEN_ERROR));
    assert!(node.with_token("new").id("order") > 3);
}

#[test]
fn a_bad_row_fails_alone_and_is_left_as_it_is() {
    let database = database(
        "('zero', 5, 0, 1, 0), ('null', 5, NULL, 1, 0), ('flat', 5, 10, 0, 0), ('down', 5, 10, -2, 0), \
         ('over', 5, 10, 2, 2), ('negative', -6, 10, 2, 0), ('full', 9223372036854775807, 10, 1, 0), \
         ('nearly', 9223372036854775800, 10, 1, 0), ('good', 0, 10, 1, 0)",
    );
    let node = database.node();
    let before = database.sql("SELECT * FROM tiny_id_info");
    for biz_type in ["zero", "null", "flat", "down", "over", "negative", "full"] {
        assert_contains(&call(&node, "nextId", biz_type), r#"{"data":null,"code":6,"#);
        assert_eq!(call(&node, "nextSegmentIdSimple", biz_type), "");
    }
    assert_eq!(database.sql("SELECT * FROM tiny_id_info"), before);
    assert_eq!(call(&node, "nextIdSimple", "good"), "1");
    // The client wraps into negative IDs on a segment that ends at 2^63 - 1.
    assert_eq!(numbers(&call(&node, "nextSegmentIdSimple", "nearly"))[2], 9223372036854775806);
    assert_eq!(call(&node, "nextSegmentIdSimple", "nearly"), "");
}

#[test]
fn tinyid_and_fahao_share_a_row_under_load_and_tinyid_can_have_it_back() {
    let database = database("('order', 0, 10, 3, 2)");
    let node = database.node();
    node.run(&["sequence", "set", "order", "--max-step", "20"]);
    let mut ids = in_parallel(4, |thread| {
        let draw = |_| match thread {
            0 | 1 => tinyid_lease(&database),
            2 => ids_of(&numbers(&call(&node, "nextSegmentIdSimple", "order"))),
            _ => numbers(&call(&node, "nextIdSimple", "order&batchSize=7")),
        };
        (0..80).flat_map(draw).collect()
    });
    drop(node);
    ids.extend(wait_until("TinyID wins a lease", || {
        Some(tinyid_lease(&database)).filter(|ids| !ids.is_empty()).ok_or(())
    }));
    assert!(ids.iter().all(|id| id % 3 == 2));
    assert_distinct(&ids);
}

#[test]
fn either_of_two_databases_may_fail() {
    let databases = [database("('order', 0, 10, 2, 0)"), database("('order', 0, 10, 2, 1)")];
    let proxies = databases.each_ref().map(|database| Proxy::to(database.server.port()));
    let [main, second] = [0, 1].map(|index| proxies[index].url(&databases[index].url));
    let node = on_both(launch(), &main, &second).start();
    let mut ids = Vec::new();
    let mut lease_from = |remainder: usize| {
        wait_until("that database is leased from", || {
            let body = call(&node, "nextSegmentIdSimple", "order");
            ids.extend(
                Some(&body).filter(|body| !body.is_empty()).iter().flat_map(|body| ids_of(&numbers(body))),
            );
            if body.ends_with(&format!(",2,{remainder}")) { Ok(()) } else { Err(body) }
        })
    };
    lease_from(0);
    for down in [1, 0] {
        lease_from(down);
        proxies[down].cut();
        (0..5).for_each(|_| lease_from(1 - down));
        if down == 1 {
            node.start();
            lease_from(0);
        }
        proxies[down].pass();
        lease_from(down);
    }
    assert_distinct(&ids);
}

#[test]
fn databases_that_could_repeat_each_other_are_refused() {
    let main = database("('same', 0, 10, 2, 1), ('uneven', 0, 10, 2, 0), ('good', 0, 10, 2, 0)");
    let second = database("('same', 0, 10, 2, 1), ('uneven', 0, 10, 3, 1), ('good', 0, 10, 2, 1)");
    let node = on_both(patient(), &main.url, &second.url).start();
    let report = refusal(&node, &["doctor", "--config", "fahao.toml"]);
    for biz_type in ["same", "uneven"] {
        assert_contains(&call(&node, "nextId", biz_type), "give them one delta and different remainders");
        assert_contains(&report, &format!("TinyID's \"{biz_type}\" has delta 2"));
    }
    assert_eq!(numbers(&call(&node, "nextIdSimple", "good")).len(), 1);

    second.sql("UPDATE tiny_id_info SET remainder = 0 WHERE biz_type = 'good'");
    wait_until("an edited remainder is noticed", || is(call(&node, "nextIdSimple", "good"), ""));
}

#[test]
fn a_new_delta_does_not_lead_a_lagging_database_through_the_ids_of_another() {
    let databases = [database("('order', 0, 10, 2, 0)"), database("('order', 5000, 10, 2, 1)")];
    let node = on_both(patient(), &databases[0].url, &databases[1].url).start();
    call(&node, "nextSegmentIdSimple", "order");
    databases.iter().for_each(|database| _ = database.sql("UPDATE tiny_id_info SET delta = 3"));
    for remainder in [0, 1] {
        let segment = wait_until("the new delta is served", || {
            let body = call(&node, "nextSegmentIdSimple", "order");
            if body.ends_with(&format!(",3,{remainder}")) { Ok(numbers(&body)) } else { Err(body) }
        });
        assert!(ids_of(&segment)[0] > 5000, "{segment:?}");
    }
}

#[test]
fn a_name_with_two_counters_is_refused() {
    let database = database("('order', 5000, 10, 1, 0)");
    database.sql(&format!("{LEAF_ALLOC}; INSERT INTO leaf_alloc (biz_tag, step) VALUES ('order', 10)"));
    let node = database.node();
    let why = "is a row of both leaf_alloc and tiny_id_info";
    assert_contains(&call(&node, "nextId", "order"), why);
    crate::leaf::assert_fails(&node.get("/api/segment/get/order"), -3);
    assert_contains(&refusal(&node, &["doctor", "--store", &database.url]), why);

    let for_leaf = patient().store(&database.url).toml("tinyid_stores = []").start();
    assert_eq!(for_leaf.get("/api/segment/get/order").body, "1");
    let for_tinyid =
        patient().toml(&format!("tinyid_stores = ['old']\nstores.old.url = '{}'", database.url)).start();
    assert_eq!(call(&for_tinyid, "nextIdSimple", "order"), "5001");

    for_leaf.create("late", "{}");
    database.sql("INSERT INTO tiny_id_info (biz_type, step) VALUES ('late', 10)");
    assert_contains(&refusal(&node, &["doctor", "--store", &database.url]), "\"late\" hides the row");
}
