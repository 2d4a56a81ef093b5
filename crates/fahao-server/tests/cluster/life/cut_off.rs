//! Restores and copies that end half-way. A trigger in SQLite chooses the very write at which they do.

use fahao_testkit::Server;

use super::backups::fill;
use super::*;

const RECORDS: &str = "fahao_records";

/// A SQLite store with fahao's tables and no rows.
fn empty_tables() -> Server {
    let store = Server::sqlite();
    let node = node_on(&store.url());
    Shop::open(&node);
    node.stop();
    for table in [RECORDS, "fahao_counters", "fahao_keys", "fahao_key_log", "fahao_ledgers", "leaf_alloc"] {
        store.sql(&format!("DELETE FROM {table}"));
    }
    store
}

/// No node can be had to draw from `store`, and no operator's word changes that.
#[track_caller]
fn assert_serves_nothing(store: &Server) {
    let node = launch().store(&store.url()).prepare();
    match node.try_start() {
        Err(printed) => assert_has(&printed, "is being loaded"),
        Ok(()) => assert_has(&node.get("/v1/ids/default").body, "is being loaded"),
    }
    assert_has(&refusal(&node, &["store", "reopen", "--yes", "--store", &store.url()]), "is being loaded");
}

#[test]
fn a_restore_that_is_cut_off_serves_nothing_and_can_be_run_again() {
    let (source, target) = (Server::sqlite(), empty_tables());
    let node = node_on(&source.url());
    let shop = Shop::open(&node);
    fill(&node, &source);
    node.run(&["backup", "saved"]);
    node.run(&["backup", "another"]);
    let restore = ["restore", "saved", "--store", &target.url()];
    for (table, condition) in [
        (RECORDS, "new.space = 'sequences'"),
        ("fahao_key_log", "instr(new.changes, CAST('k2000' AS BLOB))"),
        ("fahao_ledgers", "new.value = 400"),
        (RECORDS, "new.value LIKE '%\"restored\"%'"),
    ] {
        let mend = fail_writes(&target, table, condition);
        assert_has(&refusal(&node, &restore), "cut off");
        mend();
        assert_serves_nothing(&target);
    }
    assert_has(&refusal(&node, &["restore", "another", "--store", &target.url()]), "a part of another");
    node.run(&restore);
    assert_eq!(contents(&node, &target.url()), contents(&node, &source.url()));
    shop.assert_held(&node_on(&target.url()));
}

#[test]
fn a_copy_that_is_cut_off_at_any_step_leaves_at_most_one_store_open() {
    let (old, new) = (Server::sqlite(), empty_tables());
    let node = node_on(&old.url());
    let mut shop = Shop::open(&node);
    let copy = ["store", "copy", "--to", &new.url(), "--yes"];
    let steps = [
        (&old, RECORDS, "new.value LIKE '%\"copying\"%'", "ok"),
        (&new, "fahao_key_log", "true", "is being copied"),
        (&old, RECORDS, "new.value LIKE '%\"sealed\"%'", "is being copied"),
        (&new, RECORDS, "new.name = 'store'", "sealed for good"),
        (&new, RECORDS, "new.value LIKE '%\"state\":\"open\"%'", "sealed for good"),
    ];
    for (store, table, condition, of_old) in steps {
        let mend = fail_writes(store, table, condition);
        assert_has(&refusal(&node, &copy), "Run the same command again");
        mend();
        node.start();
        match of_old {
            "ok" => shop.assert_goes_on(&node),
            complaint => assert_has(&node.get("/v1/ids/strict").body, complaint),
        }
        assert_serves_nothing(&new);
    }
    node.run(&copy);
    restart_on(&node, &new.url());
    shop.assert_goes_on(&node);
}

#[test]
fn a_target_that_was_given_up_never_opens() {
    let (old, [first, second]) = (Server::sqlite(), [(); 2].map(|()| empty_tables()));
    let node = node_on(&old.url());
    let mut shop = Shop::open(&node);
    let load_without_sealing = |target: &Server| {
        let mend = fail_writes(&old, RECORDS, "new.value LIKE '%\"sealed\"%'");
        assert_has(&refusal(&node, &["store", "copy", "--to", &target.url(), "--yes"]), "cut off");
        mend();
    };
    load_without_sealing(&first);
    node.run(&["store", "reopen", "--as-is", "--yes"]);
    shop.assert_goes_on(&node);
    assert_has(&refusal(&node, &["store", "copy", "--to", &first.url(), "--yes"]), "a part of another");

    load_without_sealing(&second);
    node.run(&["store", "copy", "--to", "sqlite:third.db", "--yes"]);
    assert_has(
        &refusal(&node, &["store", "copy", "--to", &second.url(), "--yes"]),
        "was copied to another store",
    );
    assert_serves_nothing(&second);
    restart_on(&node, "sqlite:third.db");
    shop.assert_goes_on(&node);
}

#[test]
fn a_copy_whose_node_is_killed_goes_on_with_no_node() {
    let (old, new) = (Server::sqlite(), Server::mariadb());
    let node = node_on(&old.url());
    let mut shop = Shop::open(&node);
    let to = format!(r#"{{"to":{:?}}}"#, new.url());
    assert_eq!(node.admin().send("POST", "/v1/stores/main/copy", &to).ok().json()["done"], false);
    node.kill();
    node.run(&["store", "copy", "--store", &old.url(), "--to", &new.url(), "--yes"]);
    restart_on(&node, &new.url());
    shop.assert_goes_on(&node);
}
