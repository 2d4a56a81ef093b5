//! UUIDs of RFC 9562. They need no grant: they are unique by probability.

mod type_id;

use std::sync::Arc;

use rand::{CryptoRng, RngExt};
use ulid::Ulid;
use uuid::{Builder, Uuid, Variant};

use crate::definition::{Definition, Encoding};
use crate::{Result, error, refuse};

/// Hundreds of nanoseconds from the Gregorian reform to the Unix epoch.
const GREGORIAN_TICKS: u64 = 0x01B2_1DD2_1381_4000;
/// Versions 7 and 8 spend this many of their 74 free bits on a counter, and the rest on chance.
const COUNTER_BITS: u32 = 42;

/// The settings of a UUID sequence.
#[derive(Clone, Debug)]
pub struct UuidPlan {
    version: u8,
    namespace: Option<Uuid>,
    encoding: Encoding,
    /// That of a TypeID, if it has one.
    prefix: Option<Arc<str>>,
}

/// What a text says.
#[derive(Debug)]
pub struct UuidFields<'a> {
    /// Its 128 bits.
    pub uuid: Uuid,
    /// Its version, if it has one.
    pub version: Option<u8>,
    /// The time in it.
    pub unix_ms: Option<i64>,
    /// Its prefix, if it is a TypeID.
    pub prefix: Option<&'a str>,
}

impl UuidPlan {
    /// Checks the UUID keys of `definition`.
    pub fn new(definition: &Definition) -> Result<Self> {
        let (version, encoding) = (definition.version.unwrap_or(7), definition.encoding.unwrap_or_default());
        let namespace = match (version, definition.namespace.as_deref()) {
            (1 | 4 | 6..=8, None) => None,
            (3 | 5, Some("dns")) => Some(Uuid::NAMESPACE_DNS),
            (3 | 5, Some("url")) => Some(Uuid::NAMESPACE_URL),
            (3 | 5, Some("oid")) => Some(Uuid::NAMESPACE_OID),
            (3 | 5, Some("x500")) => Some(Uuid::NAMESPACE_X500),
            (3 | 5, text) => Some(text.and_then(|text| text.parse().ok()).ok_or_else(|| {
                error!(BadRequest, "version {version} needs a namespace: a UUID, or dns, url, oid or x500")
            })?),
            (1 | 4 | 6..=8, Some(_)) => {
                refuse!(BadRequest, "only versions 3 and 5 have a namespace; remove it")
            }
            _ => refuse!(BadRequest, "version must be 1, 3, 4, 5, 6, 7 or 8, not {version}"),
        };
        if matches!(encoding, Encoding::Ulid | Encoding::TypeId) && version != 7 {
            refuse!(
                BadRequest,
                "a ULID or a TypeID begins with its time, so it needs version 7, not {version}"
            );
        }
        let prefix = definition.prefix.as_deref();
        if prefix.is_some() && encoding != Encoding::TypeId {
            refuse!(BadRequest, "only a TypeID has a prefix; set encoding to \"typeid\", or remove it");
        }
        type_id::check_prefix(prefix.unwrap_or_default())?;
        Ok(Self { version, namespace, encoding, prefix: prefix.map(Arc::from) })
    }

    /// The most bytes in a text.
    pub fn longest(&self) -> usize {
        uuid::fmt::Hyphenated::LENGTH + self.prefix().len()
    }

    fn prefix(&self) -> &str {
        self.prefix.as_deref().unwrap_or_default()
    }

    /// Whether a UUID is the hash of a name that the caller gives.
    pub fn is_named(&self) -> bool {
        self.namespace.is_some()
    }

    /// Whether a UUID holds the time at which it was made.
    pub fn is_timed(&self) -> bool {
        matches!(self.version, 1 | 6..=8)
    }

    /// Whether a UUID is kept apart from another node's only by a node ID and a clock sequence.
    pub fn has_node(&self) -> bool {
        matches!(self.version, 1 | 6)
    }

