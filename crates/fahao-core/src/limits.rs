//! The limits that do not depend on configuration.

use crate::{Result, refuse};

/// The highest ID. One below `i64::MAX`, because a counter stores the first number not yet granted.
pub const MAX_ID: u64 = i64::MAX as u64 - 1;
/// IDs in one request, and in one lease of snowflakes.
pub const MAX_BATCH: u64 = 100_000;
/// IDs in one lease from a counter.
pub const MAX_LEASE: u64 = 10_000_000;
/// Characters in the name of a sequence or token.
pub const MAX_NAME_CHARS: usize = 128;
/// Bytes in a key of a keyed counter.
pub const MAX_KEY_BYTES: usize = 512;
/// Bytes in a ledger's reference.
pub const MAX_REFERENCE_BYTES: usize = 512;
/// Bytes in the reason for a void.
pub const MAX_REASON_BYTES: usize = 1024;
/// Characters in the label of a ledger's ID.
pub const MAX_LABEL_CHARS: usize = 32;
/// Bytes in an ID that is imported into a ledger.
pub const MAX_IMPORTED_ID_BYTES: usize = 512;
/// Formats that one ledger may have had.
pub const MAX_FORMATS: usize = 100;
/// Numbers in a row that resuming a ledger makes void. An operator who names more has mistyped one.
pub const MAX_UNCLAIMED: u64 = 100_000;
/// Separate spaces of keys in one sequence, as many as a Redis has databases.
pub const KEY_DATABASES: u8 = 16;
/// Characters in a description.
pub const MAX_DESCRIPTION_CHARS: usize = 256;
/// Bytes in a request body or a RESP command.
pub const MAX_REQUEST_BYTES: usize = 64 * 1024;
/// Callers who may wait on one sequence at a time.
pub const MAX_WAITERS: usize = 65_536;
/// Entries in one page of a list.
pub const MAX_PAGE: usize = 1000;

/// Checks a name that is about to be created.
///
/// Outer spaces are refused because SQL collations ignore them, and dots because URLs do.
pub fn check_name(name: &str) -> Result<()> {
    let chars = name.chars().count();
    if !(1..=MAX_NAME_CHARS).contains(&chars) {
        refuse!(BadRequest, "a name has 1 to {MAX_NAME_CHARS} characters, and this one has {chars}");
    }
    if name.contains(char::is_control) || name.trim() != name || matches!(name, "." | "..") {
        refuse!(
            BadRequest,
            "the name {name:?} has a control character or an outer space, or is only dots; remove them"
        );
    }
    Ok(())
}

/// Checks how many IDs a caller asks for.
pub fn check_count(count: u64, most: u64) -> Result<()> {
    if !(1..=most).contains(&count) {
        refuse!(BadRequest, "count must be from 1 to {most}, not {count}; for more, ask several times");
    }
    Ok(())
}

/// Checks how many entries a page is to have.
pub fn check_limit(limit: u64) -> Result<usize> {
    if !(1..=MAX_PAGE as u64).contains(&limit) {
        refuse!(
            BadRequest,
            "limit must be from 1 to {MAX_PAGE}, not {limit}; pass `next` as `after` for more"
        );
    }
    Ok(limit as usize)
}
