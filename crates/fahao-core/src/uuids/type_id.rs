//! TypeIDs, as version 0.3.0 of their specification has them. Unlike a ULID, each has one spelling.

use ulid::{ULID_LEN, Ulid};
use uuid::Uuid;

use crate::{Result, error, refuse};

const MAX_PREFIX_CHARS: usize = 63;

pub(super) fn check_prefix(prefix: &str) -> Result<()> {
    let is_lawful = prefix.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if !is_lawful || prefix.len() > MAX_PREFIX_CHARS || prefix.trim_matches('_') != prefix {
        refuse!(
            BadRequest,
            "a TypeID's prefix has up to {MAX_PREFIX_CHARS} letters from a to z, with underscores only between them; \
             {prefix:?} does not"
        );
    }
    Ok(())
}

pub(super) fn write(prefix: &str, uuid: Uuid, out: &mut String) {
    if !prefix.is_empty() {
        out.push_str(prefix);
        out.push('_');
    }
    let mut buffer = [0; ULID_LEN];
    let suffix = Ulid(uuid.as_u128()).array_to_str(&mut buffer);
    suffix.make_ascii_lowercase();
    out.push_str(suffix);
}

/// The prefix and the UUID.
pub(super) fn read(text: &str) -> Result<(&str, Uuid)> {
    let (prefix, suffix) = text.rsplit_once('_').unwrap_or(("", text));
    check_prefix(prefix)?;
    let is_spelled_so = |uuid: &Uuid| {
        let mut spelling = String::new();
        write(prefix, *uuid, &mut spelling);
        spelling == text
    };
    let uuid = Ulid::from_string(suffix).ok().map(|ulid| Uuid::from_u128(ulid.0)).filter(is_spelled_so);
    uuid.map(|uuid| (prefix, uuid)).ok_or_else(|| {
        error!(
            BadRequest,
            "{text:?} is no TypeID: one has a prefix, an underscore, and 26 lower-case characters that begin with 0 to 7"
        )
    })
}
