//! Who may do what. Every route and Redis command names a [`Need`], and only this decides on it.

use std::sync::Arc;

use fahao_core::notation::instant;
use fahao_core::record::Terms;
use fahao_core::token::{Rights, Role};
use fahao_core::{Error, Result, error};
use fahao_node::{Generator, Holder, Viewer};

use super::Service;

/// What a request takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Not even being let in.
    Nothing,
    /// Being let in. The reply leaves out what the caller may not see.
    Entry,
    /// The same with any token.
    Token,
    /// `read` on the sequence, unless the node lets callers without a token in.
    Show,
    /// `read`, unless the sequence is open.
    Decode,
    /// `read`, unless it is open and not scrambled.
    LookUp,
    /// `draw`, unless it is open.
    Draw,
    /// `write`, or no more than drawing if its keys expire.
    SetKey,
    /// This role on the sequence.
    Role(Role),
    /// `admin` on `*`.
    Everything,
}

impl Need {
    /// The role that always meets it.
    pub fn role(self) -> Option<Role> {
        Some(match self {
            Self::Nothing => return None,
            Self::Entry | Self::Token | Self::Show | Self::Decode | Self::LookUp => Role::Read,
            Self::Draw => Role::Draw,
            Self::SetKey => Role::Write,
            Self::Everything => Role::Admin,
            Self::Role(role) => role,
        })
    }

    /// Whether a caller with no token may ever meet it.
    pub fn may_be_open(self) -> bool {
        !matches!(self, Self::Token | Self::Role(_) | Self::Everything)
    }
}

/// Which callers without a token a node lets in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anonymous {
    None,
    /// Programs on this machine.
    Local,
    /// Any program.
    Any,
}

/// Where a request seems to come from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    Program,
    /// It calls the node by a name that is not of loopback, as a page does that has pointed its own name there.
    OtherName,
    /// A browser has sent it for another site's page.
    OtherSite,
}

/// Who sent a request.
#[derive(Clone, Default)]
pub struct Caller {
    token: Token,
    source: Source,
}

#[derive(Clone, Default)]
enum Token {
    #[default]
    None,
    /// It counts as none, since proxies pass on tokens that are meant for others.
    Unknown,
    Expired(Arc<Holder>),
    Known(Arc<Holder>),
}

impl Caller {
    pub fn holder(&self) -> Option<&Holder> {
        if let Token::Known(holder) = &self.token { Some(holder) } else { None }
    }

    pub fn shared_holder(&self) -> Option<Arc<Holder>> {
        if let Token::Known(holder) = &self.token { Some(holder.clone()) } else { None }
    }

    pub fn rights(&self) -> Option<&Rights> {
        self.holder().map(|holder| &holder.rights)
    }

    fn refusal(&self, what: &str) -> Error {
        match &self.token {
            Token::None => {
                error!(Unauthorized, "{what}; send it as `Authorization: Bearer TOKEN`, or with AUTH")
            }
            Token::Unknown => error!(Unauthorized, "{what}, and the one sent is unknown or revoked"),
            Token::Expired(holder) => {
                let at = instant(holder.rights.expires_unix_ms.unwrap_or_default());
                error!(Unauthorized, "the token {:?} expired at {at:.0}; use a new one", holder.rights.name)
            }
            Token::Known(holder) => {
                let Rights { name, role, .. } = &holder.rights;
                let covered = Vec::from_iter(holder.rights.patterns().into_iter().take(5)).join(", ");
                error!(Forbidden, "{what}, and the token {name:?} has the role {role} on {covered}")
            }
        }
    }
}

impl Anonymous {
    #[inline]
    fn lets_in(self, source: Source) -> bool {
        match source {
            Source::Program => self != Self::None,
            Source::OtherName => self == Self::Any,
            Source::OtherSite => false,
        }
    }

