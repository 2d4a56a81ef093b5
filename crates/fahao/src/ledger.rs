//! The handle of a ledger.

use std::fmt;
use std::sync::Arc;

use fahao_core::ledger::{self, Act, Entry, EntryPage, Listing, PeriodSummary, SeriesPage, Wishes};
use fahao_core::limits::MAX_PAGE;
use fahao_core::{Code, Result};
use fahao_runtime::{Background, Book};

/// Numbers without gaps, each bound to a reference of yours. Clones are cheap.
///
/// A number is bound in fahao's transaction, not in yours. If yours then fails, assign again with
/// the same reference, or [`void`](Self::void) the entry. Asking again is always safe, and a client
/// of servers does so by itself during an outage.
///
/// ```
/// # #[cfg(feature = "sqlite")]
/// # #[tokio::main]
/// # async fn main() -> fahao::Result<()> {
/// # let dir = tempfile::tempdir().unwrap();
/// # let fahao = fahao::Fahao::open(&format!("sqlite:{}/ids.db", dir.path().display())).await?;
/// fahao.create("invoices", &r#"{"kind":"ledger","format":"INV-{id:5}","start":42}"#.parse()?).await?;
/// let invoices = fahao.ledger("invoices").await?;
/// assert_eq!(invoices.assign("order-7").await?.id, "INV-00042");
/// assert_eq!(invoices.assign("order-7").await?.id, "INV-00042");
/// assert_eq!(invoices.void("order-7", "cancelled").await?.state, fahao::EntryState::Void);
/// let late = invoices.with_date("2024-12-31").assign("order-8").await?;
/// assert_eq!((late.id.as_str(), late.date.as_deref()), ("INV-00043", Some("2024-12-31")));
/// assert_eq!(invoices.summary().await?[0].void, 1);
/// # Ok(())
/// # }
/// # #[cfg(not(feature = "sqlite"))]
/// # fn main() {}
/// ```
#[derive(Clone)]
pub struct Ledger {
    book: Arc<dyn Book>,
    key: Option<Arc<[u8]>>,
    date: Option<Arc<str>>,
    label: Option<Arc<str>>,
    background: Arc<Background>,
}

impl Ledger {
    pub(crate) fn new(book: Arc<dyn Book>, background: Arc<Background>) -> Self {
        Self { book, key: None, date: None, label: None, background }
    }

    /// A handle for the series of `key`, in a ledger with `keyed`.
    pub fn with_key(&self, key: impl AsRef<[u8]>) -> Self {
        Self { key: Some(key.as_ref().into()), ..self.clone() }
    }

    /// A handle that gives new entries this `date`, such as `2026-12-31`, and the next number of its period.
    pub fn with_date(&self, date: impl fmt::Display) -> Self {
        Self { date: Some(date.to_string().into()), ..self.clone() }
    }

    /// A handle that prints `label` in new IDs, where the format has `{label}`.
    pub fn with_label(&self, label: &str) -> Self {
        Self { label: Some(label.into()), ..self.clone() }
    }

    /// The entry of `reference`, of 1 to 512 bytes, which gets the next number if it has none.
    pub async fn assign(&self, reference: impl AsRef<[u8]>) -> Result<Entry> {
        let date = self.date.as_deref().map(ledger::date).transpose()?;
        let wishes = Wishes { start: None, date, label: self.label.as_deref().map(Into::into) };
        self.book()?.act(self.key.as_deref(), reference.as_ref(), Act::Assign(wishes)).await
    }

    /// The entry of `reference`, if it has one.
    pub async fn find(&self, reference: impl AsRef<[u8]>) -> Result<Option<Entry>> {
        match self.book()?.act(self.key.as_deref(), reference.as_ref(), Act::Find).await {
            Err(error) if error.code() == Code::UnknownKey => Ok(None),
            found => found.map(Some),
        }
    }

    /// Makes the entry of `reference` void. Servers ask for a token with the role `write`.
    pub async fn void(&self, reference: impl AsRef<[u8]>, reason: &str) -> Result<Entry> {
        self.book()?.act(self.key.as_deref(), reference.as_ref(), Act::Void(reason.into())).await
    }

    /// Up to 1,000 entries of `period`, such as `2026`, or of all. `after` is the previous page's
    /// [`next`](EntryPage::next). Without a key, they are those of all series.
    /// Servers ask for a token that covers the ledger.
    pub async fn entries(&self, period: Option<&str>, after: Option<&str>) -> Result<EntryPage> {
        self.book()?.entries(self.key.as_deref(), Listing { period, after, limit: MAX_PAGE, id: None }).await
    }

    /// Up to 1,000 series of a ledger with keys. `after` is the previous page's [`next`](SeriesPage::next).
    pub async fn series(&self, after: Option<&str>) -> Result<SeriesPage> {
        self.book()?.series(after, MAX_PAGE).await
    }

    /// What each period holds, by series and oldest first.
    pub async fn summary(&self) -> Result<Vec<PeriodSummary>> {
        self.book()?.periods(self.key.as_deref()).await
    }

    fn book(&self) -> Result<&dyn Book> {
        self.background.origin.enter().map(|()| &*self.book)
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger").finish_non_exhaustive()
    }
}
