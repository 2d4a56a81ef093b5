//! The stamp of the server that ran a statement.
//!
//! A proxy can swap its backend between two statements, so the proof must come with the write's own
//! reply. A stamp is too slow to read there. The write brings back a cheap *sign* instead, which
//! no other run of any server gives, and a full reading ties each new sign to its stamp.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::conflicts::Conflicts;
use super::driver::{Arg, Fault, Reply, explain};
use super::{Attempt, Dialect, Sql};
use crate::store::needless;
use crate::{Error, Finding, Result, ServerFacts, Stamp, Stamped, Stamping};

/// PostgreSQL has a sign for each connection.
const KEPT_SIGNS: usize = 16;
/// How long a refused reading is left alone, since each refusal is a line in the server's log.
const REFUSAL_LIFE: Duration = Duration::from_secs(60);

/// How to read a dialect's servers. The texts are SQL expressions, except the last.
pub(super) struct Probes {
    pub sign: &'static str,
    /// Changes with the server, and whenever it starts or recovers from a crash.
    pub run: &'static str,
    /// The same across restarts that lose nothing, and NULL where that is not certain.
    pub durable_server: &'static str,
    /// The part of that which a move to another address keeps, and a promotion does not.
    pub lineage: &'static str,
    pub label: &'static str,
    pub marker: &'static str,
    /// Whether a replica has its primary's marker.
    pub is_marker_shared: bool,
    /// 1 or 0.
    pub read_only: &'static str,
    /// What makes the stamp readable.
    pub grant: &'static str,
}

/// A statement that can bring back a sign.
#[async_trait]
pub(super) trait Signed<D: Dialect>: Sync {
    type Reply: Send;

    /// Runs it such that its own reply has the value of `sign`, if it finds or changes a row.
    async fn run(
        &self,
        connection: &mut D::Connection,
        sign: Option<&str>,
    ) -> sqlx::Result<(Self::Reply, Option<String>)>;
}

/// How much a reading asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Server,
    Stamp,
    Plain,
    /// For a server that only speaks the protocol. A write shows whether it is read-only.
    Time,
}

impl Probes {
    fn query(&self, depth: Depth, unix_ms: &str) -> String {
        let Self { sign, run, durable_server, lineage, label, marker, read_only, .. } = self;
        let rest = match depth {
            Depth::Server => format!(", {sign}, {run}, {label}, {durable_server}, {lineage}"),
            Depth::Stamp => format!(", {sign}, {run}"),
            Depth::Plain => String::new(),
            Depth::Time => return format!("SELECT {unix_ms}, 0"),
        };
        format!("SELECT {unix_ms}, {read_only}, {marker}{rest}")
    }

    /// The same columns for a member of `group`, whose name is the marker since the members' own differ.
    fn member_query(&self, group: &str, unix_ms: &str) -> String {
        let Self { sign, label, read_only, .. } = self;
        format!("SELECT {unix_ms}, {read_only}, {group}, {sign}, '', {label}")
    }
}

/// The facts in the reply to [`Probes::query`], and their sign.
fn parse(reply: &Reply, address: &str) -> Result<(ServerFacts, Option<String>)> {
    let row = reply.rows.first().ok_or_else(|| Error::unavailable("the reply lacks its row"))?;
    let (sign, run) = row.optional(3).zip(row.optional(4)).unzip();
    let read_only = row.number(1) != Some(0);
    let server = row.optional(6).filter(|_| !read_only);
    let facts = ServerFacts {
        stamping: run.map_or(Stamping::Unreadable, |run| Stamping::Stamped(Stamp::of(run))),
        server: server.map(str::to_owned),
        lineage: server.and(row.optional(7)).map(str::to_owned),
        label: row.optional(5).unwrap_or(address).to_owned(),
        marker: row.optional(2).map(str::to_owned),
        read_only,
        unix_ms: row.number(0).ok_or_else(|| Error::unavailable("the reply lacks the time"))?,
    };
    Ok((facts, sign.map(str::to_owned)))
}

/// What the readings so far have shown.
#[derive(Default)]
pub(super) struct Known {
    /// `None` before the first reading.
    stamping: Option<Stamping>,
    /// Those that came with this stamp, oldest first.
    signs: VecDeque<String>,
    /// The depth to fall back on, and when the one above it was refused.
    fallback: Option<(Depth, Instant)>,
}

