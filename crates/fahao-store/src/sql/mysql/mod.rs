//! MySQL and MariaDB.

mod catalogue;
mod column;
mod facts;
mod inspect;
mod keys;
mod session;

use std::fmt::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlRow, MySqlSslMode};
use sqlx::{ConnectOptions, Connection, Row};

use super::column::Place;
use super::driver::{Arg, Fault, Reply, explain, fetch};
use super::schema::Types;
use super::server::{Server, TlsMode, list, sessions};
use super::stamps::Probes;
use super::tables::Catalogue;
use super::{Dialect, Group, Sql};
use crate::pool::Dial;
use crate::{Finding, Keys, Options, OwnCounter, Result, Store, Stripe};

pub(crate) fn open(url: &str, options: &Options) -> Result<Box<dyn Store>> {
    let (server, tables) = Server::parse(url, "mysql", 3306, options)?;
    let mysql = MySql { server, has_group: false.into(), has_returning: false.into() };
    Ok(Sql::open(mysql.server.address.clone(), tables, mysql, options))
}

struct MySql {
    server: Server,
    /// Set once a server has had Group Replication installed.
    has_group: AtomicBool,
    /// Whether the server that was dialled last can return the rows of an INSERT.
    has_returning: AtomicBool,
}

impl MySql {
    fn connect_options(&self) -> Result<MySqlConnectOptions> {
        let server = &self.server;
        // sqlx would set sql_mode through a subquery, which proxies misparse.
        let mut options = MySqlConnectOptions::new()
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .timezone(None)
            .host(&server.host.name)
            .port(server.host.port)
            .database(&server.database)
            .ssl_mode(match server.tls_mode {
                TlsMode::Disabled => MySqlSslMode::Disabled,
                TlsMode::Preferred => MySqlSslMode::Preferred,
                TlsMode::Required => MySqlSslMode::Required,
                TlsMode::VerifyCa => MySqlSslMode::VerifyCa,
                TlsMode::VerifyIdentity => MySqlSslMode::VerifyIdentity,
            });
        let pems = server.tls.read()?;
        options = server.user.iter().fold(options, |options, user| options.username(user));
        options = server.password.iter().fold(options, |options, password| options.password(password));
        options = server.socket.iter().fold(options, MySqlConnectOptions::socket);
        options = pems.ca.into_iter().fold(options, MySqlConnectOptions::ssl_ca_from_pem);
        if let Some((cert, key)) = pems.identity {
            options = options.ssl_client_cert_from_pem(cert).ssl_client_key_from_pem(key);
        }
        Ok(options.disable_statement_logging())
    }
}

#[async_trait]
impl Dial for MySql {
    type Connection = MySqlConnection;

    async fn dial(&self) -> Result<MySqlConnection> {
        let failed = |error| explain::<Self>(&error);
        let mut connection = self.connect_options()?.connect().await.map_err(failed)?;
        let abilities = session::prepare(&mut connection, self.server.lock_wait_s).await?;
        self.has_group.fetch_or(abilities.has_group, Relaxed);
        self.has_returning.store(abilities.has_returning, Relaxed);
        Ok(connection)
    }

    async fn is_alive(&self, connection: &mut MySqlConnection) -> bool {
        connection.ping().await.is_ok()
    }

    async fn session(&self, connection: &mut MySqlConnection) -> Result<Option<i64>> {
        Ok(sessions::<Self>(connection, "SELECT CONNECTION_ID()").await?.pop())
    }

    async fn still_busy(&self, connection: &mut MySqlConnection, closed: &[i64]) -> Result<Vec<i64>> {
        let sql = format!(
            "SELECT id FROM information_schema.processlist WHERE command <> 'Sleep' AND id IN {}",
            list(closed)
        );
        sessions::<Self>(connection, &sql).await
    }
}

fn cell(row: &MySqlRow, column: usize) -> Option<String> {
    if let Ok(bytes) = row.try_get::<Option<&[u8]>, _>(column) {
        return bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    }
    let number = row.try_get::<i64, _>(column).map(i128::from);
    number.or_else(|_| row.try_get::<u64, _>(column).map(i128::from)).ok().map(|number| number.to_string())
}

