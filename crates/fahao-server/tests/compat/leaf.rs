//! Leaf's segment mode: its routes, and its table as it stands.

use fahao_testkit::tables::LEAF_ALLOC;
use fahao_testkit::{Http, Kind, Response, wait_until};

use crate::support::{
    Database, assert_contains, assert_distinct, exchange, in_parallel, is, refusal, shared,
};

fn insert(rows: &str) -> String {
    format!("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES {rows}")
}

fn database(rows: &str) -> Database {
    Database::new(&[LEAF_ALLOC, &insert(rows)])
}

fn get(http: &Http, key: &str) -> Response {
    http.get(&format!("/api/segment/get/{key}"))
}

fn id(http: &Http, key: &str) -> u64 {
    get(http, key).ok().body.parse().expect("a bare number")
}

fn max_id(database: &Database, tag: &str) -> i64 {
    database.numbers(&format!("SELECT max_id FROM leaf_alloc WHERE biz_tag = '{tag}'"))[0]
}

/// A lease by Leaf's own statements: of the row's step, or of a size that Leaf has worked out.
fn leaf_lease(database: &Database, tag: &str, size: Option<u64>) -> Vec<u64> {
    let step = size.map_or("step".into(), |size| size.to_string());
    let row = &database.sql(&format!(
        "BEGIN; UPDATE leaf_alloc SET max_id = max_id + {step} WHERE biz_tag = '{tag}'; \
         SELECT biz_tag, max_id, step FROM leaf_alloc WHERE biz_tag = '{tag}'; COMMIT"
    ))[0];
    let [end, step] = [&row[1], &row[2]].map(|cell| cell.parse::<u64>().unwrap());
    (end - size.unwrap_or(step)..end).collect()
}

#[track_caller]
pub fn assert_fails(response: &Response, code: i8) {
    assert_eq!(response.status, 500, "{response:?}");
    let body = response.json();
    assert_eq!((&body["status"], &body["error"]), (&500.into(), &"Internal Server Error".into()));
    assert_eq!(body["exception"], "com.sankuai.inf.leaf.server.exception.LeafServerException");
    assert_eq!(body["message"], format!("Result{{id={code}, status=EXCEPTION}}"));
    assert!(body["timestamp"].is_i64() && body["path"].as_str().unwrap().starts_with("/api/"));
}

#[test]
fn the_route_answers_as_leafs_does() {
    let database = database("('a', 1, 1000), ('a.b', 5000, 1000), ('订单 x', 9000, 1000)");
    let node = database.node();

    let first = get(&node, "a");
    assert_eq!((first.body.as_str(), first.header("content-type")), ("1", "text/plain;charset=UTF-8"));
    let bodies = ["POST", "PUT", "DELETE", "HEAD", "OPTIONS", "GET"]
        .map(|method| node.send(method, "/api/segment/get/a", "").ok().body);
    assert_eq!(bodies, ["2", "3", "4", "", "", "6"], "HEAD takes an ID, and OPTIONS takes none");
    assert_eq!(["a/", "a.b", "a.json", "a;x=1", "a?shard=x"].map(|key| id(&node, key)), [7, 8, 9, 10, 11]);
    assert_eq!(["a.b/", "a.b.c"].map(|key| id(&node, key)), [5000, 5001]);
    assert_eq!(id(&node, "%E8%AE%A2%E5%8D%95%20x"), 9000);
    for (next, accept) in (12..).zip(["application/json", "text/html", "application/xml"]) {
        let reply = get(&node.with_header("accept", accept), "a");
        assert_eq!(reply.header("content-type"), format!("{accept};charset=UTF-8"));
        assert_eq!(reply.body, next.to_string());
    }
    assert_eq!(get(&node, "a.json").header("content-type"), "application/json;charset=UTF-8");
    assert_eq!(node.get("//api//segment/get/a///").body, "16");

    for key in ["absent", "%FF", "%00", &"x".repeat(129)] {
        assert_fails(&get(&node, key), -2);
    }
    assert_eq!(get(&node, "absent").header("fahao-error"), "unknown_sequence");
    let page = get(&node.with_header("accept", "text/html"), "absent");
    assert_eq!((page.status, page.header("content-type")), (500, "text/html;charset=UTF-8"));
    let empty = get(&node, "");
    assert_eq!((empty.status, &empty.json()["message"]), (404, &"No message available".into()));
    assert_eq!(empty.json().get("exception"), None);
    // Leaf answers 0 for a mode that is off.
    assert_fails(&node.get("/api/snowflake/get/a"), -1);
}