impl Known {
    fn learn(&mut self, stamping: &Stamping, sign: Option<&String>) {
        if self.stamping.replace(stamping.clone()).as_ref() != Some(stamping) {
            self.signs.clear();
        }
        self.signs.retain(|known| Some(known) != sign);
        self.signs.extend(sign.cloned());
        if self.signs.len() > KEPT_SIGNS {
            self.signs.pop_front();
        }
    }

    /// `None` for a sign that no reading has shown. That of a group's member has no stamp.
    pub fn stamp_of(&self, sign: &String) -> Option<Option<Stamp>> {
        match self.stamping.as_ref().filter(|_| self.signs.contains(sign))? {
            Stamping::Stamped(stamp) => Some(Some(*stamp)),
            Stamping::Needless => Some(None),
            Stamping::Unreadable => None,
        }
    }

    fn latest(&self) -> Option<(String, Option<Stamp>)> {
        let sign = self.signs.back()?;
        Some((sign.clone(), self.stamp_of(sign)?))
    }

    fn depth(&self) -> Depth {
        let fallback = self.fallback.filter(|(_, since)| since.elapsed() < REFUSAL_LIFE);
        fallback.map_or(Depth::Server, |(depth, _)| depth)
    }
}

impl<D: Dialect> Sql<D> {
    pub(super) async fn read_facts(&self, probes: &Probes) -> Result<ServerFacts> {
        let mut loan = self.pool.take().await?;
        let outcome = self.read_on(&mut loan.connection, probes).await;
        Ok(loan.settle(outcome)?.0)
    }

    async fn read_on(
        &self,
        connection: &mut D::Connection,
        probes: &Probes,
    ) -> Result<(ServerFacts, Option<String>)> {
        let (facts, sign) = match self.read_member(connection, probes).await? {
            Some(reply) => {
                let (facts, sign) = parse(&reply, &self.address)?;
                (ServerFacts { stamping: Stamping::Needless, ..facts }, sign)
            }
            None => parse(&self.read_server(connection, probes).await?, &self.address)?,
        };
        if self.pool.dialer.is_lossless() {
            let marker = facts.marker.filter(|_| probes.is_marker_shared);
            let read_only = facts.read_only;
            return Ok((ServerFacts { marker, read_only, ..needless(&facts.label, facts.unix_ms) }, None));
        }
        self.known.lock().learn(&facts.stamping, sign.as_ref());
        Ok((facts, sign))
    }

    /// `None` unless the server is in a group that loses no commit.
    async fn read_member(&self, connection: &mut D::Connection, probes: &Probes) -> Result<Option<Reply>> {
        let Some(group) = self.pool.dialer.group() else { return Ok(None) };
        let sql = probes.member_query(group.name, D::NOW_UNIX_MS);
        Ok(Self::sort(D::run(connection, &sql, &[]).await)?.ok())
    }

    async fn read_server(&self, connection: &mut D::Connection, probes: &Probes) -> Result<Reply> {
        let first = self.known.lock().depth();
        let mut depth = first;
        let reply = loop {
            let outcome = D::run(connection, &probes.query(depth, D::NOW_UNIX_MS), &[]).await;
            depth = match (outcome, depth) {
                (Ok(reply), _) => break reply,
                (Err(sqlx::Error::Database(_)), Depth::Server) => Depth::Stamp,
                (Err(sqlx::Error::Database(_)), Depth::Stamp) => Depth::Plain,
                (Err(sqlx::Error::Database(_)), Depth::Plain) => Depth::Time,
                (Err(error), _) => return Err(explain::<D>(&error)),
            };
        };
        // Only now, since an error that ends the session says nothing of what the server can tell.
        if depth != first {
            self.known.lock().fallback = Some((depth, Instant::now()));
        }
        Ok(reply)
    }

