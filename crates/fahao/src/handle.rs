//! The entry point: a store or some servers, and the sequences on them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use fahao_core::Result;
use fahao_core::definition::Definition;
use fahao_runtime::{Background, Directory};

use crate::{Ledger, Sequence};

/// A source of sequences. Open one a process and clone it.
///
/// When the last clone and the last of its sequences are dropped, it is [closed](Self::close).
///
/// In a forked child, it and all its handles refuse with [`Unavailable`](crate::Code::Unavailable),
/// since the parent holds the same IDs. Open another after the fork. SQLite allows that only
/// if the parent has opened no SQLite store.
#[derive(Clone)]
pub struct Fahao {
    directory: Arc<dyn Directory>,
    background: Arc<Background>,
}

impl Fahao {
    pub(crate) fn new(directory: Arc<dyn Directory>, mut background: Background) -> Self {
        let closing = directory.clone();
        background.finish_with(async move { closing.close().await });
        Self { directory, background: Arc::new(background) }
    }

    /// The sequence named `name`.
    pub async fn sequence(&self, name: &str) -> Result<Sequence> {
        self.background.origin.enter()?;
        let (engine, buffer) = self.directory.find(name).await?;
        Ok(Sequence::new(engine, buffer, self.background.clone()))
    }

    /// The ledger named `name`. Make one with [`create`](Self::create).
    pub async fn ledger(&self, name: &str) -> Result<Ledger> {
        self.background.origin.enter()?;
        Ok(Ledger::new(self.directory.book(name).await?, self.background.clone()))
    }

    /// Creates a sequence, or finds it if it exists with this very definition.
    ///
    /// ```
    /// # #[cfg(feature = "sqlite")]
    /// # #[tokio::main]
    /// # async fn main() -> fahao::Result<()> {
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let fahao = fahao::Fahao::open(&format!("sqlite:{}/ids.db", dir.path().display())).await?;
    /// let invoices = fahao.create("invoices", &r#"{"format":"INV-{id:5}","start":42}"#.parse()?).await?;
    /// assert_eq!(invoices.next_text().await?, "INV-00042");
    /// assert_eq!(invoices.decode("inv ooo42").await?.counter, Some(42));
    /// # Ok(())
    /// # }
    /// # #[cfg(not(feature = "sqlite"))]
    /// # fn main() {}
    /// ```
    pub async fn create(&self, name: &str, definition: &Definition) -> Result<Sequence> {
        self.background.origin.enter()?;
        self.directory.define(name, definition).await?;
        self.sequence(name).await
    }

    /// Drops the IDs that a client of servers holds, which leaves a gap. It holds none until the next call.
    ///
    /// Call it before a snapshot of the process is taken, or every clone issues the same IDs. An embedded fahao
    /// refuses, since its clones would share more than IDs: [`close`](Self::close) it, and open another afterwards.
    pub fn drop_held(&self) -> Result<()> {
        self.background.origin.enter()?;
        self.directory.drop_held()?;
        self.background.drops.fetch_add(1, Release);
        Ok(())
    }

    /// Stops issuing, signs off from the stores, saves the state file, and releases worker numbers if there is none.
    ///
    /// Dropping does the same. In a Tokio runtime it returns at once, and the runtime's shutdown waits for the work,
    /// so close before `std::process::exit`. Anywhere else it blocks the thread while it does.
    pub async fn close(&self) {
        if !self.background.origin.is_forked() {
            self.directory.close().await;
        }
    }
}

#[cfg(feature = "embedded")]
impl Fahao {
    /// Opens the store at `url` with the default [`Config`](crate::Config).
    pub async fn open(url: &str) -> Result<Self> {
        Self::open_with(crate::Config::new(url)).await
    }

    /// Opens the stores of `config`.
    pub async fn open_with(config: crate::Config) -> Result<Self> {
        let background = Background::start()?;
        Background::wait_for_dropped().await;
        let node = fahao_node::Node::open(background.host.clone(), config).await?;
        Ok(Self::new(node, background))
    }
}

#[cfg(feature = "client")]
impl Fahao {
    /// Uses the fahao servers at `urls`, separated by commas, with the default
    /// [`ClientConfig`](crate::ClientConfig).
    ///
    /// ```no_run
    /// # async fn example() -> fahao::Result<()> {
    /// let fahao = fahao::Fahao::connect("http://ids-1:8080,http://ids-2:8080").await?;
    /// let id = fahao.sequence("orders").await?.next().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn connect(urls: &str) -> Result<Self> {
        Self::connect_with(crate::ClientConfig::new(urls)).await
    }

    /// Uses the servers of `config`. None is contacted until a sequence is asked for.
    pub async fn connect_with(config: crate::ClientConfig) -> Result<Self> {
        let background = Background::start()?;
        let client = fahao_client::Client::new(background.host.clone(), config)?;
        Ok(Self::new(Arc::new(client), background))
    }
}

impl fmt::Debug for Fahao {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fahao").finish_non_exhaustive()
    }
}
