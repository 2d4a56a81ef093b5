//! The console's files, which are built into the binary. It uses only the public API.

use super::reply::Reply;
use super::wire::Request;

const CSS: &str = "text/css; charset=utf-8";
const JS: &str = "text/javascript; charset=utf-8";

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("../../console/index.html")),
    ("/console/console.css", CSS, include_str!("../../console/console.css")),
    ("/console/icon.svg", "image/svg+xml", include_str!("../../console/icon.svg")),
    ("/console/advance.js", JS, include_str!("../../console/advance.js")),
    ("/console/api.js", JS, include_str!("../../console/api.js")),
    ("/console/bits.js", JS, include_str!("../../console/bits.js")),
    ("/console/create.js", JS, include_str!("../../console/create.js")),
    ("/console/decode.js", JS, include_str!("../../console/decode.js")),
    ("/console/definition.js", JS, include_str!("../../console/definition.js")),
    ("/console/dialog.js", JS, include_str!("../../console/dialog.js")),
    ("/console/dom.js", JS, include_str!("../../console/dom.js")),
    ("/console/figures.js", JS, include_str!("../../console/figures.js")),
    ("/console/format.js", JS, include_str!("../../console/format.js")),
    ("/console/forms.js", JS, include_str!("../../console/forms.js")),
    ("/console/grants.js", JS, include_str!("../../console/grants.js")),
    ("/console/links.js", JS, include_str!("../../console/links.js")),
    ("/console/list.js", JS, include_str!("../../console/list.js")),
    ("/console/main.js", JS, include_str!("../../console/main.js")),
    ("/console/node.js", JS, include_str!("../../console/node.js")),
    ("/console/overview.js", JS, include_str!("../../console/overview.js")),
    ("/console/plot.js", JS, include_str!("../../console/plot.js")),
    ("/console/poll.js", JS, include_str!("../../console/poll.js")),
    ("/console/rates.js", JS, include_str!("../../console/rates.js")),
    ("/console/sequence.js", JS, include_str!("../../console/sequence.js")),
    ("/console/session.js", JS, include_str!("../../console/session.js")),
    ("/console/sign-in.js", JS, include_str!("../../console/sign-in.js")),
    ("/console/summary.js", JS, include_str!("../../console/summary.js")),
    ("/console/tokens.js", JS, include_str!("../../console/tokens.js")),
    ("/console/troubles.js", JS, include_str!("../../console/troubles.js")),
    ("/console/widgets.js", JS, include_str!("../../console/widgets.js")),
];

pub fn answer(request: &Request<'_>) -> Option<Reply> {
    let (_, content_type, body) = FILES.iter().find(|(path, ..)| *path == request.path)?;
    matches!(request.method, "GET" | "HEAD").then(|| Reply::page(content_type, *body))
}