    /// The expression that a statement should bring back, if the stamp is needed and can be read. A
    /// group's member gives one too, since a proxy could swap it for a server outside the group.
    pub(super) async fn sign(&self, connection: &mut D::Connection) -> Result<Option<&'static str>> {
        let Some(probes) = D::PROBES.filter(|_| !self.pool.dialer.is_lossless()) else { return Ok(None) };
        let known = self.known.lock().stamping.clone();
        let stamping = match known {
            Some(stamping) => stamping,
            None => self.read_on(connection, probes).await?.0.stamping,
        };
        Ok((stamping != Stamping::Unreadable).then_some(probes.sign))
    }

    /// The stamp for a sign that came on `connection`, which must be outside a transaction.
    pub(super) async fn stamp(
        &self,
        connection: &mut D::Connection,
        sign: Option<String>,
    ) -> Result<Option<Stamp>> {
        let (Some(sign), Some(probes)) = (sign, D::PROBES) else { return Ok(None) };
        let known = self.known.lock().stamp_of(&sign);
        if let Some(stamp) = known {
            return Ok(stamp);
        }
        let (facts, now) = self.read_on(connection, probes).await?;
        match facts.stamping {
            Stamping::Unreadable => Ok(None),
            _ if now != Some(sign) => Err(Error::unavailable("the server changed during the call")),
            Stamping::Stamped(stamp) => Ok(Some(stamp)),
            Stamping::Needless => Ok(None),
        }
    }

    /// Runs one statement. A reply that has found or changed a row has its stamp.
    pub(super) async fn run_stamped(
        &self,
        connection: &mut D::Connection,
        sql: &str,
        args: &[Arg<'_>],
    ) -> Result<Attempt<Reply>> {
        if let Some(reply) = self.run_guarded(connection, sql, args).await? {
            return Ok(Ok(reply));
        }
        let outcome = self.run_signed(connection, &Plain(sql, args)).await?;
        Ok(outcome.map(|Stamped { value, stamp }| Reply { stamp, ..value }))
    }

    /// The same for any `statement`.
    pub(super) async fn run_signed<S: Signed<D>>(
        &self,
        connection: &mut D::Connection,
        statement: &S,
    ) -> Result<Attempt<Stamped<S::Reply>>> {
        let mut conflicts = Conflicts::default();
        loop {
            let sign = self.sign(connection).await?;
            let mut outcome = Self::sort(statement.run(connection, sign).await)?;
            if sign.is_some() && matches!(outcome, Err((Fault::Denied | Fault::Lacking, _))) {
                // The right to the sign may have been taken away since the last reading.
                self.known.lock().stamping = None;
                if self.sign(connection).await?.is_none() {
                    outcome = Self::sort(statement.run(connection, None).await)?;
                }
            }
            match outcome {
                Ok((value, sign)) => {
                    return Ok(Ok(Stamped { value, stamp: self.stamp(connection, sign).await? }));
                }
                Err((Fault::Conflict, _)) => conflicts.stand_back::<D>(connection).await?,
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }

    /// Tries `sql` on condition that the sign is still the latest. `None` means that nothing was written.
    async fn run_guarded(
        &self,
        connection: &mut D::Connection,
        sql: &str,
        args: &[Arg<'_>],
    ) -> Result<Option<Reply>> {
        let Some((sign, stamp)) = self.known.lock().latest() else { return Ok(None) };
        let Some(sql) = D::guarded(sql, &sign) else { return Ok(None) };
        let args = [args, &[sign.as_str().into()]].concat();
        let reply = Self::sort(D::run(connection, &sql, &args).await)?.ok();
        Ok(reply.filter(|reply| reply.affected > 0).map(|reply| Reply { stamp, ..reply }))
    }

    /// Warns if the stamp cannot be read now, whatever was refused before.
    pub(super) async fn inspect_stamp(&self) -> Result<Option<Finding>> {
        let Some(probes) = D::PROBES else { return Ok(None) };
        self.known.lock().fallback = None;
        let stamping = self.read_facts(probes).await?.stamping;
        Ok((stamping == Stamping::Unreadable).then(|| Finding::unstamped(probes.grant)))
    }
}

/// A statement with its arguments.
pub(super) struct Plain<'a>(pub &'a str, pub &'a [Arg<'a>]);

#[async_trait]
impl<D: Dialect> Signed<D> for Plain<'_> {
    type Reply = Reply;

    async fn run(
        &self,
        connection: &mut D::Connection,
        sign: Option<&str>,
    ) -> sqlx::Result<(Reply, Option<String>)> {
        let Self(sql, args) = *self;
        let Some(sign) = sign else { return Ok((D::run(connection, sql, args).await?, None)) };
        let mut reply = match sql.strip_prefix("SELECT ") {
            Some(rest) => D::run(connection, &format!("SELECT {sign}, {rest}"), args).await?,
            None => D::write_returning(connection, sql, args, sign).await?,
        };
        let seen = reply.take_first_column();
        if seen.is_none() && reply.affected > 0 {
            return Err(std::io::Error::other("the reply does not say which server made the write").into());
        }
        Ok((reply, seen))
    }
}
