//! Tokens, and what they allow. Only the SHA-256 of a secret is kept.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::limits::check_name;
use crate::notation::{instant, millis, parse_duration, parse_instant};
use crate::quota::Quota;
use crate::record::Unknown;
use crate::{Result, error, refuse};

const MAX_SEQUENCES: usize = 100;

/// What a token may do to the sequences that it covers. Each role includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Look at figures, keys, entries and totals.
    Read,
    /// Draw, lease and assign.
    #[default]
    Draw,
    /// Raise any key, void entries and import.
    Write,
    /// Create, change and retire.
    Admin,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A token that is asked for.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it is called in lists and logs.
    pub name: String,
    /// What it may do. Default: `draw`.
    pub role: Option<Role>,
    /// The sequences that it covers. A final `*` makes a prefix, so `*` alone stands for all.
    #[serde(default)]
    pub sequences: BTreeSet<String>,
    /// Short for the role `admin` on `*`.
    #[serde(default)]
    pub admin: bool,
    /// When it stops working: after a time such as `90d`, or at an instant. Default: never.
    pub expires: Option<String>,
    /// The most IDs that one node gives it in a time, such as `5000000/1h`. Default: `none`.
    pub quota: Option<String>,
}

impl NewToken {
    /// Its rights, if it is made at `now_ms`.
    pub fn rights(self, now_ms: i64) -> Result<Rights> {
        let Self { name, role, sequences, admin, expires, quota } = self;
        sequences.iter().chain([&name]).try_for_each(|name| check_name(name))?;
        if admin && (role.is_some_and(|role| role != Role::Admin) || sequences.iter().any(|one| one != "*")) {
            refuse!(
                BadRequest,
                "admin is short for the role admin on \"*\"; leave it out to name a role or sequences"
            );
        }
        if !admin && !(1..=MAX_SEQUENCES).contains(&sequences.len()) {
            refuse!(
                BadRequest,
                "a token names 1 to {MAX_SEQUENCES} sequences, where a final * makes a prefix; this one has {}",
                sequences.len()
            );
        }
        let mut rights =
            if admin { Rights::of_admin(&name) } else { Rights::new(&name, role.unwrap_or_default()) };
        for sequence in sequences {
            match sequence.strip_suffix('*') {
                Some(prefix) => rights.prefixes.insert(prefix.into()),
                None => rights.sequences.insert(sequence),
            };
        }
        rights.expires_unix_ms = expires.map(|text| expiry(&text, now_ms)).transpose()?;
        rights.quota =
            quota.as_deref().map(Quota::parse).transpose()?.flatten().map(|quota| quota.to_string());
        Ok(rights)
    }
}

fn expiry(text: &str, now_ms: i64) -> Result<i64> {
    let after = parse_duration(text).map(|time| now_ms.saturating_add_unsigned(millis(time)));
    let at_ms = after.or_else(|_| parse_instant(text)).ok().filter(|at_ms| *at_ms > now_ms);
    at_ms.ok_or_else(|| {
        error!(
            BadRequest,
            "expires must lie after {:.0}, and {text:?} does not; write a time such as 90d, or an instant such as \
             2030-01-01T00:00:00Z",
            instant(now_ms)
        )
    })
}

/// What a token allows.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct Rights {
    /// What the token is called in lists and logs.
    pub name: String,
    /// What it may do
    pub role: Role,
    /// to the sequences with these names,
    pub sequences: BTreeSet<String>,
    /// and those whose names begin so.
    pub prefixes: BTreeSet<String>,
    /// When it stops working.
    pub expires_unix_ms: Option<i64>,
    /// Its [`Quota`].
    pub quota: Option<String>,
}

/// Rights in either format. The first had `admin` in place of a role, and `*` as its only prefix.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stored {
    name: String,
    admin: bool,
    role: Role,
    sequences: BTreeSet<String>,
    prefixes: BTreeSet<String>,
    expires_unix_ms: Option<i64>,
    quota: Option<String>,
}

impl From<Stored> for Rights {
    fn from(stored: Stored) -> Self {
        let Stored { name, admin, role, mut sequences, mut prefixes, expires_unix_ms, quota } = stored;
        prefixes.extend((sequences.remove("*") || admin).then(String::new));
        Self {
            name,
            role: if admin { Role::Admin } else { role },
            sequences,
            prefixes,
            expires_unix_ms,
            quota,
        }
    }
}

impl Rights {
    /// The rights of a token that covers nothing yet.
    pub fn new(name: &str, role: Role) -> Self {
        Self { name: name.into(), role, ..Self::default() }
    }

    /// Those of one that may do everything.
    pub fn of_admin(name: &str) -> Self {
        Self { prefixes: [String::new()].into(), ..Self::new(name, Role::Admin) }
    }

    /// Whether it covers the sequence `name`.
    pub fn covers(&self, name: &str) -> bool {
        self.prefixes.iter().any(|prefix| name.starts_with(prefix)) || self.sequences.contains(name)
    }

    /// Whether it has `role` on the sequence `name`.
    pub fn allows(&self, role: Role, name: &str) -> bool {
        self.role >= role && self.covers(name)
    }

    /// Whether it covers every sequence.
    pub fn covers_all(&self) -> bool {
        self.prefixes.contains("")
    }

    /// Whether it may do everything, to stores and tokens too.
    pub fn allows_all(&self) -> bool {
        self.role == Role::Admin && self.covers_all()
    }

    /// What it covers, as users write that.
    pub fn patterns(&self) -> BTreeSet<String> {
        self.prefixes.iter().map(|prefix| format!("{prefix}*")).chain(self.sequences.clone()).collect()
    }
}

/// The record of a token. One with a right that this release does not know is unreadable, and opens nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenRecord {
    /// What it allows.
    pub rights: Rights,
    /// The hash of its secret; none once it is revoked.
    pub sha256: Option<String>,
    /// When it was made. This rises each time that its name is used again.
    pub created_unix_ms: i64,
    /// What a later release has added.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl TokenRecord {
    /// Whether this came after `other`, which has the same name.
    pub fn is_later_than(&self, other: &Self) -> bool {
        (self.created_unix_ms, self.sha256.is_none()) > (other.created_unix_ms, other.sha256.is_none())
    }
}
