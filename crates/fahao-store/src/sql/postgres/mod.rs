//! PostgreSQL.
//!
//! A late call is never cancelled, only disconnected: a commit that is cancelled while it waits for
//! a synchronous standby reports success without having reached it.

mod catalogue;
mod column;
mod facts;
mod inspect;
mod keys;
mod pooling;
mod warnings;

use std::fmt::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow, PgSslMode};
use sqlx::{ConnectOptions, Connection, Row};
use tokio::sync::OnceCell;

use super::column::Place;
use super::driver::{Arg, Fault, Reply, explain, fetch};
use super::schema::Types;
use super::server::{Server, TlsMode, list, sessions};
use super::stamps::Probes;
use super::tables::Catalogue;
use super::{Dialect, Sql};
use crate::pool::Dial;
use crate::{Error, Finding, Keys, Options, OwnCounter, Result, Store, Stripe};

/// Keeps Pgpool-II from sending a read to a standby. It must begin the statement.
const TO_PRIMARY: &str = "/*NO LOAD BALANCE*/";

pub(crate) fn open(url: &str, options: &Options) -> Result<Box<dyn Store>> {
    let (server, tables) = Server::parse(url, "postgres", 5432, options)?;
    let postgres = Postgres {
        server,
        patience: options.timeout / 3,
        keeps_sessions: OnceCell::new(),
        is_cockroach: false.into(),
    };
    Ok(Sql::open(postgres.server.address.clone(), tables, postgres, options))
}

struct Postgres {
    server: Server,
    patience: Duration,
    /// Set once no pooler has been found to swap them.
    keeps_sessions: OnceCell<()>,
    is_cockroach: AtomicBool,
}

impl Postgres {
    fn connect_options(&self) -> Result<PgConnectOptions> {
        let Server { host, socket, user, password, database, tls_mode, tls, .. } = &self.server;
        let mode = match tls_mode {
            TlsMode::Disabled => PgSslMode::Disable,
            TlsMode::Preferred => PgSslMode::Prefer,
            TlsMode::Required => PgSslMode::Require,
            TlsMode::VerifyCa => PgSslMode::VerifyCa,
            TlsMode::VerifyIdentity => PgSslMode::VerifyFull,
        };
        let mut options = PgConnectOptions::new_without_pgpass().application_name("fahao").ssl_mode(mode);
        // PgBouncer refuses a client that sends this, and fahao reads no floats.
        options = options.extra_float_digits(None);
        options = options.host(&host.name).port(host.port).database(database).disable_statement_logging();
        options = user.iter().map(String::as_str).fold(options, PgConnectOptions::username);
        options = password.iter().map(String::as_str).fold(options, PgConnectOptions::password);
        options = socket.iter().fold(options, PgConnectOptions::socket);
        let pems = tls.read()?;
        options = pems.ca.into_iter().fold(options, PgConnectOptions::ssl_root_cert_from_pem);
        Ok(match pems.identity {
            Some((cert, key)) => options.ssl_client_cert_from_pem(cert).ssl_client_key_from_pem(key),
            None => options,
        })
    }
}

#[async_trait]
impl Dial for Postgres {
    type Connection = PgConnection;

    async fn dial(&self) -> Result<PgConnection> {
        // synchronous_commit is set even where it is on, so that a reload cannot turn it off under us.
        let session = format!(
            "SELECT version(), \
             set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false); \
             SET default_transaction_isolation = 'read committed'; SET lock_timeout = '{}s'; \
             SET idle_in_transaction_session_timeout = '5s'",
            self.server.lock_wait_s
        );
        let options = self.connect_options()?;
        let failed = |error| explain::<Self>(&error);
        let mut connection = options.connect().await.map_err(failed)?;
        self.keeps_sessions
            .get_or_try_init(|| pooling::check(&mut connection, &options, self.patience))
            .await?;
        let version = Self::run(&mut connection, &session, &[]).await.map_err(failed)?.rows;
        self.is_cockroach.store(version.iter().any(|row| row.text(0).contains("CockroachDB")), Relaxed);
        if let Some(schema) = &self.server.schema {
            let set = "SELECT set_config('search_path', ?, false)";
            Self::run(&mut connection, set, &[schema.as_str().into()]).await.map_err(failed)?;
            let absent = Self::run(&mut connection, "SELECT 1 WHERE current_schema() IS NULL", &[]).await;
            if !absent.map_err(failed)?.rows.is_empty() {
                return Err(Error::config(format!(
                    "the account may use no schema {schema}; grant it USAGE, or correct the URL, where a name with \
                     capitals needs double quotes"
                )));
            }
        }
        Ok(connection)
    }

    async fn is_alive(&self, connection: &mut PgConnection) -> bool {
        connection.ping().await.is_ok()
    }

    async fn session(&self, connection: &mut PgConnection) -> Result<Option<i64>> {
        Ok(sessions::<Self>(connection, "SELECT pg_backend_pid()").await?.pop())
    }

    async fn still_busy(&self, connection: &mut PgConnection, closed: &[i64]) -> Result<Vec<i64>> {
        let sql =
            format!("SELECT pid FROM pg_stat_activity WHERE state = 'active' AND pid IN {}", list(closed));
        sessions::<Self>(connection, &sql).await
    }
}

