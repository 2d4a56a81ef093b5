//! SQLite, MySQL and PostgreSQL: one implementation, over a [`Dialect`] for what differs.

mod archive;
mod column;
mod conflicts;
mod counters;
mod driver;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod keys;
mod ledgers;
#[cfg(feature = "mysql")]
pub(crate) mod mysql;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod records;
mod rehearsal;
mod schema;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod server;
mod shape;
mod splitting;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
mod stamps;
mod tables;
mod worker_node;

use async_trait::async_trait;

use self::column::Place;
use self::driver::{Arg, Fault, Reply};
use self::schema::{KEYS, Types};
use self::stamps::{Known, Probes};
use self::tables::{Catalogue, Role, Tables};
use crate::pool::{Dial, Loan, Pool};
use crate::store::{needless, note_lossless};
use crate::{
    Act, Archive, Column, ColumnName, Error, ErrorKind, Finding, Keys, Ledgers, Neighbours, Options,
    OwnCounter, Result, ServerFacts, Store, Stripe,
};

/// The outcome of a statement that the server answered. The error is a refusal.
type Attempt<T> = std::result::Result<T, (Fault, Error)>;

/// The same, where any error of the server's is a refusal, known or not.
type Answer = std::result::Result<Reply, (Option<Fault>, Error)>;

/// Whether a reply must have the stamp of its server.
#[derive(Clone, Copy)]
enum Proof {
    None,
    Stamp,
}

/// Servers that agree on each commit, and may all take writes.
struct Group {
    /// An expression for its name, which is refused unless the server is a working member.
    name: &'static str,
    /// An assignment that changes a counter's row and not its value. Members share no locks, so two
    /// transactions exclude each other only by writing one row.
    touch: &'static str,
}

/// What differs between the databases. Statements mark their arguments with `?`.
#[async_trait]
trait Dialect: Dial + Sized {
    const TYPES: Types;
    const IS_LOCAL: bool = false;
    /// Yields a row if the table named by its argument exists.
    const TABLE_EXISTS: &str;
    const CATALOGUE: Catalogue;
    /// Yields the next automatic ID of the table named by its argument, if that is known.
    const NEXT_ID: &str;
    /// For a schema, which is empty for those in reach, a table and a column, each in any case: the three as the
    /// database spells them, and the column's type.
    const FIND_COLUMN: &str;
    const NOW_UNIX_MS: &str;
    const BEGIN: &[&str];
    const COMMIT: &[&str] = &["COMMIT"];
    /// Ends a SELECT that locks its row until the transaction ends.
    const LOCKING: &str = " FOR UPDATE";
    /// Ends a SELECT that must not be answered by a replica.
    const FROM_PRIMARY: &str = "";
    /// Ends an INSERT whose key may be taken, where that keeps errors out of the server's log.
    const UNLESS_TAKEN: &str = " ON CONFLICT DO NOTHING";
    /// The type of a key that numbers itself.
    const SERIAL: &str;
    /// Ends the advice after a failed handshake.
    const TLS_NOTE: &str = "";
    /// `None` where no write can be lost.
    const PROBES: Option<&Probes> = None;

    /// The types for a new table, once a server has been dialled.
    fn types(&self) -> Types {
        Self::TYPES
    }

    /// Whether the URL says `failover=lossless`.
    fn is_lossless(&self) -> bool {
        false
    }

