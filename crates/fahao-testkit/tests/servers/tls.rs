//! TLS, with the server's certificate checked.

use fahao_testkit::{Certificates, Kind, Server};

use crate::{is_refused, on, serves};

async fn trusts_only_the_given_authority(kind: Kind) {
    let args: &[&str] = match kind {
        Kind::Redis => &["--tls-auth-clients", "yes"],
        Kind::Etcd => &["--client-cert-auth", "--trusted-ca-file=ca.pem"],
        _ => &[],
    };
    let server = Server::with_tls(kind, args);
    let Certificates { ca, cert, key } = server.certificates();
    let mut url = format!("{}&ssl-cert={}&ssl-key={}", server.tls_url(), cert.display(), key.display());
    if matches!(kind, Kind::Mariadb | Kind::Mysql) {
        server.sql("CREATE USER app REQUIRE X509; GRANT ALL ON *.* TO app");
        url = url.replace("root@", "app@");
        is_refused(&format!("{url}&ssl-mode=disabled")).await;
    }
    serves(&url).await;

    let elsewhere = tempfile::tempdir().unwrap();
    for wrong in [Certificates::write(elsewhere.path()).ca, elsewhere.path().join("absent.pem")] {
        is_refused(&url.replace(ca.to_str().unwrap(), wrong.to_str().unwrap())).await;
    }
}

on!(trusts_only_the_given_authority: mariadb = Mariadb, mysql = Mysql, postgres = Postgres, redis = Redis, etcd = Etcd);
