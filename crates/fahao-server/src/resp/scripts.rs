//! `EVAL`, `EVALSHA` and `SCRIPT`, and the scripts that a node remembers.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use fahao_core::{Result, error, refuse};
use parking_lot::Mutex;

use super::job::Step;
use super::reply::Reply;
use super::session::unserved;
use super::{Resp, lua, number};

/// How many scripts are remembered, in how many bytes. A client sends one again that has been forgotten.
const MOST_SCRIPTS: usize = 1000;
const MOST_BYTES: usize = 4 << 20;

/// What all connections share of scripts.
#[derive(Default)]
pub struct Scripts {
    known: Mutex<Known>,
    /// Scripts that are not quick run one at a time.
    pub(super) slow_turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Known {
    by_digest: HashMap<String, Arc<[u8]>>,
    /// Oldest first.
    digests: VecDeque<String>,
    bytes: usize,
}

impl Scripts {
    fn get(&self, digest: &[u8]) -> Option<Arc<[u8]>> {
        self.known.lock().by_digest.get(&String::from_utf8_lossy(digest).to_ascii_lowercase()).cloned()
    }

    /// Remembers `text` if it compiles, and returns it with its digest.
    fn load(&self, text: &[u8]) -> Result<(String, Arc<[u8]>)> {
        let digest = sha1_smol::Sha1::from(text).digest().to_string();
        // Two texts can be made to have one digest.
        if let Some(known) = self.get(digest.as_bytes()) {
            return Ok((digest, if *known == *text { known } else { text.into() }));
        }
        lua::check(text)?;
        let (Known { by_digest, digests, bytes }, text) = (&mut *self.known.lock(), Arc::<[u8]>::from(text));
        if by_digest.insert(digest.clone(), text.clone()).is_none() {
            digests.push_back(digest.clone());
            *bytes += text.len();
        }
        while let Some(oldest) =
            digests.pop_front_if(|_| by_digest.len() > MOST_SCRIPTS || *bytes > MOST_BYTES)
        {
            *bytes -= by_digest.remove(&oldest).map_or(0, |text| text.len());
        }
        Ok((digest, text))
    }
}

impl Resp {
    /// `EVAL text count key… argument…` or `EVALSHA digest count key… argument…`, or else the reply to it.
    pub(super) fn evaluation(&self, command: &str, words: &[&[u8]]) -> std::result::Result<Step, Reply> {
        let [script, count, rest @ ..] = words else { return Err(unserved(command).into()) };
        let count = usize::try_from(number("the count of keys", count)?).ok();
        let (keys, arguments) = count.and_then(|count| rest.split_at_checked(count)).ok_or_else(|| {
            error!(BadRequest, "the count of keys is above that of the arguments, {}", rest.len())
        })?;
        let forgotten = || Reply::Failure("NOSCRIPT No matching script. Please use EVAL.".into());
        let text = match command {
            "EVAL" => self.app.scripts.load(script)?.1,
            _ => self.app.scripts.get(script).ok_or_else(forgotten)?,
        };
        let [keys, arguments] =
            [keys, arguments].map(|words| words.iter().map(|word| word.to_vec()).collect());
        Ok(Step::Script { text, keys, arguments })
    }

    /// `SCRIPT LOAD text`, `SCRIPT EXISTS digest…` or `SCRIPT FLUSH`
    pub(super) fn script(&self, words: &[&[u8]]) -> Result<Reply> {
        let (scripts, action) = (&self.app.scripts, words.first().map(|word| word.to_ascii_uppercase()));
        Ok(match (action.as_deref().unwrap_or_default(), words.get(1..).unwrap_or_default()) {
            (b"LOAD", [text]) => Reply::Bulk(scripts.load(text)?.0.into()),
            (b"EXISTS", digests @ [_, ..]) => Reply::Array(
                digests.iter().map(|digest| Reply::Integer(scripts.get(digest).is_some().into())).collect(),
            ),
            (b"FLUSH", [] | [_]) => {
                *scripts.known.lock() = Known::default();
                Reply::Status("OK".into())
            }
            _ => refuse!(
                BadRequest,
                "use SCRIPT LOAD, EXISTS or FLUSH; a script that runs too long stops by itself"
            ),
        })
    }
}