    /// Whether one who has `rights`, or else comes from `source`, meets `need` on the sequence `name`.
    /// `None` if that depends on its `terms`, and those are not given.
    #[inline]
    pub(super) fn allows(
        self,
        (rights, source): (Option<&Rights>, Source),
        need: Need,
        name: &str,
        terms: Option<Terms>,
    ) -> Option<bool> {
        let has = |role| rights.is_some_and(|rights| rights.allows(role, name));
        // A token takes nothing away that anyone has, except that one to read with never uses up a number.
        let is_anyone = self != Self::None;
        let may_spend = is_anyone && rights.is_none_or(|rights| rights.role > Role::Read);
        Some(match need {
            Need::Nothing => true,
            _ if rights.is_none() && !self.lets_in(source) => false,
            Need::Entry => true,
            Need::Token => rights.is_some(),
            Need::Everything => rights.is_some_and(Rights::allows_all),
            _ if need.role().is_some_and(has) => true,
            Need::Role(_) => false,
            Need::Show => is_anyone,
            Need::Decode => is_anyone && !terms?.is_closed,
            Need::LookUp => is_anyone && !(terms?.is_closed || terms?.is_scrambled),
            Need::Draw => may_spend && !terms?.is_closed,
            Need::SetKey => (has(Role::Draw) || (may_spend && !terms?.is_closed)) && terms?.expires,
        })
    }
}

impl Service {
    pub async fn caller(&self, token: Option<&str>, source: Source) -> Caller {
        let token = match token {
            None => Token::None,
            Some(token) => match self.node.tokens.holder(token).await {
                Some(holder) if holder.call() => Token::Known(holder),
                Some(holder) if holder.rights.expires_unix_ms.is_some() => Token::Expired(holder),
                _ => Token::Unknown,
            },
        };
        Caller { token, source }
    }

    /// Succeeds if `caller` meets `need` on the sequence `name`. The sequence is looked up only if that matters.
    pub async fn authorize(&self, caller: &Caller, need: Need, name: &str) -> Result<()> {
        let allows = |terms| self.allows(caller, need, name, terms);
        let is_allowed = match (allows(None), need) {
            (Some(is_allowed), _) => Some(is_allowed),
            (None, Need::Decode) => allows(Some(Box::pin(self.node.generators.decoder(name)).await?.terms())),
            (None, Need::LookUp) => allows(Some(self.node.generators.open_to_read(name).await?.terms())),
            (None, _) => allows(Some(self.node.generators.open(name).await?.terms())),
        };
        if is_allowed == Some(true) { Ok(()) } else { Err(self.refusal(caller, need, name)) }
    }

    /// The same on a sequence that is at hand.
    pub fn authorize_on(&self, caller: &Caller, need: Need, generator: &Generator) -> Result<()> {
        let is_allowed = self.allows(caller, need, generator.name(), Some(generator.terms()));
        if is_allowed == Some(true) { Ok(()) } else { Err(self.refusal(caller, need, generator.name())) }
    }

    fn allows(&self, caller: &Caller, need: Need, name: &str, terms: Option<Terms>) -> Option<bool> {
        match caller.token {
            Token::Expired(_) => Some(need == Need::Nothing),
            _ => self.anonymous.allows((caller.rights(), caller.source), need, name, terms),
        }
    }

    #[cold]
    fn refusal(&self, caller: &Caller, need: Need, name: &str) -> Error {
        match (caller.rights(), self.anonymous, caller.source, need) {
            (None, _, Source::OtherSite, _) => error!(
                Forbidden,
                "a browser has sent this for another site's page, and with no token; ask from your own server, or \
                 type the address in"
            ),
            (None, Anonymous::None, ..) => caller.refusal("this node needs a token"),
            (None, Anonymous::Local, Source::OtherName, _) => caller.refusal(
                "unless the node has --allow-anonymous, a request whose Host is not localhost or a loopback address \
                 needs a token",
            ),
            (.., Need::Everything) => caller.refusal(
                "this needs an admin token for *, such as FAHAO_ADMIN_TOKEN or the file admin-token in the node's \
                 data directory",
            ),
            (.., Need::Token) => caller.refusal("this needs a token"),
            _ => {
                let role = need.role().unwrap_or_default();
                caller.refusal(&format!("this needs a token with the role {role} on {name:?}"))
            }
        }
    }

    pub fn viewer<'a>(&self, caller: &'a Caller) -> Viewer<'a> {
        Viewer { rights: caller.rights(), all_closed: self.anonymous == Anonymous::None }
    }
}
