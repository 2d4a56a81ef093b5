//! Keys on a server, as rows of `fahao_keys`. Each dialect has its own statements.

use async_trait::async_trait;

use super::conflicts::Conflicts;
use super::driver::Fault;
use super::schema::KEYS;
use super::stamps::Signed;
use super::{Attempt, Dialect, Sql};
use crate::{
    Addition, Error, ErrorKind, KeyName, KeyRow, KeySwap, Keys, Overwrite, Result, Rows, Stamped, Sweep,
};

/// The revision of the row by which a swap locks an absent key. Such a row is never committed.
pub(super) const ABSENT: i64 = -1;

/// What to do to keys of one space.
#[derive(Clone, Copy)]
pub(super) enum Call<'a> {
    Add(Addition, &'a [(&'a KeyName, u64)]),
    Read(&'a [&'a KeyName]),
    Write(Overwrite, &'a [(&'a KeyName, KeyRow)]),
    List(&'a KeyName, usize),
    Sweep(Sweep, &'a [&'a KeyName]),
    /// Locks and reads them all, in order, after statements that may begin a transaction.
    Lock(&'a str, &'a [&'a KeyName]),
}

/// What a call has brought back.
#[derive(Default)]
pub(super) struct Found {
    pub rows: Vec<(KeyName, KeyRow)>,
    pub now_ms: Option<i64>,
    pub sign: Option<String>,
}

impl Found {
    /// Takes in a row's cells, of which the last five are in the order of [`KeyRow`].
    pub fn add(&mut self, name: &[u8], number: impl Fn(usize) -> sqlx::Result<i64>) -> sqlx::Result<()> {
        let unsigned = |column| {
            let flaw = |_| format!("the key {} has a negative number", KeyName::from_stored(name));
            u64::try_from(number(column)?).map_err(|error| sqlx::Error::Decode(flaw(error).into()))
        };
        if number(2)? != ABSENT {
            let (generation, revision, next, skipped) =
                (unsigned(1)?, unsigned(2)?, unsigned(3)?, unsigned(4)?);
            let row = KeyRow { generation, revision, next, skipped, expires_ms: unsigned(5)?.cast_signed() };
            self.rows.push((KeyName::from_stored(name), row));
        }
        Ok(())
    }

    fn in_order<'a>(mut self, keys: impl Iterator<Item = &'a KeyName>) -> Rows {
        self.rows.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let mut rows = self.rows.into_iter().peekable();
        keys.map(|key| rows.next_if(|(found, _)| found == key).map(|(_, row)| row)).collect()
    }
}

/// A dialect whose keys are rows on a server.
#[async_trait]
pub(super) trait KeyStatements: Dialect {
    /// Makes `call` in one trip. The reply has the time, and the value of `sign` if it has read or changed a row.
    async fn on_keys(
        &self,
        connection: &mut Self::Connection,
        space: &str,
        call: Call<'_>,
        sign: &str,
    ) -> sqlx::Result<Found>;
}

struct OnKeys<'a, D>(&'a D, &'a str, Call<'a>);

#[async_trait]
impl<D: KeyStatements> Signed<D> for OnKeys<'_, D> {
    type Reply = Found;

    async fn run(
        &self,
        connection: &mut D::Connection,
        sign: Option<&str>,
    ) -> sqlx::Result<(Found, Option<String>)> {
        let Self(dialect, space, call) = *self;
        let mut found = dialect.on_keys(connection, space, call, sign.unwrap_or("NULL")).await?;
        let seen = found.sign.take();
        if sign.is_some() && seen.is_none() && !found.rows.is_empty() {
            return Err(std::io::Error::other("the reply does not say which server it is from").into());
        }
        Ok((found, seen))
    }
}

/// The statements that turn the rows which [`Call::Lock`] has left into those that `swaps` want.
fn swapping<D: Dialect>(space: &str, swaps: &[KeySwap<'_>]) -> Vec<String> {
    let statement = |(key, expected, new): &KeySwap<'_>| {
        let of_key = format!("space = {} AND name = {}", D::name_literal(space), D::literal(key.stored()));
        match new {
            Some(KeyRow { generation, revision, next, skipped, expires_ms }) => Some(format!(
                "UPDATE {KEYS} SET generation = {generation}, revision = {revision}, next_value = {next}, \
                 skipped = {skipped}, expires_ms = {expires_ms} WHERE {of_key}"
            )),
            None => expected.is_none().then(|| format!("DELETE FROM {KEYS} WHERE {of_key}")),
        }
    };
    swaps.iter().filter_map(statement).collect()
}

fn needs_deletion(harm: &str) -> Error {
    Error::bad_table(format!("{harm}; grant the account DELETE on {KEYS}"))
}