    /// Takes `text` apart. A sequence of TypeIDs takes only its own, or a bare UUID.
    pub fn read<'a>(&'a self, text: &'a str) -> Result<UuidFields<'a>> {
        let (uuid, prefix) = match (self.encoding, text.trim().parse()) {
            (Encoding::TypeId, Ok(uuid)) => (uuid, Some(self.prefix())),
            (encoding, _) if encoding == Encoding::TypeId || text.contains('_') => {
                type_id::read(text).map(|(prefix, uuid)| (uuid, Some(prefix)))?
            }
            _ => (parse(text)?, None),
        };
        if self.encoding == Encoding::TypeId && prefix != Some(self.prefix()) {
            refuse!(BadRequest, "{text:?} is of another type; this sequence's prefix is {:?}", self.prefix());
        }
        let version = (uuid.get_variant() == Variant::RFC4122).then(|| uuid.get_version_num() as u8);
        // Any ULID begins with its time. Where other generators leave chance, ours have the bits of version 7.
        if prefix.is_none() && (self.encoding == Encoding::Ulid || text.trim().len() == ulid::ULID_LEN) {
            let unix_ms = Some(Ulid(uuid.as_u128()).timestamp_ms().cast_signed());
            return Ok(UuidFields {
                uuid,
                version: version.filter(|version| *version == 7),
                unix_ms,
                prefix,
            });
        }
        let unix_ms = match version {
            // Each maker of version 8 has a layout of its own.
            Some(8) if self.version == 8 => Some((uuid.as_u128() % (1 << 48)) as i64),
            _ => version.and(uuid.get_timestamp()).map(|timestamp| {
                let (seconds, nanos) = timestamp.to_unix();
                (seconds as i64).wrapping_mul(1000) + i64::from(nanos / 1_000_000)
            }),
        };
        Ok(UuidFields { uuid, version, unix_ms, prefix })
    }

    /// The texts of `uuids`, each followed by a newline.
    pub fn lines(&self, uuids: &[u128]) -> String {
        let mut lines = String::with_capacity((self.longest() + 1) * uuids.len());
        for uuid in uuids {
            self.write(Uuid::from_u128(*uuid), &mut lines);
            lines.push('\n');
        }
        lines
    }

    /// Appends the text of `uuid`.
    #[inline]
    pub fn write(&self, uuid: Uuid, out: &mut String) {
        match self.encoding {
            Encoding::Hyphenated => out.push_str(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer())),
            Encoding::Hex => out.push_str(uuid.simple().encode_lower(&mut Uuid::encode_buffer())),
            Encoding::Ulid => out.push_str(Ulid(uuid.as_u128()).array_to_str(&mut [0; ulid::ULID_LEN])),
            Encoding::TypeId => type_id::write(self.prefix(), uuid, out),
        }
    }
}

/// Reads a UUID in any of the encodings.
pub fn parse(text: &str) -> Result<Uuid> {
    let text = text.trim();
    if text.contains('_') {
        return type_id::read(text).map(|(_, uuid)| uuid);
    }
    let ulid = Ulid::from_string(text).ok();
    // The parser drops the two bits by which 26 characters exceed 128.
    if ulid.is_some() && !text.starts_with(|first| ('0'..='7').contains(&first)) {
        refuse!(BadRequest, "{text:?} is no ULID: one begins with 0 to 7");
    }
    let uuid = ulid.map(|ulid| Uuid::from_u128(ulid.0)).or_else(|| text.parse().ok());
    uuid.ok_or_else(|| {
        error!(
            BadRequest,
            "{text:?} is no UUID: expected 32 hex digits, with or without hyphens, a ULID or a TypeID"
        )
    })
}

/// Makes the UUIDs of one sequence on one node.
#[derive(Debug)]
pub struct UuidMaker {
    plan: UuidPlan,
    node: [u8; 6],
    clock_sequence: u16,
    /// What the next UUID must exceed: the time, followed in versions 7 and 8 by the counter.
    last: u128,
}

