//! TinyID's routes. Its errors come with status 200, and its IDs are JSON numbers.

use fahao_core::delivery::Request;
use fahao_core::limits::MAX_BATCH;
use fahao_core::protocol::reserve::Reserved;
use fahao_core::{Code, Result};
use serde_json::{Value, json};

use super::call::{Call, negotiate};
use super::reply::Reply;
use super::spring;
use crate::service::Need;

pub const DIRECTORY: &str = "/tinyid/id/";

pub async fn answer(call: &Call<'_>, route: &str, need: Need) -> Reply {
    let (is_simple, is_segment) = (route.ends_with("Simple"), route.contains("Segment"));
    let given = spring::parameter(call, "batchSize").filter(|_| !is_segment).unwrap_or_default();
    let Some(count) = batch_size(&given) else {
        let exception = "org.springframework.web.method.annotation.MethodArgumentTypeMismatchException";
        return spring::failure(
            call,
            400,
            Some(exception),
            &format!("batchSize must be a 32-bit integer, not {given:?}"),
        );
    };
    if !is_simple && negotiate(call.request.accept, &[spring::JSON]).is_none() {
        let exception = "org.springframework.web.HttpMediaTypeNotAcceptableException";
        return spring::failure(call, 406, Some(exception), "Could not find acceptable representation");
    }
    let biz_type = spring::parameter(call, "bizType").unwrap_or_default();
    let envelope = |data: Value, code: u16, message: &str| {
        spring::json(&json!({"data": data, "code": code, "message": message}))
    };
    match data(call, &biz_type, need, (!is_segment).then_some(count)).await {
        Ok((fields, _)) if is_simple => {
            spring::text(call, fields.iter().map(i64::to_string).collect::<Vec<_>>().join(","))
        }
        Ok((_, data)) => envelope(data, 200, ""),
        Err(error) => {
            let prefix = if is_segment { "" } else { "error query segmentId: " };
            let reply = match error.code() {
                _ if is_simple => spring::text(call, ""),
                Code::Unauthorized | Code::Forbidden => envelope(Value::Null, 5, "token is error"),
                Code::UnknownSequence => {
                    envelope(Value::Null, 6, &format!("{prefix}can not find biztype:{biz_type}"))
                }
                _ => envelope(Value::Null, 6, &format!("{prefix}{error}")),
            };
            spring::noting(call, &error, reply)
        }
    }
}

/// `count` IDs, or without a count a segment: as the fields of the simple form, and as JSON.
async fn data(call: &Call<'_>, biz_type: &str, need: Need, count: Option<u64>) -> Result<(Vec<i64>, Value)> {
    call.authorize(need, biz_type).await?;
    let ids = match count {
        None => return Ok(segment(&call.service().lease_span(biz_type, &call.caller).await?)),
        Some(0) => Vec::new(),
        Some(count) => call
            .app
            .service
            .draw(biz_type, &call.caller, Request { numeric: true, ..Request::of(count) })
            .await?
            .0
            .numbers()?,
    };
    Ok((ids.iter().map(|id| id.cast_signed()).collect(), ids.into()))
}

/// TinyID's client issues the matching numbers above `currentId` and up to `maxId`.
fn segment(Reserved { span, ids }: &Reserved) -> (Vec<i64>, Value) {
    let (current, max) = (span.start.cast_signed() - 1, span.end.cast_signed() - 1);
    let (loading, delta, remainder) =
        (current + (max - current) / 5, ids.stride.cast_signed(), (ids.first % ids.stride).cast_signed());
    let data = json!({"maxId": max, "loadingId": loading, "currentId": current, "delta": delta, "remainder": remainder});
    (vec![current, loading, max, delta, remainder], data)
}

/// Reads a Java `Integer` as Spring does, in decimal or hex, and clamps it as TinyID does.
fn batch_size(given: &str) -> Option<u64> {
    let text: String = given.split(',').next().unwrap_or_default().split_whitespace().collect();
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let size = match ["0x", "0X", "#"].iter().find_map(|prefix| digits.strip_prefix(prefix)) {
        _ if text.is_empty() => 1,
        Some(hex) => i32::from_str_radix(&format!("{sign}{hex}"), 16).ok()?,
        None => text.parse().ok()?,
    };
    Some(u64::from(size.max(0).unsigned_abs()).min(MAX_BATCH))
}
