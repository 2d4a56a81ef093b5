//! Redis: alone, behind Sentinel, or as a Cluster.

mod connect;
mod counters;
mod inspect;
mod records;

use async_trait::async_trait;
use redis::{Cmd, FromRedisValue, ScriptInvocation, cmd};

use self::connect::{Primary, explain};
use crate::pool::Pool;
use crate::{Error, ErrorKind, Finding, Options, Result, Store};

pub(crate) fn open(url: &str, options: &Options) -> Result<Box<dyn Store>> {
    // Within the deadline, so that the error can say how many replicas answered. 0 would wait forever.
    let wait_ms = (options.timeout.as_millis() * 2 / 3).clamp(1, 60_000) as u64;
    Ok(Box::new(Redis { pool: Pool::new(Primary::parse(url)?, options), wait_ms }))
}

struct Redis {
    pool: Pool<Primary>,
    wait_ms: u64,
}

impl Redis {
    /// The braces put every key in one hash slot.
    fn key(&self, rest: &str) -> String {
        format!("{{{}}}:{rest}", self.pool.dialer.prefix)
    }

    async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let mut loan = self.pool.take().await?;
        let outcome = command.query_async(&mut loan.connection).await.map_err(explain);
        loan.settle(outcome)
    }

    /// Runs a script that may write, then waits for the replicas on the same connection.
    async fn write<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        let wanted = self.pool.dialer.wait_replicas;
        let mut loan = self.pool.take().await?;
        let outcome = async {
            let reply = script.invoke_async(&mut loan.connection).await.map_err(explain)?;
            if wanted > 0 {
                let wait = cmd("WAIT").arg(wanted).arg(self.wait_ms).query_async(&mut loan.connection).await;
                let confirmed: u16 = wait.map_err(explain)?;
                if confirmed < wanted {
                    let message = format!(
                        "{confirmed} of {wanted} replicas confirmed a write within {} ms; bring the replicas back, \
                         or lower wait-replicas",
                        self.wait_ms
                    );
                    return Err(Error::new(ErrorKind::Unavailable, message));
                }
            }
            Ok(reply)
        }
        .await;
        loan.settle(outcome)
    }

    /// One page of a sorted set whose members all have score 0, and so sort as bytes.
    async fn page(&self, index: &str, prefix: &str, after: &str, limit: usize) -> Result<Vec<String>> {
        let from = if prefix > after { format!("[{prefix}") } else { format!("({after}") };
        let to = [b"(", prefix.as_bytes(), b"\xff"].concat();
        self.query(cmd("ZRANGEBYLEX").arg(index).arg(from).arg(to).arg("LIMIT").arg(0).arg(limit)).await
    }
}

#[async_trait]
impl Store for Redis {
    fn address(&self) -> &str {
        &self.pool.dialer.address
    }

    async fn unix_ms(&self) -> Result<i64> {
        let (seconds, micros): (i64, i64) = self.query(&cmd("TIME")).await?;
        Ok(seconds.saturating_mul(1000).saturating_add(micros / 1000))
    }

    async fn inspect(&self) -> Result<Vec<Finding>> {
        inspect::inspect(self).await
    }
}
