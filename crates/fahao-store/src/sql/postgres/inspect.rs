//! Whether a PostgreSQL server keeps what it acknowledged.

use super::Postgres;
use crate::sql::Sql;
use crate::sql::schema::granting_tables;
use crate::sql::server::Settings;
use crate::{Finding, Result, Severity};

const SETTINGS: &str = "SELECT name, setting FROM pg_settings \
    WHERE name IN ('fsync', 'full_page_writes', 'synchronous_commit', 'synchronous_standby_names') \
    UNION ALL SELECT 'standby', CAST(pg_is_in_recovery() AS TEXT)";

pub(super) async fn inspect(store: &Sql<Postgres>) -> Result<Vec<Finding>> {
    let mut settings = Settings::default();
    if let Ok(reply) = store.attempt(SETTINGS, &[]).await? {
        settings.extend(&reply);
    }
    let mut findings = vec![
        settings.expect("fsync", &["on"], "a power cut can lose commits and corrupt the database"),
        settings.expect("full_page_writes", &["on"], "a power cut can corrupt the database"),
    ];
    if settings.get("standby") == "true" {
        findings.push(Finding::replica("the server is a standby"));
    }
    let standbys =
        store.attempt("SELECT 1 FROM pg_stat_replication", &[]).await?.map(|reply| reply.rows.len());
    findings.push(match (settings.get("synchronous_standby_names"), standbys) {
        ("", Ok(0)) => Finding::ok("no standby is connected"),
        ("", Ok(standbys)) => {
            Finding::asynchronous(standbys, "name the standbys in synchronous_standby_names")
        }
        ("", Err(_)) => {
            Finding::unreadable("pg_stat_replication", "check that no asynchronous standby can be promoted")
        }
        _ => settings.expect(
            "synchronous_commit",
            &["on", "remote_apply"],
            "a failover can lose the last commits",
        ),
    });

    let tables = format!(
        "SELECT CAST(relname AS TEXT), CAST(relpersistence AS TEXT) FROM pg_class \
         WHERE relname IN {} AND pg_table_is_visible(oid) ORDER BY 1",
        granting_tables().to_ascii_lowercase()
    );
    for row in store.run(&tables, &[]).await?.rows {
        let table = row.text(0);
        findings.push(match row.optional(1) {
            Some("p") => Finding::ok(format!("{table} is logged")),
            _ => Finding::new(
                Severity::Unsafe,
                format!("{table} is unlogged"),
                "a crash empties it, and no standby has it",
                format!("run ALTER TABLE {table} SET LOGGED"),
            ),
        });
    }
    Ok(findings)
}
