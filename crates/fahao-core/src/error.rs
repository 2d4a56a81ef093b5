//! The one error type, with codes that are the same on every interface.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A result whose error is fahao's.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of refusal an [`Error`] is. The codes are the same in HTTP, RESP, the CLI and the SDKs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The request, definition or configuration is wrong.
    BadRequest,
    /// A token is needed, or the one given is not known.
    Unauthorized,
    /// The token does not cover this.
    Forbidden,
    /// No sequence has this name.
    UnknownSequence,
    /// What exists already disagrees with the request or with this node's configuration.
    Conflict,
    /// The sequence has no IDs left.
    Exhausted,
    /// The store did not answer, and this process holds no more IDs.
    StoreUnavailable,
    /// The store has forgotten a grant. An operator must advance the sequence, or resume the ledger.
    StoreRewound,
    /// No worker number is free.
    NoWorker,
    /// The clock is behind, and `on_clock_back` is `refuse`.
    Clock,
    /// A quota, or a limit on concurrent work, was reached. Try again later.
    Overloaded,
    /// No server gave a usable answer, or this process has stopped issuing.
    Unavailable,
    /// The keyed sequence has no such key, or the ledger no such reference.
    UnknownKey,
}

impl Code {
    /// Every code.
    pub const ALL: &[Code] = &[
        Self::BadRequest,
        Self::Unauthorized,
        Self::Forbidden,
        Self::UnknownSequence,
        Self::Conflict,
        Self::Exhausted,
        Self::StoreUnavailable,
        Self::StoreRewound,
        Self::NoWorker,
        Self::Clock,
        Self::Overloaded,
        Self::Unavailable,
        Self::UnknownKey,
    ];

    /// The code as it is written, such as `unknown_sequence`.
    pub fn as_str(self) -> &'static str {
        self.facts().0
    }

    /// The HTTP status that goes with the code.
    pub fn status(self) -> u16 {
        self.facts().1
    }

    fn facts(self) -> (&'static str, u16) {
        match self {
            Self::BadRequest => ("bad_request", 400),
            Self::Unauthorized => ("unauthorized", 401),
            Self::Forbidden => ("forbidden", 403),
            Self::UnknownSequence => ("unknown_sequence", 404),
            Self::Conflict => ("conflict", 409),
            Self::Exhausted => ("exhausted", 409),
            Self::StoreUnavailable => ("store_unavailable", 503),
            Self::StoreRewound => ("store_rewound", 503),
            Self::NoWorker => ("no_worker", 503),
            Self::Clock => ("clock", 503),
            Self::Overloaded => ("overloaded", 503),
            Self::Unavailable => ("unavailable", 503),
            Self::UnknownKey => ("unknown_key", 404),
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A refusal: a [`Code`] to branch on, and a message with the numbers and the next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    code: Code,
    message: Arc<str>,
    retry: Option<Retry>,
}

/// When a request that a quota has refused would succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// After so many seconds,
    pub seconds: NonZeroU32,
    /// or at once for so many IDs, unless that is 0.
    pub fits: u32,
}

impl Retry {
    /// The same from larger numbers.
    pub fn new(seconds: u64, fits: u64) -> Self {
        let [seconds, fits] = [seconds, fits].map(|number| number.try_into().unwrap_or(u32::MAX));
        Self { seconds: NonZeroU32::new(seconds).unwrap_or(NonZeroU32::MIN), fits }
    }
}

impl Error {
    #[doc(hidden)]
    pub fn new(code: Code, message: impl AsRef<str>) -> Self {
        Self { code, message: message.as_ref().into(), retry: None }
    }

    #[doc(hidden)]
    pub fn with_retry(self, retry: Retry) -> Self {
        Self { retry: Some(retry), ..self }
    }

    #[doc(hidden)]
    pub fn retry(&self) -> Option<Retry> {
        self.retry
    }

    /// What kind of refusal this is.
    pub fn code(&self) -> Code {
        self.code
    }

    /// What happened and what to do, for people. The wording may change between releases.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] from a [`Code`] variant and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Code::$code, format!($($message)+))
    };
}

/// Returns early with [`error!`].
#[macro_export]
macro_rules! refuse {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Checks an invariant, in release builds too. A broken one fails the sequence, not the process.
#[macro_export]
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            $crate::refuse!(Unavailable, "an invariant is broken: {}; please report this", format_args!($($message)+));
        }
    };
}
