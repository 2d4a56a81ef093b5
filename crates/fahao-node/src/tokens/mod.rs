//! Who is calling. Only the SHA-256 of a token is kept, in the store and here.

mod calls;
mod holder;
mod manage;
mod misses;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::Result;
use fahao_core::token::{Rights, Role, TokenRecord};
use fahao_runtime::DEADLINE;
use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use self::calls::Calls;
use self::holder::Usages;
pub use self::holder::{Holder, Usage};
pub use self::manage::TokenView;
use self::misses::Misses;
use crate::catalog::Catalog;
use crate::context::Context;

pub(crate) const TOKENS: &str = "tokens";
/// How often tokens are read again, and how often at most for the sake of an unknown one.
const REFRESH: Duration = Duration::from_secs(2);
const HURRIED_REFRESH_MS: u64 = 100;
/// What the secrets that fahao makes begin with.
pub const SECRET_PREFIX: &str = "fh_";

type Hash = [u8; 32];
type Prefix = [u8; 16];

struct Known {
    hash: Hash,
    holder: Arc<Holder>,
    /// When it was made, if the store has a record of it.
    created_unix_ms: Option<i64>,
}

/// The tokens that a node knows.
pub struct Tokens {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    /// By the first bytes of the hash. The whole is then compared in constant time.
    known: RwLock<HashMap<Prefix, Known>>,
    sources: tokio::sync::Mutex<Sources>,
    misses: Mutex<Misses>,
    calls: Mutex<Calls>,
    usages: Usages,
}

/// What was last read from each place, which stands while that place is down.
#[derive(Default)]
struct Sources {
    read_at_ms: Option<u64>,
    root: Option<Hash>,
    tiny_id: BTreeMap<String, Vec<(Hash, String)>>,
}

fn hash(secret: &str) -> Hash {
    Sha256::digest(secret).into()
}

fn prefix(hash: &Hash) -> Prefix {
    std::array::from_fn(|index| hash[index])
}

/// A new secret.
pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", const_hex::encode(rand::random::<[u8; 24]>()))
}

impl Tokens {
    pub(crate) fn new(context: Arc<Context>, catalog: Arc<Catalog>) -> Arc<Self> {
        let (known, sources, misses, calls, usages) = Default::default();
        Arc::new(Self { context, catalog, known, sources, misses, calls, usages })
    }

    /// Starts to keep track of tokens, among them `root`, which may do everything.
    pub async fn watch(self: &Arc<Self>, root: &str) {
        self.sources.lock().await.root = Some(hash(root));
        self.refresh().await;
        self.context.host.supervise("reads tokens", self.clone(), |tokens| async move {
            while tokens.context.pause(REFRESH).await {
                tokens.refresh().await;
                _ = tokens.write_calls().await;
            }
        });
    }

    /// Who has `secret`, as far as this node knows at present.
    pub fn known(&self, secret: &str) -> Option<Arc<Holder>> {
        let (hash, known) = (hash(secret), self.known.read());
        known
            .get(&prefix(&hash))
            .filter(|known| known.hash.ct_eq(&hash).into())
            .map(|known| known.holder.clone())
    }

    /// Who has `secret`. A token that another node has just made works at once.
    pub async fn holder(&self, secret: &str) -> Option<Arc<Holder>> {
        if let Some(holder) = self.known(secret) {
            return Some(holder);
        }
        if self.context.stores.main.is_healthy() {
            self.context.host.within(DEADLINE, Box::pin(self.look_for(secret))).await;
        }
        self.known(secret)
    }

    /// What tokens have had of this node, by their names.
    pub fn usages(&self) -> BTreeMap<String, Arc<Usage>> {
        self.usages.lock().clone()
    }

    /// Has the tokens read for the sake of `secret`. After many reads in vain, it waits for the regular one.
    async fn look_for(&self, secret: &str) {
        let (host, prefix) = (&self.context.host, prefix(&hash(secret)));
        let asked_ms = host.mono_ms();
        if self.misses.lock().has(&prefix) {
            return;
        }
        if !self.misses.lock().allow_read(asked_ms) {
            // Only fahao's own tokens are promised to work at once.
            if !secret.starts_with(SECRET_PREFIX) {
                return;
            }
            host.sleep(REFRESH).await;
        }
        self.refresh_since(asked_ms).await;
        if self.known(secret).is_none() {
            self.misses.lock().add(prefix, host.mono_ms());
        }
    }