impl<D: KeyStatements> Sql<D> {
    async fn call(&self, space: &str, call: Call<'_>) -> Result<Stamped<Found>> {
        let mut loan = self.pool.take().await?;
        let outcome = self.run_signed(&mut loan.connection, &OnKeys(&self.pool.dialer, space, call)).await;
        self.end_loan(KEYS, loan, outcome).await
    }

    /// Unless it succeeds, the caller rolls back or closes the connection.
    async fn swap_locked(
        &self,
        connection: &mut D::Connection,
        spaces: &[(&str, &[KeySwap<'_>])],
    ) -> Result<Attempt<Stamped<bool>>> {
        let (mut begin, commit) = (D::BEGIN.join("; ") + "; ", D::COMMIT.join("; "));
        let (asked_sign, mut sign, mut value) = (self.sign(connection).await?, None, true);
        for (space, swaps) in spaces {
            let keys: Vec<_> = swaps.iter().map(|(key, ..)| *key).collect();
            let lock = OnKeys(&self.pool.dialer, space, Call::Lock(&begin, &keys));
            let found;
            (found, sign) = match Self::sort(lock.run(connection, asked_sign).await)? {
                Ok(locked) => locked,
                Err(refusal) => return Ok(Err(refusal)),
            };
            value &= swaps.iter().map(|(_, expected, _)| *expected).eq(found.in_order(keys.iter().copied()));
            begin.clear();
        }
        let writes = spaces.iter().flat_map(|(space, swaps)| swapping::<D>(space, swaps));
        let sql = match value && spaces.iter().flat_map(|(_, swaps)| *swaps).any(|(_, _, new)| new.is_some())
        {
            true => writes.chain([commit]).collect::<Vec<_>>().join("; "),
            false => commit.replacen("COMMIT", "ROLLBACK", 1),
        };
        match Self::sort(D::run(connection, &sql, &[]).await)? {
            Ok(_) => Ok(Ok(Stamped { value, stamp: self.stamp(connection, sign).await? })),
            Err((Fault::Denied, _)) => {
                Err(needs_deletion("a write that depends on an absent key is refused"))
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}

#[async_trait]
impl<D: KeyStatements> Keys for Sql<D> {
    /// One connection is left for the beats.
    fn calls_at_once(&self) -> usize {
        D::CONNECTIONS - 1
    }

    async fn create_keys(&self) -> Result<()> {
        self.create_tables(KEYS).await
    }

    async fn add_to_keys(
        &self,
        space: &str,
        addition: Addition,
        widths: &[(&KeyName, u64)],
    ) -> Result<Stamped<Rows>> {
        let Stamped { value, stamp } = self.call(space, Call::Add(addition, widths)).await?;
        Ok(Stamped { value: value.in_order(widths.iter().map(|(key, _)| *key)), stamp })
    }

    async fn read_keys(&self, space: &str, keys: &[&KeyName]) -> Result<Stamped<(Rows, i64)>> {
        let Stamped { value, stamp } = self.call(space, Call::Read(keys)).await?;
        let now_ms = value.now_ms.ok_or_else(|| Error::unavailable("the reply lacks the time"))?;
        Ok(Stamped { value: (value.in_order(keys.iter().copied()), now_ms), stamp })
    }

    async fn write_keys(
        &self,
        space: &str,
        overwrite: Overwrite,
        rows: &[(&KeyName, KeyRow)],
    ) -> Result<Stamped<Rows>> {
        let Stamped { value, stamp } = self.call(space, Call::Write(overwrite, rows)).await?;
        Ok(Stamped { value: value.in_order(rows.iter().map(|(key, _)| *key)), stamp })
    }

    async fn swap_keys(&self, spaces: &[(&str, &[KeySwap<'_>])]) -> Result<Stamped<bool>> {
        let (mut loan, mut conflicts) = (self.pool.take().await?, Conflicts::default());
        let outcome = loop {
            match self.swap_locked(&mut loan.connection, spaces).await {
                Ok(Err((Fault::Conflict, _))) => conflicts.stand_back::<D>(&mut loan.connection).await?,
                outcome => break outcome,
            }
        };
        self.end_loan(KEYS, loan, outcome).await
    }

    async fn list_keys(&self, space: &str, after: &KeyName, limit: usize) -> Result<Vec<(KeyName, KeyRow)>> {
        self.call(space, Call::List(after, limit)).await.map(|found| found.value.rows)
    }

    async fn sweep_keys(&self, space: &str, sweep: Sweep, keys: &[&KeyName]) -> Result<()> {
        self.call(space, Call::Sweep(sweep, keys)).await.map(drop).map_err(|error| match error.kind {
            ErrorKind::BadTable => needs_deletion("keys that have ended are not swept"),
            _ => error,
        })
    }
}
