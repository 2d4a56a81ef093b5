//! Counters, as rows of Leaf's table, TinyID's or fahao's own.
//!
//! An ordinary reservation is one UPDATE that commits by itself: one trip, nothing to retry under
//! contention, and no lock that a frozen node could keep from the others. Only a jump, or a range
//! cut short by the ceiling, needs a transaction. Where a name may have several rows, they are read
//! first, so that a refusal changes none.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;

use super::conflicts::Conflicts;
use super::driver::{Arg, Fault, Reply, explain};
use super::schema::{COUNTERS, LEAF_ALLOC};
use super::shape::Shape;
use super::stamps::{Plain, Signed};
use super::{Attempt, Dialect, Proof, Sql};
use crate::{Bump, Bumped, Counter, Counters, Error, ErrorKind, Result, Stamped, Table};

/// Adds `width` to the counter `name`, if it stands within `from` and is striped as expected.
struct Shift<'a> {
    name: &'a str,
    from: RangeInclusive<u64>,
    width: u64,
    stride: u64,
    offset: u64,
}

impl<'a> Shift<'a> {
    /// Covers every value at which `bump` is a plain addition.
    fn of(name: &'a str, bump: Bump, stride: u64, offset: u64) -> Option<Self> {
        let from = bump.floor..=bump.at_most.min(bump.ceiling - bump.width);
        (bump.width > 0 && !from.is_empty()).then_some(Self { name, from, width: bump.width, stride, offset })
    }

    fn exactly(name: &'a str, Bumped { before, after, stride, offset }: Bumped) -> Self {
        Self { name, from: before..=before, width: after - before, stride, offset }
    }

