//! Scrambling: its domains and its key.

use std::fmt;

use aes::cipher::KeyInit;
use aes::{Aes128Enc, Aes256Enc};
use rand::{CryptoRng, RngExt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::ff1::Ff1;
use crate::definition::Scramble;
use crate::{Error, Result, error, refuse};

/// The numerals that scrambling permutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain {
    /// 2, 10 or 32.
    pub radix: u32,
    /// How many digits of that radix.
    pub length: u32,
}

impl Domain {
    /// Checks `scramble`. The lower bounds are FF1's: a domain of at least a million.
    pub fn new(scramble: &Scramble) -> Result<Self> {
        let (key, radix, length, bounds) = match (scramble.digits, scramble.bits, scramble.code) {
            (Some(length), None, None) => ("digits", 10, length, 6..=18),
            (None, Some(length), None) => ("bits", 2, length, 20..=63),
            (None, None, Some(length)) => ("code", 32, length, 4..=12),
            _ => refuse!(BadRequest, "scramble takes exactly one of digits, bits and code"),
        };
        if !bounds.contains(&length) {
            refuse!(
                BadRequest,
                "scramble.{key} must be from {} to {}, not {length}",
                bounds.start(),
                bounds.end()
            );
        }
        if scramble.key_env.is_some() && scramble.key_file.is_some() {
            refuse!(BadRequest, "scramble takes key_env or key_file, not both");
        }
        Ok(Self { radix, length: length.into() })
    }

    /// How many numerals there are.
    pub fn size(&self) -> u64 {
        u64::from(self.radix).pow(self.length)
    }
}

/// An AES key of 128 or 256 bits. Only serializing it shows it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Key {
    /// 32 hex digits.
    Short([u8; 16]),
    /// 64 hex digits.
    Long([u8; 32]),
}

impl Key {
    /// A new key.
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        Self::Long(rng.random())
    }

    /// Tells keys apart without giving them away.
    pub fn fingerprint(&self) -> String {
        const_hex::encode(
            &Sha256::new_with_prefix("fahao scramble key ").chain_update(self.bytes()).finalize()[..8],
        )
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(bytes) => bytes,
            Self::Long(bytes) => bytes,
        }
    }
}

impl TryFrom<String> for Key {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let hex = text.trim_start_matches('\u{feff}').trim();
        let key = const_hex::decode_to_array(hex)
            .map(Self::Long)
            .or(const_hex::decode_to_array(hex).map(Self::Short));
        key.map_err(|_| {
            error!(BadRequest, "a key is 32 or 64 hex digits; make one with `openssl rand -hex 32`")
        })
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        const_hex::encode(key.bytes())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({})", self.fingerprint())
    }
}

/// FF1 under a [`Key`]. The tweak is the period as four big-endian bytes, or empty without periods.
#[derive(Clone)]
pub(super) enum Scrambler {
    Short(Box<Ff1<Aes128Enc>>),
    Long(Box<Ff1<Aes256Enc>>),
}

impl Scrambler {
    pub fn new(Domain { radix, length }: Domain, key: &Key, periodic: bool) -> Self {
        let tweak_bytes = if periodic { 4 } else { 0 };
        match key {
            Key::Short(key) => {
                Self::Short(Ff1::new(Aes128Enc::new(key.into()), radix, length, tweak_bytes).into())
            }
            Key::Long(key) => {
                Self::Long(Ff1::new(Aes256Enc::new(key.into()), radix, length, tweak_bytes).into())
            }
        }
    }

    // Without periods the period is 0, whose bytes are those of the padding after an empty tweak.
    pub fn scramble(&self, period: u32, number: u64) -> u64 {
        match self {
            Self::Short(ff1) => ff1.encrypt(&period.to_be_bytes(), number),
            Self::Long(ff1) => ff1.encrypt(&period.to_be_bytes(), number),
        }
    }

    pub fn unscramble(&self, period: u32, number: u64) -> u64 {
        match self {
            Self::Short(ff1) => ff1.decrypt(&period.to_be_bytes(), number),
            Self::Long(ff1) => ff1.decrypt(&period.to_be_bytes(), number),
        }
    }
}
