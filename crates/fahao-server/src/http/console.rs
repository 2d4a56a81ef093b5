//! The console's files, which are built into the binary. It uses only the public API.

use super::reply::Reply;
use super::wire::Request;

const CSS: &str = "text/css; charset=utf-8";

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("../../console/index.html")),
    ("/console/console.css", CSS, include_str!("../../console/console.css")),
];

pub fn answer(request: &Request<'_>) -> Option<Reply> {
    let (_, content_type, body) = FILES.iter().find(|(path, ..)| *path == request.path)?;
    matches!(request.method, "GET" | "HEAD").then(|| Reply::page(content_type, *body))
}