fn cell(row: &PgRow, column: usize) -> Option<String> {
    row.try_get::<Option<String>, _>(column).unwrap_or_else(|_| {
        let number = row.try_get::<i64, _>(column).or_else(|_| row.try_get::<i32, _>(column).map(i64::from));
        number.or_else(|_| row.try_get::<i16, _>(column).map(i64::from)).ok().map(|number| number.to_string())
    })
}

fn number_arguments(sql: &str) -> String {
    let mut parts = sql.split('?');
    let mut numbered = parts.next().unwrap_or_default().to_owned();
    for (number, part) in (1..).zip(parts) {
        let _ = write!(numbered, "${number}{part}");
    }
    numbered
}

#[async_trait]
impl Dialect for Postgres {
    const TYPES: Types = Types {
        space: "VARCHAR(32) COLLATE \"C\"",
        key: "VARCHAR(160) COLLATE \"C\"",
        bytes: "BYTEA",
        long_bytes: "BYTEA",
        tag: "VARCHAR(128) COLLATE \"C\"",
        value: "TEXT",
        update_time: "TIMESTAMPTZ NOT NULL DEFAULT CURRENT_TIMESTAMP",
        table_options: "",
    };
    const TABLE_EXISTS: &str = "SELECT 1 WHERE to_regclass(?) IS NOT NULL";
    const CATALOGUE: Catalogue = catalogue::CATALOGUE;
    const FIND_COLUMN: &str = column::FIND;
    const NEXT_ID: &str = "SELECT pg_sequence_last_value(pg_get_serial_sequence(quote_ident(?), 'id')) + 1";
    const NOW_UNIX_MS: &str = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";
    const BEGIN: &[&str] = &["BEGIN"];
    const SERIAL: &str = "BIGSERIAL";
    const PROBES: Option<&Probes> = Some(&facts::PROBES);

    /// CockroachDB compares text as bytes, and refuses a column that says so.
    fn types(&self) -> Types {
        match self.is_cockroach.load(Relaxed) {
            true => Types { space: "VARCHAR(32)", key: "VARCHAR(160)", tag: "VARCHAR(128)", ..Self::TYPES },
            false => Self::TYPES,
        }
    }

    fn is_lossless(&self) -> bool {
        self.server.is_lossless
    }

    fn keys(store: &Sql<Self>) -> &dyn Keys {
        store
    }

    /// A planner that knows the limit, and expects fewer rows, sorts the whole space for each page.
    fn limit(rows: usize) -> String {
        format!("(SELECT {rows})")
    }

    fn bytewise(text: &str) -> String {
        format!("CAST({text} AS TEXT) COLLATE \"C\"")
    }

    fn to_unix_ms(timestamp: &str) -> String {
        format!("CAST(EXTRACT(EPOCH FROM {timestamp}) * 1000 AS BIGINT)")
    }

    fn literal(bytes: &[u8]) -> String {
        format!("E'\\\\x{}'", const_hex::encode(bytes))
    }

    fn name_literal(name: &str) -> String {
        format!("convert_from({}, 'UTF8') COLLATE \"C\"", Self::literal(name.as_bytes()))
    }

    // With IN, a planner without statistics goes through all of a series to find them.
    fn with_values(rows: &str, wanted: &[(String, &[u64])]) -> Vec<String> {
        let pairs = wanted
            .iter()
            .flat_map(|(series, values)| values.iter().map(move |value| (&**series, value.to_string())));
        let (series, values): (Vec<_>, Vec<_>) = pairs.unzip();
        let (series, values) = (series.join(","), values.join(","));
        vec![format!(
            "unnest(CAST(ARRAY[{series}] AS BYTEA[]), CAST(ARRAY[{values}] AS BIGINT[])) AS wanted (its_series, its_value), \
             LATERAL (SELECT * FROM {rows} AND series = its_series AND value = its_value LIMIT 1) AS found"
        )]
    }

    fn to_hex(column: &str) -> String {
        format!("encode({column}, 'hex')")
    }

    fn creation_check(_definition: &str) -> String {
        "SELECT 1 WHERE has_schema_privilege(current_schema(), 'CREATE') IS NOT TRUE".into()
    }

    async fn run(connection: &mut PgConnection, sql: &str, args: &[Arg<'_>]) -> sqlx::Result<Reply> {
        let is_read = sql.starts_with("SELECT ");
        let sql = format!("{}{}", if is_read { TO_PRIMARY } else { "" }, number_arguments(sql));
        let statement = fetch::<sqlx::Postgres>(connection, &sql, args, |row, column| {
            warnings::forget();
            cell(row, column)
        });
        let (rows, done) = if is_read { statement.await? } else { warnings::heed(statement).await? };
        Ok(Reply { rows, affected: done.rows_affected(), ..Reply::default() })
    }

    fn fault(error: &dyn sqlx::error::DatabaseError) -> Option<Fault> {
        Some(match error.code()?.as_ref() {
            "42P01" => Fault::NoTable,
            "23505" | "42P07" | "42710" => Fault::Taken,
            "22P05" => Fault::Charset,
            // The second is a CREATE TABLE with no schema that the account may use.
            "42501" | "3F000" => Fault::Denied,
            "28000" | "28P01" | "3D000" => Fault::Login,
            "42883" | "42704" | "0A000" => Fault::Lacking,
            "40001" | "40P01" => Fault::Conflict,
            "22003" => Fault::Range,
            "42703" | "23502" | "22001" => Fault::Shape,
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
