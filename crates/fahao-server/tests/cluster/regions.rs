//! Two regions, each with a node and a store. The main store is the west's.

use fahao_testkit::{Http, Node, Proxy, Server, wait_until};

use crate::common::*;
use crate::with_stores;

const STRIPES: &str = r#""stride":2,"stripes":{"main":0,"east":1}"#;

fn await_ready(node: &Node, name: &str) {
    wait_until("the sequence is ready", || {
        let listed = node.admin().get(&format!("/v1/sequences?in_use=true&search={name}"));
        listed.body.contains(&format!("\"{name}\"")).then_some(()).ok_or(listed)
    });
}

fn await_health(node: &Node, sick: usize) {
    wait_until("the node has noticed", || {
        let view = node.admin().get("/v1/node").body;
        (view.matches("\"healthy\":false").count() == sick).then_some(()).ok_or(view)
    });
}

#[track_caller]
fn of_stripe(node: &Http, name: &str, offset: u64) -> Vec<u64> {
    let ids: Vec<_> = (0..10).map(|_| node.id(name)).collect();
    assert!(ids.iter().all(|id| id % 2 == offset), "{name}: {ids:?}");
    ids
}

#[test]
fn each_region_serves_alone_through_a_cut_and_a_restart_and_they_meet_again() {
    let (main, other) = (Server::postgres(), Server::postgres());
    let (westward, eastward) = (Proxy::to(main.port()), Proxy::to(other.port()));
    let west =
        with_stores(&main.url(), &[("east", eastward.url(&other.url()))]).args(&["--near", "main"]).start();
    west.create("before", &format!(r#"{{"kind":"strict",{STRIPES}}}"#));
    let east =
        with_stores(&westward.url(&main.url()), &[("east", other.url())]).args(&["--near", "east"]).start();
    west.create("used", &format!(r#"{{"kind":"strict",{STRIPES}}}"#));
    west.create("closed", &format!(r#"{{"access":"token",{STRIPES}}}"#));
    west.create("events", r#"{"kind":"snowflake","store":"east"}"#);
    west.create("traces", r#"{"kind":"uuid"}"#);
    west.create("tickets", r#"{"kind":"strict","keyed":true,"store":"east"}"#);
    west.create("bills", r#"{"kind":"ledger","store":"east","reset":"yearly","format":"{date:%Y}-{id:6}"}"#);
    let token = west.run(&["token", "create", "shop", "--sequence", "closed"]);
    let token = token.trim();
    let both = |name: &str| [of_stripe(&west, name, 0), of_stripe(&east, name, 1)].concat();
    let mut used = both("used");
    ["before", "closed", "events", "tickets", "bills", "traces"]
        .iter()
        .for_each(|name| await_ready(&east, name));
    wait_until("the token has come", || match east.with_token(token).get("/v1/sequences/closed") {
        reply if reply.status == 200 => Ok(()),
        reply => Err(reply),
    });

    westward.hang();
    eastward.hang();
    used.extend(both("used"));
    let mut before = both("before");
    await_health(&east, 1);
    east.kill();
    east.start();
    wait_until("it has opened its sequences", || match east.get("/readyz") {
        reply if reply.status == 200 => Ok(()),
        reply => Err(reply),
    });
    used.extend(both("used"));
    before.extend(both("before"));
    of_stripe(&east.with_token(token), "closed", 1);
    assert_distinct(east.ids("events", 10));
    east.get("/v1/ids/traces").ok();
    assert_eq!(east.get("/v1/ids/tickets?key=a").ok().body, "1\n");
    assert_eq!(east.send("PUT", "/v1/ledgers/bills/entries/a", "").json()["number"], "1");
    assert_eq!(east.get("/v1/ids/default").code(), "store_unavailable");

    westward.pass();
    eastward.pass();
    await_health(&west, 0);
    await_health(&east, 0);
    west.create("after", &format!(r#"{{"kind":"strict",{STRIPES}}}"#));
    await_ready(&east, "after");
    used.extend(both("used"));
    assert_eq!(west.get("/v1/ids/tickets?key=a").ok().body, "2\n");

    // With its own store down, a region borrows the other's stripe.
    other.kill();
    used.extend(of_stripe(&east, "used", 0));
    assert_distinct(used);
    assert_distinct(before);
}

#[test]
fn a_near_store_must_exist() {
    let refusal = launch().args(&["--near", "east"]).prepare().try_start().unwrap_err();
    assert_has(&refusal, "no store named \"east\"");
}