    async fn refresh(&self) {
        self.refresh_since(self.context.host.mono_ms()).await;
    }

    /// Reads all tokens, unless a read that began after `asked_ms` does.
    async fn refresh_since(&self, asked_ms: u64) {
        let (context, host) = (&self.context, &self.context.host);
        let mut sources = self.sources.lock().await;
        match sources.read_at_ms {
            Some(read_at_ms) if read_at_ms > asked_ms => return,
            Some(read_at_ms) => {
                host.sleep(Duration::from_millis(
                    (read_at_ms + HURRIED_REFRESH_MS).saturating_sub(host.mono_ms()),
                ))
                .await
            }
            None => {}
        }
        sources.read_at_ms = Some(host.mono_ms());

        if context.stores.main.trouble().is_none() {
            _ = self.take_stored().await;
        }
        for link in context.config.tinyid_stores.iter().filter_map(|store| context.stores.named(store).ok()) {
            if link.is_healthy()
                && let Ok(pairs) = link.call(link.store.tiny_id_tokens()).await
            {
                let pairs = pairs.into_iter().filter(|(token, _)| !token.is_empty());
                sources.tiny_id.insert(
                    link.name.clone(),
                    pairs.map(|(token, biz_type)| (hash(&token), biz_type)).collect(),
                );
            }
        }

        self.take_in(&sources);
    }

    /// A token that has not changed keeps its holder, and so what it has used of its quota.
    fn take_in(&self, sources: &Sources) {
        let mut all: BTreeMap<Hash, (Rights, Option<i64>)> = BTreeMap::new();
        for (hash, biz_type) in sources.tiny_id.values().flatten() {
            let (rights, _) = all.entry(*hash).or_insert_with(|| (Rights::new("tinyid", Role::Draw), None));
            rights.sequences.insert(biz_type.clone());
        }
        let stored = |token: TokenRecord| {
            Some((
                const_hex::decode_to_array(token.sha256?).ok()?,
                (token.rights, Some(token.created_unix_ms)),
            ))
        };
        all.extend(self.context.state.tokens().into_values().filter_map(stored));
        all.extend(sources.root.map(|root| (root, (Rights::of_admin("admin"), None))));

        let mut known = self.known.write();
        let mut earlier = std::mem::take(&mut *known);
        for (hash, (rights, created_unix_ms)) in all {
            let entry = match earlier.get(&prefix(&hash)).is_some_and(|known| known.holder.rights == rights) {
                true => earlier.remove(&prefix(&hash)),
                false => None,
            };
            let new = || {
                let holder = Holder::new(self.context.host.clone(), rights, self.usages.clone()).into();
                Known { hash, holder, created_unix_ms }
            };
            known.insert(prefix(&hash), entry.unwrap_or_else(new));
        }
        earlier.values().for_each(|gone| gone.holder.is_revoked.store(true, Relaxed));
    }

    /// Takes in the store's tokens, unless it has lost any in a way that a recovery will mend from this node.
    async fn take_stored(&self) -> Result<()> {
        let (main, state) = (&self.context.stores.main, &self.context.state);
        let ticket = main.ticket().await?;
        let stored = self.stored().await?;
        let is_lost = |(name, known): (&String, &TokenRecord)| {
            stored.get(name).is_none_or(|found| known.is_later_than(found))
        };
        if state.tokens().iter().any(is_lost) {
            main.confirm(ticket).await?;
        }
        state.remember_tokens(&stored);
        Ok(())
    }

    async fn stored(&self) -> Result<BTreeMap<String, TokenRecord>> {
        let main = &self.context.stores.main;
        let records = main.all(TOKENS, "").await?;
        // One that a newer release made opens nothing here, and spoils no other.
        Ok(records
            .iter()
            .filter_map(|record| Some((record.key.clone(), main.parse(TOKENS, record).ok()?)))
            .collect())
    }

    /// Puts back the remembered tokens and revocations that the store has lost.
    pub(crate) async fn put_back(&self) -> Result<()> {
        for (name, known) in self.context.state.tokens() {
            let later = |found: Option<TokenRecord>| {
                Ok(found.filter(|found| !known.is_later_than(found)).unwrap_or(known.clone()))
            };
            self.context.stores.main.update(TOKENS, &name, later).await?;
        }
        Ok(())
    }
}
