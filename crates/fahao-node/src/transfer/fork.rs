//! Making a copy of a store a store of its own.
//!
//! It is held while its records are rewritten, and each step can be taken again.

use std::time::Duration;

use fahao_core::protocol::recovery::{GRACE_MS, Presence, Refusal, Term};
use fahao_core::record::{Phase, SequenceRecord};
use fahao_core::{Result, refuse};
use fahao_store::Section;
use serde::Serialize;
use serde_json::Value;

use super::Transfer;
use super::walk::{archive, next_space};
use crate::catalog::SEQUENCES;
use crate::recovery::{Found, MEMBERS, drain};
use crate::stores::{Link, MAIN, META, Meta, TERM, barrier, is_about_identity};
use crate::tokens::TOKENS;

const POLL: Duration = Duration::from_millis(200);

/// What forking a store does.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Forking {
    /// The store's address.
    pub address: String,
    /// Its identity: the new one, unless this is a dry run.
    pub identity: String,
    /// The nodes that use it. Those that run on it start again.
    pub nodes: Vec<String>,
    /// The tokens that are revoked.
    pub tokens: Vec<String>,
    /// How many rows of `tiny_id_token` are deleted.
    pub tiny_id_tokens: u64,
    /// The sequences whose scrambling keys are still the original's. Whoever reads this store can unscramble its IDs.
    pub shared_keys: Vec<String>,
    /// The sequences with counters or slots in other stores, which are not forked.
    pub elsewhere: Vec<String>,
}

impl Transfer {
    /// Gives the store `name` a new identity and no tokens, and opens it.
    /// With `dry_run` it only says what that would do.
    pub async fn fork(&self, name: &str, dry_run: bool) -> Result<Forking> {
        let link = self.main(name)?;
        let meta = if link.is_forked() { link.used_meta().await? } else { link.verify().await? };
        let mut found = Found::read(link).await?;
        if let (Some(Refusal::Loading | Refusal::Copying | Refusal::Sealed), Some(error)) =
            (found.term.refusal(), barrier(name, &found.term))
        {
            refuse!(Conflict, "{}", error.message());
        }
        let forking = describe(link, &meta, &found).await?;
        if dry_run {
            return Ok(forking);
        }
        if found.term.refusal() != Some(Refusal::Forking) {
            found.hold(link, Refusal::Forking, link.host.random()).await?;
        }
        let forked = meta.forked(found.term.id);
        if forked != meta {
            drain(link).await?;
            rewrite(link, &meta, &forked.identity).await?;
            link.write_meta(&forked).await?;
        }
        // A member that met the new term before the new identity would take it for a restore.
        link.host.sleep(Duration::from_millis(GRACE_MS.unsigned_abs())).await;
        for seat in link.all(MEMBERS, "").await? {
            set(link, MEMBERS, &seat.key, "presence", serde_json::json!(Presence::Left)).await?;
        }
        found.write(link, found.term.forked(link.host.random(), link.now())).await?;
        Ok(Forking { identity: forked.identity, ..forking })
    }

    /// Ends once the main store has been forked under this process, which must then start again.
    pub async fn forked(&self) {
        let link = &self.context.stores.main;
        let is_open = |term: Option<Term>| term.is_some_and(|term| term.refusal() != Some(Refusal::Forking));
        while !(link.is_forked() && link.read(META, TERM).await.is_ok_and(is_open)) {
            link.host.sleep(POLL).await;
        }
    }
}

async fn describe(link: &Link, meta: &Meta, found: &Found) -> Result<Forking> {
    let (address, identity) = (link.store.address().into(), meta.identity.clone());
    let mut forking = Forking { address, identity, nodes: found.nodes(), ..Forking::default() };
    for token in link.all(TOKENS, "").await? {
        let is_valid = link.parse(TOKENS, &token).is_ok_and(|token: Value| !token["sha256"].is_null());
        forking.tokens.extend(is_valid.then_some(token.key));
    }
    forking.tiny_id_tokens = link.call(link.store.tiny_id_tokens()).await?.len() as u64;
    for stored in link.all(SEQUENCES, "").await? {
        let record: SequenceRecord = link.parse(SEQUENCES, &stored)?;
        if record.phase != Phase::Retired && record.active().any(|location| location.store != MAIN) {
            forking.elsewhere.push(stored.key.clone());
        }
        forking.shared_keys.extend(record.fingerprint.map(|_| stored.key));
    }
    Ok(forking)
}

/// Revokes every token, and puts `identity` wherever a record has one of `old`. They are too random to occur otherwise.
async fn rewrite(link: &Link, old: &Meta, identity: &str) -> Result<()> {
    for token in link.all(TOKENS, "").await? {
        set(link, TOKENS, &token.key, "sha256", Value::Null).await?;
    }
    link.call(archive(link)?.delete_tiny_id_tokens()).await?;
    let mut space = String::new();
    while let Some(next) = next_space(link, Section::Records, &space).await? {
        space = next;
        for record in link.all(&space, "").await? {
            let value =
                old.identities().fold(record.value.clone(), |value, old| value.replace(old, identity));
            if value != record.value
                && !(space == META && is_about_identity(&record.key))
                && link
                    .call(link.store.swap(&space, &record.key, Some(record.version), &value))
                    .await?
                    .is_none()
            {
                refuse!(Overloaded, "another node has changed {:?} meanwhile; run this again", record.key);
            }
        }
    }
    Ok(())
}

/// Sets one field of a record, whichever others a later release has given it.
async fn set(link: &Link, space: &str, key: &str, field: &str, value: Value) -> Result<()> {
    let changed = |found: Option<serde_json::Map<String, Value>>| {
        let mut record = found.unwrap_or_default();
        record.insert(field.into(), value.clone());
        Ok(record)
    };
    link.update(space, key, changed).await.map(drop)
}
