//! What the table says of one route.

use fahao_core::delivery::Problem;
use fahao_core::token::Role;
use futures_util::future::BoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::call::Call;
use super::reply::Reply;
use crate::service::Need;

pub type Outcome = Result<Reply, Problem>;
/// A query parameter's name, type and description.
pub type Query = (&'static str, Parameter, &'static str);
type SchemaOf = fn(&mut SchemaGenerator) -> Schema;
type Condition = fn(&Call<'_>) -> bool;

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub id: &'static str,
    pub summary: &'static str,
    pub need: Need,
    /// The requests that have another need.
    pub exception: Option<(Condition, Need)>,
    pub trace: Trace,
    /// Whether it reads up to a page of rows.
    pub is_paged: bool,
    pub query: &'static [Query],
    pub body: Option<SchemaOf>,
    /// The JSON of a success; `None` for text alone.
    pub reply: Option<SchemaOf>,
    pub handler: for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Outcome>,
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Text,
    Switch,
    Number(u64, u64),
}

/// What the audit keeps of a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trace {
    /// The keys of the request's body.
    Request,
    /// How the settings of the sequence differ afterwards, if they do.
    Settings,
    /// What the handler notes, if it does.
    Noted,
}

fn schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

impl Route {
    pub const fn except(self, condition: Condition, need: Need) -> Self {
        Self { exception: Some((condition, need)), ..self }
    }

    pub const fn traces(self, trace: Trace) -> Self {
        Self { trace, ..self }
    }

    pub const fn paged(self) -> Self {
        Self { is_paged: true, ..self }
    }

    pub const fn query(self, query: &'static [Query]) -> Self {
        Self { query, ..self }
    }

    pub const fn takes<T: JsonSchema>(self) -> Self {
        Self { body: Some(schema::<T>), ..self }
    }

    pub const fn gives<T: JsonSchema>(self) -> Self {
        Self { reply: Some(schema::<T>), ..self }
    }

    pub fn need_of(&self, call: &Call<'_>) -> Need {
        self.exception.filter(|(applies, _)| applies(call)).map_or(self.need, |(_, need)| need)
    }

    /// Whether a request with `need` is a change, which is audited.
    pub fn changes(&self, need: Need) -> bool {
        self.method != "GET" && need.role() >= Some(Role::Write)
    }

    pub fn knows(&self, parameter: &str) -> bool {
        self.query.iter().any(|(known, ..)| *known == parameter)
    }

    /// The segments of `path` that stand where this route has `{…}`, if it is this route's.
    pub fn capture<'a>(&self, path: &'a str) -> Option<Vec<&'a str>> {
        let (mut given, mut parts) = (path.split('/'), Vec::new());
        for expected in self.path.split('/') {
            match given.next()? {
                segment if matches!(expected, "{key}" | "{ref}") && !segment.is_empty() => {}
                segment if expected.starts_with('{') && !segment.is_empty() => parts.push(segment),
                segment if segment == expected => {}
                _ => return None,
            }
        }
        given.next().is_none().then_some(parts)
    }
}

/// A route cannot be written without its need.
macro_rules! route {
    ($method:ident $path:literal, $need:expr, $module:ident::$handler:ident, $summary:literal) => {
        Route {
            method: stringify!($method),
            path: $path,
            id: stringify!($handler),
            summary: $summary,
            need: $need,
            exception: None,
            trace: Trace::Request,
            is_paged: false,
            query: &[],
            body: None,
            reply: None,
            handler: |call| Box::pin($module::$handler(call)),
        }
    };
}

pub(super) use route;