#[test]
fn the_monitor_pages_show_the_table_and_the_ranges_held() {
    let database = database("('used', 1, 1000), ('<idle>', 70, 5)");
    let node = database.node();
    id(&node, "used");
    let cells = |path: &str| {
        let page = node.get(path).ok();
        assert_eq!(page.header("content-type"), "text/html;charset=UTF-8");
        assert_contains(&page.body, "<title>Leaf</title>");
        assert!(!page.body.contains("<idle>"));
        page.body.replace("</td><td>", " ").replace("</th><th>", " ")
    };
    for row in ["tag max step update", "used 1001 1000 20", "; 70 5 20"] {
        assert_contains(&cells("/db"), row);
    }
    let header = "name init next pos value0 max0 step0 value1 max1 step1";
    for row in [header, "used true false 0 2 1001 1000 0 0 0", "; false false 0 0 0 0 0 0 0"] {
        assert_contains(&cells("/cache"), row);
    }
}

#[test]
fn a_lease_begins_at_max_id_and_ends_before_the_new_one() {
    let cases: [(u64, u64); 7] =
        [(1, 2000), (1, 10), (0, 5), (1, 1), (100, 3), (9007199254740990, 5), (9223372036854775702, 5)];
    let database = Database::new(&[LEAF_ALLOC]);
    for (tag, (before, step)) in cases.iter().enumerate() {
        database.sql(&insert(&format!("('{tag}', {before}, {step}), ('leased{tag}', {before}, {step})")));
    }
    let node = database.node();
    for (tag, (before, step)) in cases.into_iter().enumerate() {
        assert_eq!(id(&node, &tag.to_string()), before);
        assert_eq!(node.ids(&tag.to_string(), step), Vec::from_iter(before + 1..=before + step));
        // A client's lease is not followed by a prefetch, so the row shows exactly where it ended.
        let tag = format!("leased{tag}");
        let lease = node.send("POST", &format!("/v1/leases/{tag}?count={step}"), "").json();
        assert_eq!(lease["ranges"][0]["last"], (before + step - 1).to_string());
        assert_eq!(leaf_lease(&database, &tag, None)[0], before + step);
    }
}

#[test]
fn under_any_collation_only_the_exact_spelling_draws() {
    let mariadb =
        ["utf8mb4_general_ci", "utf8_general_ci", "latin1_swedish_ci", "gbk_chinese_ci", "utf8mb4_bin"];
    let mysql = ["utf8mb4_0900_ai_ci", "utf8_bin"];
    for (kind, collations) in [(Kind::Mariadb, &mariadb[..]), (Kind::Mysql, &mysql)] {
        let _kept = shared(kind);
        for collation in collations {
            let table = format!("{LEAF_ALLOC} COLLATE {collation}");
            let database = Database::on(kind, &[&table, &insert("('order', 1, 1000), ('Zé', 50, 1000)")]);
            let node = database.node();
            for variant in ["ORDER", "order%20", "%C3%B3rder", "Ze", "%E8%AE%A2%E5%8D%95", "%F0%9F%98%80"] {
                assert_fails(&get(&node, variant), -2);
            }
            assert_eq!([id(&node, "order"), id(&node, "Z%C3%A9")], [1, 50], "{collation}");
            assert_eq!(max_id(&database, "order"), 1001, "{collation}");
            assert_contains(&node.get("/db").ok().body, "Zé");
        }
    }
}

#[test]
fn rows_come_and_go_by_hand() {
    let database = database("('other', 1, 10)");
    let node = database.node();
    assert_fails(&get(&node, "new"), -2);
    database.sql(&insert("('new', 500, 1000)"));
    assert_eq!(id(&node, "new"), 500, "the miss is not remembered");
    database.sql("DELETE FROM leaf_alloc WHERE biz_tag = 'new'");
    wait_until("the tag is dropped", || {
        is(get(&node, "new").header("fahao-error"), "unknown_sequence").map_err(String::from)
    });
}

#[test]
fn a_bad_row_fails_alone_and_is_left_as_it_is() {
    let database = database(
        "('good', 1, 10), ('zero', 7, 0), ('backwards', 100, -10), ('negative', -3, 5), \
         ('full', 9223372036854775807, 5), ('nearly', 9223372036854775803, 5), ('wide', 1, 2147483647)",
    );
    let node = database.node();
    for (tag, before) in [("zero", 7), ("backwards", 100), ("negative", -3), ("full", i64::MAX)] {
        assert_fails(&get(&node, tag), -3);
        assert_eq!(max_id(&database, tag), before);
    }
    assert_eq!([id(&node, "good"), id(&node, "wide")], [1, 1]);
    assert_eq!(node.ids("nearly", 4), Vec::from_iter(9223372036854775803..=9223372036854775806));
    assert_fails(&get(&node, "nearly"), -3);
    assert_contains(&node.get("/db").ok().body, "backwards");
    assert_contains(
        &refusal(&node, &["doctor", "--store", &database.url]),
        "\"backwards\" in store \"main\" is unusable",
    );

    database.sql("UPDATE leaf_alloc SET step = 10 WHERE biz_tag = 'zero'");
    assert_eq!(id(&node, "zero"), 7);
}