    fn statement<D: Dialect>(&self, shape: &Shape) -> (String, [Arg<'a>; 7]) {
        let Shape { table, name, value, bias, stride, offset, touch, usable, .. } = shape;
        let (exact_name, exact_arg) = (D::bytewise(name), D::bytewise("?"));

        let rest = format!(
            "{touch} WHERE {name} = ? AND {exact_name} = {exact_arg} AND {value} BETWEEN ? AND ? \
             AND {stride} = ? AND {offset} = ?{usable}"
        );
        let args = [
            self.width.cast_signed().into(),
            self.name.into(),
            self.name.into(),
            (self.from.start().cast_signed() - bias).into(),
            (self.from.end().cast_signed() - bias).into(),
            self.stride.cast_signed().into(),
            self.offset.cast_signed().into(),
        ];
        (D::add_and_return(table, value, &rest), args)
    }

    /// `None` if no row was changed, or the reply does not say what it became.
    fn outcome(&self, shape: &Shape, reply: &Reply) -> Result<Option<Bumped>> {
        match reply.affected {
            0 => return Ok(None),
            1 => {}
            rows => return Err(Error::bad_row(self.name, format!("has {rows} rows"))),
        }
        let after = reply.number()?.saturating_add(shape.bias).cast_unsigned();
        let before = after.checked_sub(self.width).filter(|before| self.from.contains(before));
        Ok(before.map(|before| Bumped { before, after, stride: self.stride, offset: self.offset }))
    }
}

/// A reservation of `shape`, for the server to plan.
pub(super) fn sample_update<D: Dialect>(shape: &Shape) -> (String, [Arg<'static>; 7]) {
    Shift { name: "", from: 1..=1, width: 1, stride: 1, offset: 0 }.statement::<D>(shape)
}

impl<D: Dialect> Sql<D> {
    async fn matching_rows(&self, shape: &Shape, proof: Proof, sql: &str, args: &[Arg<'_>]) -> Result<Reply> {
        match &shape.foreign {
            Some((role, _)) => self.matching_in(*role, proof, sql, args).await,
            None => self.matching_with(proof, COUNTERS, sql, args).await,
        }
    }

    async fn shift(&self, shape: &Shape, shift: Option<Shift<'_>>) -> Result<Option<Stamped<Bumped>>> {
        let Some(shift) = shift.filter(|_| !self.drops_numbers.load(Relaxed)) else { return Ok(None) };
        let (sql, args) = shift.statement::<D>(shape);
        let reply = self.matching_rows(shape, Proof::Stamp, &sql, &args).await?;
        if let (2.., Some((role, _))) = (reply.affected, &shape.foreign) {
            // Its key has been dropped since the table was read.
            self.tables.forget(*role);
        }
        let bumped = shift.outcome(shape, &reply)?;
        // A trigger or a proxy can drop the number. That range is lost, and later ones are read under a lock.
        self.drops_numbers.fetch_or(reply.affected == 1 && bumped.is_none(), Relaxed);
        Ok(bumped.map(|value| Stamped { value, stamp: reply.stamp }))
    }

    /// Returns whether the row is new.
    async fn insert_counter(&self, table: Table, name: &str, value: u64, step: u32) -> Result<bool> {
        // A table with columns of its own refuses the row before it looks at the key.
        if table == Table::Plain && self.read(table, name).await?.is_some() {
            return Ok(false);
        }
        if self.shape(table).await?.is_none() {
            self.create_tables(LEAF_ALLOC).await?;
        }
        let shape =
            self.shape(table).await?.ok_or_else(|| Error::unavailable("the new table cannot be read"))?;
        let (sql, args, obstacle) = shape.insertion(name, value, step);
        if shape.foreign.is_none() {
            return Ok(self.insert(COUNTERS, &sql, &args).await?.affected == 1);
        }
        match (self.attempt_with(Proof::Stamp, &format!("{sql}{}", D::UNLESS_TAKEN), &args).await?, obstacle)
        {
            (Ok(reply), _) => Ok(reply.affected == 1),
            (Err((Fault::Taken, _)), _) => Ok(false),
            (Err((Fault::Shape, _)), Some(obstacle)) => Err(Error::bad_table(format!(
                "{obstacle}; insert the row {name:?} yourself, or give the column a default"
            ))),
            (Err((_, error)), _) => Err(error),
        }
    }

    /// Locks the row, since a compare-and-swap would never get its turn on a busy counter. Unless it
    /// succeeds, the caller rolls back or closes the connection.
    async fn bump_locked(
        &self,
        connection: &mut D::Connection,
        shape: &Shape,
        name: &str,
        bump: Bump,
    ) -> Result<Attempt<Stamped<Bumped>>> {
        let failed = |error| explain::<D>(&error);
        let sign = self.sign(connection).await?;
        for sql in D::BEGIN {
            D::run(connection, sql, &[]).await.map_err(failed)?;
        }
        // A transaction stays on one server, so this sign holds for the write too.
        let lock = shape.select_one(D::LOCKING);
        let (found, sign) =
            match Self::sort(Signed::<D>::run(&Plain(&lock, &[name.into()]), connection, sign).await)? {
                Ok(locked) => locked,
                Err(refusal) => return Ok(Err(refusal)),
            };
        let planned = shape.plan(name, bump, &found)?;
        if planned.after > planned.before {
            let (sql, args) = Shift::exactly(name, planned).statement::<D>(shape);
            match Self::sort(D::run(connection, &sql, &args).await)? {
                Ok(reply) if reply.affected == 1 => {}
                Ok(_) => {
                    return Err(Error::unavailable(format!(
                        "the counter {name:?} changed while it was locked"
                    )));
                }
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        for sql in D::COMMIT {
            if let Err(refusal) = Self::sort(D::run(connection, sql, &[]).await)? {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(Stamped { value: planned, stamp: self.stamp(connection, sign).await? }))
    }
}

#[async_trait]
impl<D: Dialect> Counters for Sql<D> {
    async fn create(&self, table: Table, name: &str, value: u64, step: u32) -> Result<()> {
        if self.insert_counter(table, name, value, step).await? {
            return Ok(());
        }
        match self.read(table, name).await? {
            Some(counter) if counter.name == name => Ok(()),
            Some(Counter { name: other, .. }) => Err(Error::new(
                ErrorKind::Spelling,
                format!("the table takes {name:?} for its row {other:?}; use that spelling, or another name"),
            )),
            None => Err(Error::unavailable(format!("the counter {name:?} exists but cannot be read"))),
        }
    }

    async fn bump(&self, table: Table, name: &str, bump: Bump) -> Result<Stamped<Bumped>> {
        let shape = &self.shape(table).await?.ok_or_else(|| Error::missing(name))?;
        let looks_first = table == Table::TinyId || !shape.is_keyed;
        if !looks_first && let Some(bumped) = self.shift(shape, Shift::of(name, bump, 1, 0)).await? {
            return Ok(bumped);
        }
        let look = shape.select_one(D::FROM_PRIMARY);
        let found = self.matching_rows(shape, Proof::Stamp, &look, &[name.into()]).await?;
        let planned = shape.plan(name, bump, &found)?;
        if planned.after == planned.before {
            return Ok(Stamped { value: planned, stamp: found.stamp });
        }
        if looks_first
            && let Some(bumped) =
                self.shift(shape, Shift::of(name, bump, planned.stride, planned.offset)).await?
        {
            return Ok(bumped);
        }
        let (mut loan, mut conflicts) = (self.pool.take().await?, Conflicts::default());
        let outcome = loop {
            match self.bump_locked(&mut loan.connection, shape, name, bump).await {
                Ok(Err((Fault::Conflict, _))) => conflicts.stand_back::<D>(&mut loan.connection).await?,
                outcome => break outcome.and_then(|attempt| attempt.map_err(|(_, error)| error)),
            }
        };
        loan.settle(outcome)
    }

    async fn read(&self, table: Table, name: &str) -> Result<Option<Counter>> {
        let Some(shape) = self.shape(table).await? else { return Ok(None) };
        let found = self.matching_rows(&shape, Proof::None, &shape.select_one(""), &[name.into()]).await?;
        Ok(shape.exactly(name, &found).or_else(|| found.rows.first().map(|row| shape.counter(row))))
    }

    async fn counters(&self, table: Table, after: &str, limit: usize) -> Result<Vec<Counter>> {
        let Some(shape) = self.shape(table).await? else { return Ok(Vec::new()) };
        let name = if table == Table::Private { shape.name.clone() } else { D::bytewise(&shape.name) };
        let sql = format!("{} WHERE {name} > {} ORDER BY {name} LIMIT ?", shape.select(), D::bytewise("?"));
        let mut counters: Vec<Counter> = Vec::new();
        // The rows of one name are one counter, and a short page would read as the last.
        while counters.len() < limit {
            let after = counters.last().map_or(after, |last| &last.name);
            // One more shows whether the last name has another row.
            let wanted = limit - counters.len() + 1;
            let rows = self
                .matching_rows(&shape, Proof::None, &sql, &[after.into(), (wanted as i64).into()])
                .await?
                .rows;
            for counter in rows.iter().map(|row| shape.counter(row)) {
                match counters.last_mut().filter(|last| last.name == counter.name) {
                    Some(last) => last.rows += 1,
                    None => counters.push(counter),
                }
            }
            if rows.len() < wanted {
                break;
            }
        }
        counters.truncate(limit);
        Ok(counters)
    }
}
