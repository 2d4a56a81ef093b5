//! Every backend against a real server.

use fahao_testkit::{Server, contract};

#[tokio::test]
async fn a() {
    let s = Server::mariadb();
    contract::check(|| s.fresh_url()).await;
    contract::check_faults(&s).await;
}
#[tokio::test]
async fn b() {
    let s = Server::mysql();
    contract::check(|| s.fresh_url()).await;
    contract::check_faults(&s).await;
}
#[tokio::test]
async fn c() {
    let s = Server::postgres();
    contract::check(|| s.fresh_url()).await;
    contract::check_faults(&s).await;
}
#[tokio::test]
async fn d() {
    let s = Server::sqlite();
    contract::check(|| s.fresh_url()).await;
}