#[test]
fn steps_stay_within_a_million_unless_raised() {
    let database = database("('hot', 1, 300000), ('big', 1, 2000000)");
    let node = database.node();
    // Draws six million IDs, and returns the size of the largest range that the node held meanwhile.
    let largest = || {
        let sizes = (0..60).flat_map(|_| {
            assert!(exchange(node.resp_port, "INCRBY hot 100000\r\n").starts_with(':'));
            let page = node.get("/cache").ok().body;
            let row = page.lines().find(|row| row.contains(">hot<")).unwrap().replace("</td>", "");
            let cells: Vec<_> = row.trim_end_matches("</tr>").split("<td>").collect();
            [cells[7], cells[10]].map(|step| step.parse::<u64>().unwrap())
        });
        sizes.max().unwrap()
    };
    assert_eq!(largest(), 1_000_000);

    assert_eq!(id(&node, "big"), 1);
    assert_eq!(max_id(&database, "big"), 2_000_001, "a larger step in the row is used as it stands");

    node.run(&["sequence", "set", "hot", "--max-step", "5000000"]);
    assert_eq!(largest(), 5_000_000);
    assert_eq!(database.numbers("SELECT step FROM leaf_alloc WHERE biz_tag = 'hot'"), [300_000]);
}

#[test]
fn a_table_with_an_audit_trigger_is_served() {
    let database = database("('order', 1, 10)");
    database.sql("CREATE TABLE audit (max_id BIGINT)");
    // With a trigger, MariaDB leaves the new value out of its reply to the update.
    database.sql(
        "CREATE TRIGGER noting AFTER UPDATE ON leaf_alloc FOR EACH ROW INSERT INTO audit VALUES (NEW.max_id)",
    );
    let node = database.node();
    let ids = [node.ids("order", 25), leaf_lease(&database, "order", None), node.ids("order", 500)];
    assert_distinct(&ids.concat());
}

#[test]
fn leaf_and_fahao_share_a_row_under_load_and_leaf_can_have_it_back() {
    let database = database("('order', 1, 7)");
    let nodes = [database.node(), database.node()];
    // Small leases, so that the writers meet on the row all the time.
    nodes[0].run(&["sequence", "set", "order", "--max-step", "20"]);
    let mut ids = in_parallel(6, |thread| match thread {
        0 | 1 => (0..80).flat_map(|_| leaf_lease(&database, "order", (thread == 1).then_some(28))).collect(),
        _ => (0..500).map(|_| id(&nodes[thread % 2], "order")).collect(),
    });
    drop(nodes);
    let back = leaf_lease(&database, "order", None);
    assert!(ids.iter().all(|id| *id < back[0]));
    ids.extend(back);
    assert_distinct(&ids);
}

#[test]
fn leafs_database_gets_no_default_sequences_no_columns_and_no_rows_that_leaf_would_misuse() {
    let database = database("('order', 1, 1000)");
    let definition = database.sql("SHOW CREATE TABLE leaf_alloc");
    let node = database.node();
    id(&node, "order");
    let listed = node.admin().get("/v1/sequences").json();
    assert_eq!(listed["sequences"].as_array().unwrap().len(), 1, "{listed}");

    node.create("strict", r#"{"kind":"strict"}"#);
    node.create("hidden", r#"{"scramble":{"digits":10}}"#);
    node.create("plain", "{}");
    assert_eq!(database.sql("SELECT biz_tag FROM leaf_alloc ORDER BY 1"), [["order"], ["plain"]]);
    assert_eq!(database.sql("SHOW CREATE TABLE leaf_alloc"), definition);
    assert_eq!(database.sql("SHOW TABLES"), [["fahao_counters"], ["fahao_records"], ["leaf_alloc"]]);
}

#[test]
fn a_counter_and_a_snowflake_can_share_a_column() {
    let database = database("('order', 999999999999999999, 1000)");
    let node = database.node();
    node.create("events", r#"{"kind":"snowflake"}"#);
    assert_eq!(id(&node, "order"), 999_999_999_999_999_999);
    assert!(node.id("events") > 2_000_000_000_000_000_000, "a counter below 10^18 has 10^18 IDs to go");
}
