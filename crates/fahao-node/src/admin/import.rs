//! Taking over the counters of a Redis.

use fahao_core::keys::KeyName;
use fahao_core::protocol::keyed::{Command, Expiry};
use fahao_core::{Error, Result, error};
use futures_util::future::join_all;

use super::Admin;
use crate::catalog::Meaning;
use crate::stores::is_outage;

/// A counter as Redis has it.
pub struct RedisCounter {
    /// Its key there.
    pub word: Vec<u8>,
    /// Its field, if that key is a hash.
    pub field: Option<Vec<u8>>,
    /// Its value.
    pub last: u64,
    /// How long its key has left, if it expires.
    pub ttl_ms: Option<i64>,
}

/// What became of one.
pub enum Imported {
    /// Its key here was lower or new.
    Raised,
    /// Its key here was that high already.
    Unchanged,
    /// It cannot be a key of the sequence.
    LeftOut(Error),
}

impl Admin {
    /// Raises the keys of `name` under which Redis clients would find `counters`. They keep their
    /// expiry if the sequence allows that. With `dry_run` it only says what that would do.
    pub async fn import(
        &self,
        name: &str,
        database: u64,
        counters: &[RedisCounter],
        dry_run: bool,
    ) -> Result<Vec<Imported>> {
        let generator = self.generators.open(name).await?;
        let (keyed, form) = (generator.keyed()?, generator.shape.form());
        let can_expire = generator.record().definition.expire.is_some() && form.is_plain();
        let (mut asks, mut fields, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        for RedisCounter { word, field, last, ttl_ms } in counters {
            let key = match self.catalog.meaning(word, None).await? {
                Meaning::Key(holder, key) if holder == name => KeyName::new(database, key),
                Meaning::Key(holder, _) => {
                    Err(error!(Conflict, "it is a key of {holder:?}; import it into that"))
                }
                Meaning::Sequence if self.catalog.is_name(word).await? => Err(error!(
                    Conflict,
                    "it is the name of a sequence; advance that with --to {}",
                    last.saturating_add(1)
                )),
                Meaning::Sequence => KeyName::new(database, word),
            };
            let expiry =
                ttl_ms.filter(|_| can_expire).map_or(Expiry::Never, |ttl_ms| Expiry::In(ttl_ms.max(1)));
            let command = if dry_run { Command::Read } else { Command::Import(*last, expiry) };
            let ask = |key| match field {
                Some(field) => fields.push(self.generators.import_field(
                    (generator.clone(), key),
                    field[..].into(),
                    command,
                )),
                None => asks.push((key, command)),
            };
            refusals.push(key.map(ask).err());
        }
        let mut of_keys = keyed.run(asks).await.into_iter().map(|answer| answer.map(|answer| answer.before));
        let mut of_fields = join_all(fields).await.into_iter();
        let judge = |(counter, refusal): (&RedisCounter, Option<Error>)| {
            let answer = || if counter.field.is_some() { of_fields.next() } else { of_keys.next() };
            match refusal.map(Err).or_else(answer).ok_or_else(fahao_runtime::stopped)? {
                Err(error) if is_outage(&error) => Err(error),
                Err(error) => Ok(Imported::LeftOut(error)),
                Ok(Some(before)) if before.last >= counter.last => Ok(Imported::Unchanged),
                Ok(_) => Ok(Imported::Raised),
            }
        };
        counters.iter().zip(refusals).map(judge).collect()
    }
}
