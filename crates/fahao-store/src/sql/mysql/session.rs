//! The settings of a connection, which must not depend on the server's defaults.

use sqlx::mysql::MySqlConnection;

use super::MySql;
use crate::Result;
use crate::sql::driver::{Fault, Reply, explain};
use crate::sql::server::Settings;
use crate::sql::{Attempt, Dialect, Sql};

const GROUP_NAME: &str = "group_replication_group_name";

pub(super) struct Abilities {
    /// It has Group Replication installed.
    pub has_group: bool,
    pub has_returning: bool,
}

pub(super) async fn prepare(connection: &mut MySqlConnection, lock_wait_s: u64) -> Result<Abilities> {
    set_basics(connection, lock_wait_s).await?;
    let mut settings = Settings::default();
    let sql = format!("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', '{GROUP_NAME}')");
    match MySql::run(connection, &sql, &[]).await {
        Ok(reply) => settings.extend(&reply),
        Err(sqlx::Error::Database(_)) => {}
        Err(error) => return Err(explain::<MySql>(&error)),
    }
    for setting in for_fresh_reads(&settings) {
        set_where_known(connection, setting).await?;
    }
    Ok(Abilities {
        has_group: settings.0.contains_key(GROUP_NAME),
        has_returning: has_returning(settings.get("version")),
    })
}

/// MariaDB has had it since 10.5. It is used from 10.11 on, which is the oldest that is tested.
fn has_returning(version: &str) -> bool {
    let numbers = version.split('.').take(2).map(|number| number.parse().unwrap_or(0));
    version.contains("MariaDB") && numbers.ge([10, 11])
}

async fn set(connection: &mut MySqlConnection, settings: &str) -> Result<Attempt<Reply>> {
    Sql::<MySql>::sort(MySql::run(connection, &format!("SET {settings}"), &[]).await)
}

/// A server that only speaks the protocol may lack a variable, and then also what that turns off.
async fn set_where_known(connection: &mut MySqlConnection, setting: &str) -> Result<()> {
    match set(connection, setting).await? {
        Ok(_) | Err((Fault::Lacking, _)) => Ok(()),
        Err((_, error)) => Err(error),
    }
}

/// The server's defaults could leave a write uncommitted, or store a name with its letters replaced.
async fn set_basics(connection: &mut MySqlConnection, lock_wait_s: u64) -> Result<()> {
    let needed = "autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";
    let where_known = [
        "completion_type = 'NO_CHAIN'".to_owned(),
        format!("innodb_lock_wait_timeout = {lock_wait_s}"),
        format!("lock_wait_timeout = {lock_wait_s}"),
    ];
    if set(connection, &format!("{needed}, {}", where_known.join(", "))).await?.is_err() {
        set(connection, needed).await?.map_err(|(_, error)| error)?;
        for setting in &where_known {
            set_where_known(connection, setting).await?;
        }
    }
    Ok(())
}

/// What makes a read see every earlier commit, without locks that a ledger would deadlock on.
fn for_fresh_reads(settings: &Settings) -> &'static [&'static str] {
    // InnoDB takes its snapshot at the first plain read, which follows the lock. Under READ COMMITTED it
    // could not log statements, and a multi-primary group refuses SERIALIZABLE.
    const INNODB: &str = "SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    if settings.get("version").contains("TiDB") {
        // TiDB takes its snapshot at BEGIN, unless each statement has its own.
        &["SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "tidb_txn_mode = 'pessimistic'"]
    } else if settings.0.contains_key(GROUP_NAME) {
        // A member applies the others' commits later, unless a statement waits for them.
        &[INNODB, "group_replication_consistency = 'BEFORE'"]
    } else {
        &[INNODB]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tidb_gets_a_snapshot_for_each_statement() {
        let isolation =
            |version: &str| for_fresh_reads(&Settings([("version".into(), version.into())].into()))[0];
        assert!(isolation("8.0.11-TiDB-v8.5.0").ends_with("READ COMMITTED"));
        assert!(isolation("8.4.2").ends_with("REPEATABLE READ"));
    }
}
