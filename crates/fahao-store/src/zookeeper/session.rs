//! A session with one server of the ensemble.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::TryFutureExt;
use zookeeper_client::{Acls, Client, CreateMode, CreateOptions, Error as ZkError, SessionState, Stat};

use crate::Error;
use crate::location::Host;
use crate::pool::{Dial, first_to_serve};

pub(super) type Result<T> = std::result::Result<T, ZkError>;

const SESSION_TIMEOUT: Duration = Duration::from_secs(30);

/// For nodes that Leaf may have to write under.
pub(super) const OPEN: CreateOptions<'static> = CreateMode::Persistent.with_acls(Acls::anyone_all());
const PRIVATE: CreateOptions<'static> = CreateMode::Persistent.with_acls(Acls::creator_all());

pub(super) struct Ensemble {
    pub hosts: Vec<Host>,
    pub login: Option<(String, String)>,
    /// Empty, or a path.
    pub chroot: String,
    /// Begins with the chroot.
    pub prefix: String,
}

#[derive(Clone)]
pub(super) struct Session {
    pub client: Client,
    /// How fahao's own nodes are created.
    pub own: &'static CreateOptions<'static>,
}

impl Session {
    /// Makes later reads see every write confirmed so far.
    ///
    /// `sync` is not enough: a leader that does not yet know it was deposed answers it alone. A
    /// transaction, even one that changes nothing, needs a quorum.
    pub async fn catch_up(&self) -> Result<()> {
        let mut nothing = self.client.new_multi_writer();
        nothing.add_check_version("/", -1)?;
        match nothing.commit().await.map_err(ZkError::from) {
            // The refusal comes through the quorum too.
            Ok(_) | Err(ZkError::NoAuth) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn children(&self, path: &str) -> Result<Vec<String>> {
        self.catch_up().await?;
        Ok(found(self.client.list_children(path).await)?.unwrap_or_default())
    }

    /// Creates a node under `prefix`, with its ancestors. Returns `None` if it exists.
    pub async fn create(&self, prefix: &str, path: &str, data: &[u8]) -> Result<Option<Stat>> {
        let mut outcome = self.client.create(path, data, self.own).await;
        if outcome == Err(ZkError::NoNode) {
            for (end, _) in path.match_indices('/').skip(1) {
                self.ensure(&path[..end], if end < prefix.len() { &OPEN } else { self.own }).await?;
            }
            outcome = self.client.create(path, data, self.own).await;
        }
        match outcome {
            Err(ZkError::NodeExists) => Ok(None),
            outcome => outcome.map(|(stat, _)| Some(stat)),
        }
    }

    /// Looks first, because creating an ancestor that exists still needs the right to.
    pub async fn ensure(&self, path: &str, options: &CreateOptions<'_>) -> Result<()> {
        if self.client.check_stat(path).await != Ok(None) {
            return Ok(());
        }
        match self.client.create(path, &[], options).await {
            Err(ZkError::NodeExists) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}

#[async_trait]
impl Dial for Ensemble {
    type Connection = Session;

    async fn dial(&self) -> crate::Result<Session> {
        let connect = async |host: &Host| {
            let mut connector = Client::connector().with_fail_eagerly().with_session_timeout(SESSION_TIMEOUT);
            if let Some((user, password)) = &self.login {
                connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
            }
            let client = connector.connect(&host.to_string()).await?;
            // ZooKeeper accepts any password, which shows as wrong only against a node's ACL.
            found(client.get_data(&self.prefix).await)?;
            Ok(Session { client, own: if self.login.is_some() { &PRIVATE } else { &OPEN } })
        };
        first_to_serve(&self.hosts, |host| connect(host).map_err(explain)).await
    }

    async fn is_alive(&self, session: &mut Session) -> bool {
        session.client.state() == SessionState::SyncConnected && session.client.sync("/").await.is_ok()
    }
}

pub(super) fn found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(ZkError::NoNode) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(super) fn explain(error: ZkError) -> Error {
    let step = match error {
        ZkError::NoAuth | ZkError::AuthFailed | ZkError::InvalidAcl => {
            "check the user and the password against the ACL of the path"
        }
        ZkError::BadArguments(_) | ZkError::NotEmpty => "check the path",
        ZkError::Unimplemented => "use ZooKeeper 3.5 or later",
        ZkError::NoHosts => return Error::unavailable("no server took the connection"),
        _ => return Error::unavailable(error),
    };
    Error::config(format!("{error}; {step}"))
}