/// Text is written in hexadecimal, which needs no escaping under any character set or SQL mode.
fn with_literals(sql: &str, args: &[Arg<'_>]) -> String {
    let mut parts = sql.split('?');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for (arg, part) in args.iter().zip(parts) {
        let _ = match arg {
            Arg::Number(number) => write!(filled, "{number}{part}"),
            Arg::Text(text) => write!(filled, "_utf8mb4 X'{}'{part}", const_hex::encode(text)),
        };
    }
    filled
}

#[async_trait]
impl Dialect for MySql {
    // Even a binary collation ignores trailing spaces, so fahao's own keys are bytes.
    const TYPES: Types = Types {
        space: "VARBINARY(32)",
        key: "VARBINARY(640)",
        bytes: "VARBINARY(640)",
        long_bytes: "VARBINARY(1200)",
        tag: "VARCHAR(128)",
        value: "MEDIUMTEXT",
        update_time: "TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP",
        table_options: " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin",
    };
    const TABLE_EXISTS: &str =
        "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?";
    const CATALOGUE: Catalogue = catalogue::CATALOGUE;
    const FIND_COLUMN: &str = column::FIND;
    const NEXT_ID: &str = "SELECT auto_increment FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?";
    const NOW_UNIX_MS: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000";
    // Without the short timeout, a node that freezes here would keep the row locked for hours.
    const BEGIN: &[&str] = &["SET wait_timeout = 5", "BEGIN"];
    const COMMIT: &[&str] = &["COMMIT", "SET wait_timeout = DEFAULT"];
    const FROM_PRIMARY: &str = Self::LOCKING;
    const UNLESS_TAKEN: &str = "";
    const SERIAL: &str = "BIGINT NOT NULL AUTO_INCREMENT";
    const TLS_NOTE: &str = ", as MySQL 5.7 may need, whose ciphers are often too old";
    const PROBES: Option<&Probes> = Some(&facts::PROBES);

    fn is_lossless(&self) -> bool {
        self.server.is_lossless
    }

    fn group(&self) -> Option<&'static Group> {
        self.has_group.load(Relaxed).then_some(&facts::GROUP)
    }

    fn keys(store: &Sql<Self>) -> &dyn Keys {
        store
    }

    fn bytewise(text: &str) -> String {
        format!("CAST(CONVERT({text} USING utf8mb4) AS BINARY)")
    }

    fn to_unix_ms(timestamp: &str) -> String {
        format!("CAST(UNIX_TIMESTAMP({timestamp}) * 1000 AS SIGNED)")
    }

    fn name_literal(name: &str) -> String {
        Self::literal(name.as_bytes())
    }

    fn add_and_return(table: &str, column: &str, rest: &str) -> String {
        format!("UPDATE {table} SET {column} = LAST_INSERT_ID({column} + ?){rest}")
    }

    fn insert_and_return(insert: &str, _id: &str) -> String {
        insert.to_owned()
    }

    /// Rights are checked when a statement is prepared.
    fn creation_check(definition: &str) -> String {
        format!("PREPARE creation FROM '{}'", definition.replace('\'', "''"))
    }

    async fn run(connection: &mut MySqlConnection, sql: &str, args: &[Arg<'_>]) -> sqlx::Result<Reply> {
        let (rows, done) = fetch::<sqlx::MySql>(connection, sql, args, cell).await?;
        let insert_id = done.last_insert_id().try_into().ok();
        Ok(Reply { rows, affected: done.rows_affected(), insert_id, stamp: None })
    }

    /// A statement log would replay the condition on the replica, where it is false. The other formats log
    /// rows for a statement that calls `UUID_SHORT()`, and the condition fails if the format has changed.
    fn guarded(sql: &str, sign: &str) -> Option<String> {
        let logs_rows = sign.starts_with("ROW ") || sign.starts_with("MIXED ");
        (logs_rows && sql.starts_with("UPDATE "))
            .then(|| format!("{sql} AND {} = {}", Self::bytewise(facts::PROBES.sign), Self::bytewise("?")))
    }

    /// There is no RETURNING. Two statements in one packet take one trip and reach one server, but
    /// cannot be prepared.
    async fn write_returning(
        connection: &mut MySqlConnection,
        sql: &str,
        args: &[Arg<'_>],
        extra: &str,
    ) -> sqlx::Result<Reply> {
        Self::run(connection, &format!("{}; SELECT {extra}", with_literals(sql, args)), &[]).await
    }

    fn fault(error: &dyn sqlx::error::DatabaseError) -> Option<Fault> {
        Some(match error.try_downcast_ref::<MySqlDatabaseError>()?.number() {
            1146 => Fault::NoTable,
            1050 | 1062 => Fault::Taken,
            1267 | 1270 | 1300 | 1366 | 3854 | 3988 => Fault::Charset,
            1142 | 1143 | 1227 => Fault::Denied,
            1044..=1046 | 1049 | 1130 | 1251 | 1698 | 1820 | 1862 | 3118 | 3159 | 4151 => Fault::Login,
            1109 | 1123 | 1193 | 1235 | 1305 | 1370 | 3167 => Fault::Lacking,
            1213 | 3101 => Fault::Conflict,
            // A commit fails with InnoDB's code for a deadlock if another member's has taken its locks.
            1180 if error.message().contains(" 149 ") => Fault::Conflict,
            1264 => Fault::Range,
            1054 | 1364 | 1406 => Fault::Shape,
            _ => return None,
        })
    }

    async fn own_counter(store: &Sql<Self>, place: &Place, stripe: Stripe) -> Result<Option<OwnCounter>> {
        column::own_counter(store, place, stripe).await
    }

    async fn inspect(store: &Sql<Self>) -> Result<Vec<Finding>> {
        inspect::inspect(store).await
    }
}
