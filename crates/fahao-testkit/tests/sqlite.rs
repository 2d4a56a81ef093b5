//! SQLite, which needs no server.

use std::time::Duration;

use fahao_store::{Bump, COUNTER_END, ErrorKind, Table};
use fahao_testkit::Server;
use fahao_testkit::contract::{self, open, open_with, refusal};

#[tokio::test]
async fn keeps_the_contract() {
    let files = Server::sqlite();
    contract::check(|| files.fresh_url()).await;
}

#[tokio::test]
async fn the_file_is_made_by_the_first_call_of_a_writer() {
    let files = Server::sqlite();
    let path = files.dir().join("100% odd? name.db");
    let url = format!("sqlite://{}", path.display());
    let store = open(&url);
    assert_eq!(open_with(&url, Duration::from_secs(60), true).get("space", "k").await.unwrap(), None);
    assert!(!path.exists());
    store.swap("space", "k", None, "v").await.unwrap();
    assert!(path.exists());
    assert_eq!(store.address(), format!("sqlite:{}", path.display()));
}

#[tokio::test]
async fn nothing_is_granted_from_a_deleted_file() {
    let files = Server::sqlite();
    let store = open(&files.url());
    store.create(Table::Plain, "c", 1, 1).await.unwrap();
    assert_eq!(files.sql("PRAGMA journal_mode"), [["wal"]]);
    for file in std::fs::read_dir(files.dir()).unwrap() {
        std::fs::remove_file(file.unwrap().path()).unwrap();
    }
    refusal(ErrorKind::Missing, store.bump(Table::Plain, "c", Bump::reserve(1, 0, COUNTER_END)).await);
}

#[tokio::test]
async fn a_wrong_file_is_refused_and_left_alone() {
    let files = Server::sqlite();
    let (path, text) = (files.dir().join("notes.txt"), "not a database\n".repeat(100));
    std::fs::write(&path, &text).unwrap();
    for wrong in [path.clone(), files.dir().join("absent/store.db"), files.dir().to_owned()] {
        refusal(ErrorKind::Config, open(&format!("sqlite:{}", wrong.display())).get("space", "k").await);
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
}
