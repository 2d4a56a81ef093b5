//! Arguments, rows and errors, in one form for the three drivers.

use futures_util::TryStreamExt;
use sqlx::{Arguments, AssertSqlSafe, Database, Either, Encode, Executor, Row as _, Type};

use super::Dialect;
use crate::{Error, ErrorKind, Result, Stamp};

#[derive(Clone, Copy)]
pub(super) enum Arg<'a> {
    Number(i64),
    Text(&'a str),
}

impl From<i64> for Arg<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for Arg<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

/// Every cell is text, since other programs' tables come with any integer width and collation.
pub(super) struct Row(pub Vec<Option<String>>);

impl Row {
    pub fn optional(&self, column: usize) -> Option<&str> {
        self.0.get(column)?.as_deref()
    }

    pub fn text(&self, column: usize) -> String {
        self.optional(column).unwrap_or_default().to_owned()
    }

    pub fn number(&self, column: usize) -> Option<i64> {
        let text = self.optional(column)?;
        // A decimal column may have a scale.
        let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
        whole.map_or(text, |(whole, _)| whole).parse().ok()
    }
}

#[derive(Default)]
pub(super) struct Reply {
    pub rows: Vec<Row>,
    pub affected: u64,
    /// What MySQL sends in place of a RETURNING row.
    pub insert_id: Option<i64>,
    /// Only where it was asked for.
    pub stamp: Option<Stamp>,
}

impl Reply {
    /// Removes the first column, and the rows that have no other. Returns one of its cells.
    pub fn take_first_column(&mut self) -> Option<String> {
        let mut cell = None;
        self.rows.retain_mut(|Row(cells)| {
            cell = cells.drain(..cells.len().min(1)).next().flatten();
            !cells.is_empty()
        });
        cell
    }

    /// The one number that the statement yields.
    pub fn number(&self) -> Result<i64> {
        let number = self.rows.first().map_or(self.insert_id, |row| row.number(0));
        number.ok_or_else(|| Error::unavailable("the reply lacks its number"))
    }
}

/// A refusal that wrote nothing and leaves the connection fit for use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    NoTable,
    /// The key or the table's name is in use.
    Taken,
    /// The column's character set cannot hold an argument.
    Charset,
    Denied,
    /// The account, the password or the database is wrong.
    Login,
    /// A table or a file is not what its name promises.
    Shape,
    /// A number does not fit its column.
    Range,
    /// The server has no such function or variable.
    Lacking,
    /// It was rolled back in favour of another transaction, and may be tried again.
    Conflict,
}

/// Runs `sql` to its very end: the commit of a lone statement can still fail after its last row.
/// Of several statements, the result is the first one's.
pub(super) async fn fetch<Db: Database>(
    connection: &mut Db::Connection,
    sql: &str,
    args: &[Arg<'_>],
    cell: fn(&Db::Row, usize) -> Option<String>,
) -> sqlx::Result<(Vec<Row>, Db::QueryResult)>
where
    for<'c> &'c mut Db::Connection: Executor<'c, Database = Db>,
    for<'q> i64: Encode<'q, Db> + Type<Db>,
    for<'q> String: Encode<'q, Db> + Type<Db>,
{
    let mut bound = Db::Arguments::default();
    for arg in args {
        match *arg {
            Arg::Number(number) => bound.add(number),
            Arg::Text(text) => bound.add(text.to_owned()),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    let mut parts = connection.fetch_many((AssertSqlSafe(sql), (!args.is_empty()).then_some(bound)));
    let (mut rows, mut result) = (Vec::new(), None);
    while let Some(part) = parts.try_next().await? {
        match part {
            Either::Left(done) => result = result.or(Some(done)),
            Either::Right(row) => rows.push(Row((0..row.len()).map(|column| cell(&row, column)).collect())),
        }
    }
    Ok((rows, result.unwrap_or_default()))
}

pub(super) fn explain<D: Dialect>(error: &sqlx::Error) -> Error {
    let Some(refusal) = error.as_database_error() else {
        return match error {
            sqlx::Error::Configuration(_) => Error::config(format!("{error}; correct the URL")),
            sqlx::Error::Tls(_) => tls_failure::<D>(error),
            // rustls reports a refused certificate or handshake in this form.
            sqlx::Error::Io(io) if io.kind() == std::io::ErrorKind::InvalidData => tls_failure::<D>(io),
            sqlx::Error::Decode(flaw) => {
                Error::bad_table(format!("{flaw}; correct it in the store, or restore that"))
            }
            sqlx::Error::Io(io) => Error::unavailable(io),
            _ => Error::unavailable(error),
        };
    };
    let step = match D::fault(refusal) {
        None | Some(Fault::Lacking | Fault::Conflict) => return Error::unavailable(refusal.message()),
        Some(Fault::Range) => {
            return Error::new(
                ErrorKind::BadRow,
                format!("{}; widen the column to BIGINT", refusal.message()),
            );
        }
        Some(Fault::Login) => "check the user, the password and the database in the URL",
        Some(Fault::Denied) => "grant the account SELECT, INSERT and UPDATE on the table",
        Some(Fault::Charset) => "choose a name that the table's character set can hold",
        Some(Fault::NoTable | Fault::Taken | Fault::Shape) => "check that the URL names the right database",
    };
    Error::config(format!("{}; {step}", refusal.message()))
}

fn tls_failure<D: Dialect>(cause: &dyn std::error::Error) -> Error {
    Error::config(format!(
        "TLS failed: {cause}; check ssl-ca and the host name, or go without by ssl-mode=disabled{}",
        D::TLS_NOTE
    ))
}