impl UuidMaker {
    /// `node` is the node ID for versions 1 and 6. Without one, a random one is taken.
    pub fn new(plan: UuidPlan, node: Option<[u8; 6]>, rng: &mut impl CryptoRng) -> Self {
        let node = node.unwrap_or_else(|| {
            let mut node: [u8; 6] = rng.random();
            node[0] |= 1; // The multicast bit, which no network card has.
            node
        });
        Self { plan, node, clock_sequence: rng.random(), last: 0 }
    }

    /// Replaces the random clock sequence of versions 1 and 6, of which the lowest 14 bits count.
    pub fn set_clock_sequence(&mut self, clock_sequence: u16) {
        self.clock_sequence = clock_sequence;
    }

    /// The time in the last UUID; 0 if there is none.
    pub fn last_ms(&self) -> i64 {
        match self.plan.version {
            7 | 8 => (self.last >> COUNTER_BITS) as i64,
            _ => ((self.last as u64).saturating_sub(GREGORIAN_TICKS) / 10_000).cast_signed(),
        }
    }

    /// Makes one UUID. `name` counts only in versions 3 and 5.
    #[inline]
    pub fn make(&mut self, now_ms: i64, name: &str, rng: &mut impl CryptoRng) -> Uuid {
        let now_ms = now_ms.max(0).unsigned_abs();
        match (self.plan.version, self.plan.namespace) {
            (7, _) => self.version_7(now_ms, rng),
            (8, _) => self.version_8(now_ms, rng),
            (3, Some(namespace)) => Uuid::new_v3(&namespace, name.as_bytes()),
            (_, Some(namespace)) => Uuid::new_v5(&namespace, name.as_bytes()),
            (4, _) => Builder::from_random_bytes(rng.random::<u128>().to_ne_bytes()).into_uuid(),
            (version, _) => {
                self.last = (self.last + 1).max((now_ms * 10_000 + GREGORIAN_TICKS).into());
                let build = if version == 1 {
                    Builder::from_gregorian_timestamp
                } else {
                    Builder::from_sorted_gregorian_timestamp
                };
                build(self.last as u64, self.clock_sequence, &self.node).into_uuid()
            }
        }
    }

    /// Each millisecond starts the counter at a random value with room to rise; past its top, it
    /// carries into the time.
    #[inline]
    fn count_on(&mut self, now_ms: u64, rng: &mut impl CryptoRng) {
        let now = u128::from(now_ms) << COUNTER_BITS;
        self.last = if now > self.last {
            now | u128::from(rng.next_u64() >> (65 - COUNTER_BITS))
        } else {
            self.last + 1
        };
    }

    /// SQL Server compares the last six bytes first, then bytes 8 and 9, and then bytes 7 down to 0.
    #[inline]
    fn version_8(&mut self, now_ms: u64, rng: &mut impl CryptoRng) -> Uuid {
        self.count_on(now_ms, rng);
        let counter = |lowest_bit: u32| (self.last >> lowest_bit) as u8;
        let mut bytes = (self.last >> COUNTER_BITS).to_be_bytes();
        bytes[..4].copy_from_slice(&rng.next_u32().to_ne_bytes());
        // The builder puts the version over the top four bits of byte 6, and the variant over two of byte 8.
        bytes[4..10].copy_from_slice(&[0, 8, 16, 20, 36, 28].map(counter));
        Builder::from_custom_bytes(bytes).into_uuid()
    }

    #[inline]
    fn version_7(&mut self, now_ms: u64, rng: &mut impl CryptoRng) -> Uuid {
        self.count_on(now_ms, rng);
        // The builder overwrites the version and variant bits, so the counter goes around them.
        let (high, low) = (self.last >> 30 & 0xFFF, self.last & 0x3FFF_FFFF);
        let [_, _, _, _, _, _, rest @ ..] =
            (high << 64 | low << 32 | u128::from(rng.next_u32())).to_be_bytes();
        Builder::from_unix_timestamp_millis((self.last >> COUNTER_BITS) as u64, &rest).into_uuid()
    }
}
