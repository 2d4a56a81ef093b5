//! The console's files, which are built into the binary. It uses only the public API.

use super::reply::Reply;
use super::wire::Request;

const CSS: &str = "text/css; charset=utf-8";
const JS: &str = "text/javascript; charset=utf-8";

/// The path, type and content of each of these modules, after the other files.
macro_rules! files {
    ($($module:literal),+) => {&[
        ("/", "text/html; charset=utf-8", include_str!("../../console/index.html")),
        ("/console/console.css", CSS, include_str!("../../console/console.css")),
        ("/console/icon.svg", "image/svg+xml", include_str!("../../console/icon.svg")),
        $((concat!("/console/", $module, ".js"), JS, include_str!(concat!("../../console/", $module, ".js")))),+
    ]};
}

const FILES: &[(&str, &str, &str)] = files![
    "advance",
    "advice",
    "api",
    "audit",
    "bits",
    "create",
    "decode",
    "definition",
    "dialog",
    "dom",
    "edit",
    "figures",
    "fleet",
    "format",
    "forms",
    "grants",
    "keys",
    "language",
    "ledger",
    "links",
    "list",
    "main",
    "node",
    "options",
    "overview",
    "plot",
    "poll",
    "rates",
    "reasons",
    "recoveries",
    "scroll",
    "sequence",
    "session",
    "sign-in",
    "steps",
    "stores",
    "summary",
    "tokens",
    "troubles",
    "typing",
    "widgets",
    "zh-reasons",
    "zh"
];

pub fn answer(request: &Request<'_>) -> Option<Reply> {
    let (_, content_type, body) = FILES.iter().find(|(path, ..)| *path == request.path)?;
    matches!(request.method, "GET" | "HEAD").then(|| Reply::page(content_type, *body))
}