    /// `None` unless a server that was dialled can be in a group.
    fn group(&self) -> Option<&'static Group> {
        None
    }

    fn keys(store: &Sql<Self>) -> &dyn Keys;

    /// The first space of keys after `after`.
    async fn next_key_space(store: &Sql<Self>, after: &str) -> Result<Option<String>> {
        store.next_space_in(KEYS, "space", Self::name_literal(after)).await
    }

    /// Limits a page, such that it is read in the order of the primary key.
    fn limit(rows: usize) -> String {
        rows.to_string()
    }

    /// `text`, such that it compares and sorts as UTF-8 bytes.
    fn bytewise(text: &str) -> String;

    fn to_unix_ms(timestamp: &str) -> String;

    /// Bytes in a statement, which need no escaping under any character set or SQL mode.
    fn literal(bytes: &[u8]) -> String {
        format!("X'{}'", const_hex::encode(bytes))
    }

    /// The same for the name of one of fahao's own counters.
    fn name_literal(name: &str) -> String;

    /// What follows FROM in the queries for those of `rows`, a table with a condition, that have a series and one of its values.
    fn with_values(rows: &str, wanted: &[(String, &[u64])]) -> Vec<String> {
        let of_series = |(series, values): &(String, &[u64])| {
            let values = values.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
            format!("{rows} AND series = {series} AND value IN ({values})")
        };
        wanted.iter().map(of_series).collect()
    }

    /// A column of bytes in hexadecimal.
    fn to_hex(column: &str) -> String {
        format!("hex({column})")
    }

    /// An UPDATE that adds its first argument to `column`, and whose own reply carries the sum.
    fn add_and_return(table: &str, column: &str, rest: &str) -> String {
        format!("UPDATE {table} SET {column} = {column} + ?{rest} RETURNING CAST({column} AS BIGINT)")
    }

    /// An INSERT whose own reply carries the new row's `id`.
    fn insert_and_return(insert: &str, id: &str) -> String {
        format!("{insert} RETURNING CAST({id} AS BIGINT)")
    }

    /// A statement that creates nothing, and is denied or yields a row if `definition` would be denied.
    fn creation_check(definition: &str) -> String;

    async fn run(connection: &mut Self::Connection, sql: &str, args: &[Arg<'_>]) -> sqlx::Result<Reply>;

    /// Runs a write whose own reply has `extra` as its first column.
    async fn write_returning(
        connection: &mut Self::Connection,
        sql: &str,
        args: &[Arg<'_>],
        extra: &str,
    ) -> sqlx::Result<Reply> {
        let sql = match sql.split_once(" RETURNING ") {
            Some((write, columns)) => format!("{write} RETURNING {extra}, {columns}"),
            None => format!("{sql} RETURNING {extra}"),
        };
        Self::run(connection, &sql, args).await
    }

    /// `sql` with one more argument, `sign`, such that it writes only where that is the server's.
    /// For a dialect in which this is both safe and cheaper than [`Dialect::write_returning`].
    fn guarded(_sql: &str, _witness: &str) -> Option<String> {
        None
    }

    /// What a server's error code means to the caller.
    fn fault(error: &dyn sqlx::error::DatabaseError) -> Option<Fault>;

    /// The marker of a store that is a file.
    async fn file_marker(_store: &Sql<Self>, _is_leaving: bool) -> Result<Option<String>> {
        Ok(None)
    }

    /// What numbers the column at `place` by itself, and how to keep that to `stripe`.
    async fn own_counter(store: &Sql<Self>, place: &Place, stripe: Stripe) -> Result<Option<OwnCounter>>;

    async fn inspect(store: &Sql<Self>) -> Result<Vec<Finding>>;
}

struct Sql<D: Dialect> {
    /// Set once the reply to an UPDATE has lacked the counter's new value.
    drops_numbers: std::sync::atomic::AtomicBool,
    address: String,
    pool: Pool<D>,
    known: parking_lot::Mutex<Known>,
    tables: Tables,
}

impl<D: Dialect> Sql<D> {
    fn open(address: String, tables: Tables, dialect: D, options: &Options) -> Box<dyn Store> {
        let pool = Pool::new(dialect, options);
        Box::new(Self { address, pool, tables, known: Known::default().into(), drops_numbers: false.into() })
    }

    /// Tells a refusal, which is the inner error, from a failure.
    fn sort<T>(outcome: sqlx::Result<T>) -> Result<Attempt<T>> {
        match outcome {
            Ok(reply) => Ok(Ok(reply)),
            Err(error) => match error.as_database_error().and_then(D::fault) {
                Some(fault) => Ok(Err((fault, driver::explain::<D>(&error)))),
                None => Err(driver::explain::<D>(&error)),
            },
        }
    }

    /// Runs one statement, which commits by itself.
    async fn attempt_with(&self, proof: Proof, sql: &str, args: &[Arg<'_>]) -> Result<Attempt<Reply>> {
        let mut loan = self.pool.take().await?;
        let outcome = match proof {
            Proof::None => Self::sort(D::run(&mut loan.connection, sql, args).await),
            Proof::Stamp => self.run_stamped(&mut loan.connection, sql, args).await,
        };
        loan.settle(outcome)
    }

    async fn attempt(&self, sql: &str, args: &[Arg<'_>]) -> Result<Attempt<Reply>> {
        self.attempt_with(Proof::None, sql, args).await
    }

    async fn run(&self, sql: &str, args: &[Arg<'_>]) -> Result<Reply> {
        self.attempt(sql, args).await?.map_err(|(_, error)| error)
    }

    /// Runs a statement that a server may not know, as those that only speak another's protocol.
    async fn answer(&self, sql: &str, args: &[Arg<'_>]) -> Result<Answer> {
        let mut loan = self.pool.take().await?;
        let outcome = D::run(&mut loan.connection, sql, args).await;
        let is_answered = outcome.as_ref().err().is_none_or(|error| error.as_database_error().is_some());
        match Self::sort(outcome) {
            // An unknown error may have ended the session, so the connection is not used again.
            Err(error) if is_answered => Ok(Err((None, error))),
            outcome => Ok(loan.settle(outcome)?.map_err(|(fault, error)| (Some(fault), error))),
        }
    }

    /// The reply to such a statement, unless it was refused.
    async fn ask(&self, sql: &str, args: &[Arg<'_>]) -> Result<Option<Reply>> {
        self.answer(sql, args).await.map(Answer::ok)
    }

    /// Runs a SELECT or an UPDATE, which matches nothing if `table` is missing or cannot hold an argument.
    async fn matching_with(&self, proof: Proof, table: &str, sql: &str, args: &[Arg<'_>]) -> Result<Reply> {
        match self.attempt_with(proof, sql, args).await? {
            Ok(reply) => Ok(reply),
            Err((Fault::Charset, _)) => Ok(Reply::default()),
            Err((fault, _)) if self.is_missing(table, fault).await? => Ok(Reply::default()),
            Err((_, error)) => Err(error),
        }
    }

    async fn matching(&self, table: &str, sql: &str, args: &[Arg<'_>]) -> Result<Reply> {
        self.matching_with(Proof::None, table, sql, args).await
    }

    /// Runs a stamped INSERT, creating `table` if need be. It affects no row if the key was taken.
    async fn insert(&self, table: &str, sql: &str, args: &[Arg<'_>]) -> Result<Reply> {
        let sql = format!("{sql}{}", D::UNLESS_TAKEN);
        let mut outcome = self.attempt_with(Proof::Stamp, &sql, args).await?;
        if let Err((fault, _)) = outcome
            && self.is_missing(table, fault).await?
        {
            self.create_tables(table).await?;
            outcome = self.attempt_with(Proof::Stamp, &sql, args).await?;
        }
        match outcome {
            Ok(reply) => Ok(reply),
            Err((Fault::Taken, _)) => Ok(Reply::default()),
            Err((_, error)) => Err(error),
        }
    }

    /// MySQL tells an account with rights on single tables that a missing table is forbidden.
    async fn is_missing(&self, table: &str, fault: Fault) -> Result<bool> {
        Ok(fault == Fault::NoTable || (fault == Fault::Denied && !self.exists(table).await?))
    }

    /// Ends a call on the `table` of keys or of ledgers. A refusal may leave a transaction open, so
    /// then the connection is closed.
    async fn end_loan<T>(&self, table: &str, loan: Loan<'_, D>, outcome: Result<Attempt<T>>) -> Result<T> {
        let (fault, error) = match outcome {
            Ok(Ok(done)) => return loan.settle(Ok(done)),
            Ok(Err(refusal)) => refusal,
            Err(error) => return loan.settle(Err(error)),
        };
        drop(loan);
        Err(match fault {
            _ if self.is_missing(table, fault).await? => {
                Error::new(ErrorKind::Missing, format!("there is no table {table}; restore it"))
            }
            Fault::Denied | Fault::Shape => Error::bad_table(error.message),
            _ => error,
        })
    }

    async fn exists(&self, table: &str) -> Result<bool> {
        Ok(!self.run(D::TABLE_EXISTS, &[table.into()]).await?.rows.is_empty())
    }

    async fn read_tokens(&self) -> Result<Vec<(String, String)>> {
        let Some(table) = self.table(Role::TinyIdTokens).await? else { return Ok(Vec::new()) };
        let [token, biz_type] = ["token", "biz_type"].map(|column| D::bytewise(&table.sql_of(column)));
        let order = table.column("id").map_or("1", |id| &id.sql);
        let sql = format!("SELECT {token}, {biz_type} FROM {} ORDER BY {order}", table.sql);
        let rows = self.matching_in(Role::TinyIdTokens, Proof::None, &sql, &[]).await?.rows;
        Ok(rows.iter().map(|row| (row.text(0), row.text(1))).collect())
    }
}

#[async_trait]
impl<D: Dialect> Store for Sql<D> {
    fn address(&self) -> &str {
        &self.address
    }

    fn is_local(&self) -> bool {
        D::IS_LOCAL
    }

    fn keys(&self) -> Result<&dyn Keys> {
        Ok(D::keys(self))
    }

    fn ledgers(&self) -> Result<&dyn Ledgers> {
        Ok(self)
    }

    fn archive(&self) -> Result<&dyn Archive> {
        Ok(self)
    }

    async fn unix_ms(&self) -> Result<i64> {
        self.run(&format!("SELECT {}", D::NOW_UNIX_MS), &[]).await?.number()
    }

    async fn inspect(&self) -> Result<Vec<Finding>> {
        let mut findings = D::inspect(self).await?;
        findings.extend(self.inspect_splitting().await?);
        findings.extend(self.inspect_stamp().await?);
        if self.pool.dialer.is_lossless() {
            note_lossless(&mut findings);
        }
        Ok(findings)
    }

    async fn rehearse(&self, act: Act<'_>) -> Result<Vec<Finding>> {
        self.rehearse_act(act).await
    }

    async fn facts(&self) -> Result<ServerFacts> {
        match D::PROBES {
            Some(probes) => self.read_facts(probes).await,
            None => {
                let marker = D::file_marker(self, false).await?;
                Ok(ServerFacts { marker, ..needless(&self.address, self.unix_ms().await?) })
            }
        }
    }

    async fn leave(&self) -> Result<()> {
        D::file_marker(self, true).await.map(drop)
    }

    fn redial(&self) {
        self.pool.redial();
    }

    async fn neighbours(&self) -> Result<Neighbours> {
        Ok(Neighbours {
            leaf_alloc: self.name_of(Role::Leaf).await?.is_some(),
            tiny_id: self.name_of(Role::TinyId).await?.is_some(),
            worker_node: self.name_of(Role::Workers).await?.is_some(),
            leaf_path: false,
        })
    }

    async fn column(&self, name: &ColumnName, stripe: Stripe) -> Result<Column> {
        self.read_column(name, stripe).await
    }

    async fn tiny_id_tokens(&self) -> Result<Vec<(String, String)>> {
        self.read_tokens().await
    }

    async fn new_worker_node(&self, host: &str) -> Result<u64> {
        self.insert_worker(host).await
    }

    async fn next_worker_node(&self) -> Result<u64> {
        self.rehearse_worker().await
    }
}
