//! Leaf's worker numbers: the sequential children of `/snowflake/NAME/forever`.
//!
//! Leaf splits every child's name at its hyphens when it starts, and fails on one that does not parse.

use futures_util::future::try_join_all;
use serde_json::{Value, json};
use zookeeper_client::{Acls, CreateMode, Error as ZkError};

use super::session::{OPEN, Result, Session, found};
use crate::{Error, LeafWorker};

/// Stands where Leaf has an IP address, so that no Leaf takes our child for its own.
const HOST: &str = "fahao";
const PORT: &str = "0";

pub(super) fn node_name(name: &str) -> crate::Result<&str> {
    if matches!(name, "" | "." | "..") || name.contains('/') {
        return Err(Error::config(format!(
            "{name:?} is not the name of one ZooKeeper node; give it without slashes"
        )));
    }
    Ok(name)
}

pub(super) fn forever(chroot: &str, leaf: &str) -> crate::Result<String> {
    Ok(format!("{chroot}/snowflake/{}/forever", node_name(leaf)?))
}

pub(super) fn is_inside_forever(path: &str) -> bool {
    path.split('/').collect::<Vec<_>>().windows(3).any(|nodes| matches!(nodes, ["snowflake", _, "forever"]))
}

pub(super) async fn any_path(session: Session, chroot: &str) -> Result<bool> {
    for name in session.children(&format!("{chroot}/snowflake")).await? {
        match session.client.check_stat(&format!("{chroot}/snowflake/{name}/forever")).await {
            Ok(None) => {}
            Ok(Some(_)) | Err(ZkError::NoAuth) => return Ok(true),
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

pub(super) async fn new_worker(session: Session, parent: &str) -> Result<i64> {
    let stem = format!("{parent}/{HOST}:{PORT}-");
    for (end, _) in stem.match_indices('/').skip(1) {
        session.ensure(&stem[..end], &OPEN).await?;
    }
    let now_ms = jiff::Timestamp::now().as_millisecond();
    let payload = json!({ "ip": HOST, "port": PORT, "timestamp": now_ms }).to_string();
    let sequential = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
    loop {
        let (_, number) = session.client.create(&stem, payload.as_bytes(), &sequential).await?;
        // A Leaf that found no parent uses 0, whatever number its child was given.
        if number.into_i64() != 0 {
            return Ok(number.into_i64());
        }
    }
}

pub(super) async fn workers(session: Session, parent: &str) -> Result<Vec<LeafWorker>> {
    let (client, children) = (&session.client, session.children(parent).await?);
    let workers = children.into_iter().map(|child| async move {
        let node = match client.get_data(&format!("{parent}/{child}")).await {
            Err(ZkError::NoAuth) => None,
            outcome => found(outcome)?,
        };
        let payload = node.and_then(|(data, _)| serde_json::from_slice::<Value>(&data).ok());
        Ok::<_, ZkError>(LeafWorker {
            number: child.split('-').nth(1).and_then(|digits| digits.parse().ok()),
            reported_unix_ms: payload.and_then(|payload| payload["timestamp"].as_i64()),
            ours: child.starts_with(&format!("{HOST}:{PORT}-")),
            child,
        })
    });
    let mut workers = try_join_all(workers).await?;
    workers.sort_by(|a, b| (a.number, &a.child).cmp(&(b.number, &b.child)));
    Ok(workers)
}
