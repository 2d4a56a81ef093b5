//! Creating, listing and revoking tokens.

use std::collections::BTreeSet;

use fahao_core::limits::check_name;
use fahao_core::notation::instant;
use fahao_core::record::Phase;
use fahao_core::token::{NewToken, Rights, Role, TokenRecord};
use fahao_core::{Code, Result, error, refuse};
use serde::Serialize;

use super::{TOKENS, Tokens, hash, new_secret};

/// A token as the API shows it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TokenView {
    /// What it is called.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The sequences that it covers. A final `*` makes a prefix.
    pub sequences: BTreeSet<String>,
    /// Whether it may do everything.
    pub admin: bool,
    /// When it stops working.
    pub expires: Option<String>,
    /// The most IDs that one node gives it in a time.
    pub quota: Option<String>,
    /// When it was made.
    pub created: Option<String>,
    /// In a list: when any node was last called with it, to within a minute.
    pub last_used: Option<String>,
    /// The secret, in the reply that creates it and never again.
    pub token: Option<String>,
    /// In that reply: those of its sequences that do not exist. It covers them once they do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_sequences: Vec<String>,
}

fn time(unix_ms: i64) -> String {
    instant(unix_ms).to_string()
}

impl From<&Rights> for TokenView {
    fn from(rights: &Rights) -> Self {
        Self {
            name: rights.name.clone(),
            role: rights.role,
            sequences: rights.patterns(),
            admin: rights.allows_all(),
            expires: rights.expires_unix_ms.map(time),
            quota: rights.quota.clone(),
            ..Self::default()
        }
    }
}

impl From<TokenRecord> for TokenView {
    fn from(record: TokenRecord) -> Self {
        Self { created: Some(time(record.created_unix_ms)), ..(&record.rights).into() }
    }
}

impl Tokens {
    /// Makes a token. Its secret is in the result and nowhere else.
    pub async fn create(&self, new: NewToken) -> Result<TokenView> {
        let now_ms = self.context.host.wall_ms();
        let rights = new.rights(now_ms)?;
        let (name, secret) = (&rights.name, new_secret());
        let mut unknown_sequences = Vec::new();
        for sequence in &rights.sequences {
            let is_unknown = match self.catalog.look_up(sequence).await {
                Ok(record) => record.phase == Phase::Retired,
                Err(error) => error.code() == Code::UnknownSequence,
            };
            unknown_sequences.extend(is_unknown.then(|| sequence.clone()));
        }
        let create = |found: Option<TokenRecord>| {
            if found.as_ref().is_some_and(|found| found.sha256.is_some()) {
                refuse!(Conflict, "a token named {name:?} exists; revoke it or choose another name");
            }
            Ok(TokenRecord {
                rights: rights.clone(),
                sha256: Some(const_hex::encode(hash(&secret))),
                created_unix_ms: now_ms.max(found.map_or(0, |found| found.created_unix_ms + 1)),
                unknown: Default::default(),
            })
        };
        let created = self.change(name, create).await?;
        Ok(TokenView { unknown_sequences, token: Some(secret), ..created.into() })
    }

    /// The tokens that have not been revoked.
    pub async fn list(&self) -> Result<Vec<TokenView>> {
        let (stored, calls) = (self.stored().await?, self.last_calls().await?);
        let view = |token: TokenRecord| {
            let called_ms = calls.get(&token.rights.name).filter(|call| call.is_of(&token));
            TokenView { last_used: called_ms.map(|call| time(call.unix_ms)), ..token.into() }
        };
        Ok(stored.into_values().filter(|token| token.sha256.is_some()).map(view).collect())
    }

    /// Revokes a token: here at once, and on the other nodes within seconds.
    pub async fn revoke(&self, name: &str) -> Result<TokenView> {
        check_name(name)?;
        let revoke = |found: Option<TokenRecord>| {
            let token = found
                .ok_or_else(|| error!(BadRequest, "no token is named {name:?}; see `fahao token list`"))?;
            Ok(TokenRecord { sha256: None, ..token })
        };
        self.change(name, revoke).await.map(Into::into)
    }

    /// Changes a token. A recovery finds the change remembered, or else it does not count as made.
    async fn change(
        &self,
        name: &str,
        change: impl Fn(Option<TokenRecord>) -> Result<TokenRecord>,
    ) -> Result<TokenRecord> {
        let (main, state) = (&self.context.stores.main, &self.context.state);
        let ticket = main.ticket().await?;
        let changed = main.update(TOKENS, name, change).await?;
        main.redeem(ticket, None, || {
            let mut tokens = state.tokens();
            tokens.insert(name.into(), changed.clone());
            state.remember_tokens(&tokens);
        })?;
        self.refresh().await;
        Ok(changed)
    }
}
