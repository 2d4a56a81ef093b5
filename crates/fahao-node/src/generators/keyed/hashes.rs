//! Listing and importing the fields of hashes.

use std::sync::Arc;

use fahao_core::Result;
use fahao_core::keys::KeyName;
use fahao_core::protocol::keyed::{Command, Expiry, Standing, When};

use super::{KeyPage, SequenceKey};
use crate::generators::Generators;

impl Generators {
    /// The fields of `hash` among the first `limit` rows after the field `after`. Their names are those of their rows.
    pub async fn list_fields(&self, hash: SequenceKey, after: &[u8], limit: usize) -> Result<KeyPage> {
        let (generator, key) = &hash;
        let is_own = |name: &KeyName| name.in_hash().is_some_and(|(of, _)| of == *key);
        let page = generator.list_keys(&key.field(after)?, limit).await?;
        // The empty field is the place that the first page begins after.
        let empty = after.is_empty().then(|| key.field(b"")).transpose()?;
        let names: Vec<_> =
            empty.into_iter().chain(page.keys.into_iter().map(|(name, _)| name).filter(is_own)).collect();
        let keys = self.transact_for(hash.clone(), move |transaction, hash| {
            let mut fields = Vec::new();
            for (name, (_, field)) in names.iter().filter_map(|name| Some((name, name.in_hash()?))) {
                let standing = transaction.command(hash, Some(field), Command::Read)?.before;
                fields.extend(standing.map(|standing| (name.clone(), standing)));
            }
            Ok(fields)
        });
        Ok(KeyPage { keys: keys.await?, next: page.next.filter(is_own) })
    }

    /// Raises a `field` of `hash` to `last`, and returns it as it was. The hash never ends sooner for it.
    pub(crate) async fn import_field(
        &self,
        hash: SequenceKey,
        field: Arc<[u8]>,
        command: Command,
    ) -> Result<Option<Standing>> {
        self.transact_for(hash, move |transaction, hash| {
            let Command::Import(last, expiry) = command else {
                return Ok(transaction.command(hash, Some(&field), command)?.before);
            };
            let exists = transaction.command(hash, None, Command::Read)?.before.is_some();
            let before = transaction.command(hash, Some(&field), Command::Import(last, Expiry::Keep))?.before;
            let when = When { new_is: exists.then_some(std::cmp::Ordering::Greater), has_one: None };
            transaction.command(hash, None, Command::Expire(expiry, when)).map(|_| before)
        })
        .await
    }
}
