//! Leaf's routes, with its bodies and its error codes.

use askama::Template;
use fahao_client::path_segment;
use fahao_core::delivery::Request;
use fahao_core::layout::Bits;
use fahao_core::limits::MAX_PAGE;
use fahao_core::notation::instant;
use fahao_core::{Code, Error, Result};
use fahao_node::{HeldRange, LEAF_SNOWFLAKE};
use jiff::tz::TimeZone;
use serde_json::json;

use super::call::{Call, decode_segment};
use super::reply::Reply;
use super::spring;
use crate::service::Need;

pub const SEGMENT: &str = "/api/segment/get/";
pub const SNOWFLAKE: &str = "/api/snowflake/get/";

pub async fn segment(call: &Call<'_>, key: &str, need: Need) -> Reply {
    let id = async {
        let tag = decode_segment(key)?;
        if tag != LEAF_SNOWFLAKE {
            return one(call, &tag, need).await;
        }
        one(call, Box::pin(call.node().snowflake_segment()).await?, need).await
    };
    id.await.unwrap_or_else(|error| {
        failure(
            call,
            &error,
            if matches!(error.code(), Code::UnknownSequence | Code::BadRequest) { -2 } else { -3 },
        )
    })
}

pub async fn snowflake(call: &Call<'_>, need: Need) -> Reply {
    one(call, LEAF_SNOWFLAKE, need)
        .await
        .unwrap_or_else(|error| failure(call, &error, if error.code() == Code::Clock { -3 } else { -1 }))
}

async fn one(call: &Call<'_>, name: &str, need: Need) -> Result<Reply> {
    call.authorize(need, name).await?;
    let mut line = call.service().draw(name, &call.caller, Request::of(1)).await?.0.into_lines();
    line.pop();
    Ok(spring::text(call, line))
}

fn failure(call: &Call<'_>, error: &Error, leaf_code: i8) -> Reply {
    if matches!(error.code(), Code::Unauthorized | Code::Forbidden) {
        return spring::refusal(call, error);
    }
    let exception = "com.sankuai.inf.leaf.server.exception.LeafServerException";
    let message = format!("Result{{id={leaf_code}, status=EXCEPTION}}");
    spring::noting(call, error, spring::failure(call, 500, Some(exception), &message))
}

/// Always by Leaf's own fields, and in this host's zone. A negative number lies before the epoch.
pub async fn decode(call: &Call<'_>) -> Reply {
    let Some(given) = spring::parameter(call, "snowflakeId") else {
        let exception = "org.springframework.web.bind.MissingServletRequestParameterException";
        return spring::failure(
            call,
            400,
            Some(exception),
            "Required String parameter 'snowflakeId' is not present",
        );
    };
    let layout = Box::pin(call.node().leaf_layout()).await;
    let (Ok(id), Ok(bits)) = (given.parse::<i64>(), Bits::new(&layout, 0)) else {
        return spring::json(&json!({"errorMsg": "snowflake Id反解析发生异常!"}));
    };
    let (fields, unix_ms) = (bits.split(id.cast_unsigned()), bits.start_ms(0) + (id >> bits.time_shift()));
    let timestamp = format!("{unix_ms}({})", local_time(unix_ms, "%Y-%m-%d %H:%M:%S%.3f"));
    spring::json(
        &json!({"workerId": fields.worker.to_string(), "sequenceId": fields.sequence.to_string(), "timestamp": timestamp}),
    )
}

fn local_time(unix_ms: i64, format: &str) -> String {
    TimeZone::system().to_datetime(instant(unix_ms)).strftime(format).to_string()
}

#[derive(Template)]
#[template(path = "leaf.html")]
struct Monitor {
    columns: &'static [&'static str],
    rows: Vec<Vec<String>>,
    /// Escaped for a query.
    next: Option<String>,
}

/// `/db`, the rows of `leaf_alloc`; or `/cache`, the ranges that this node holds of each.
pub async fn monitor(call: &Call<'_>, is_cache: bool) -> Reply {
    let page = async {
        let _room = call.service().budget.room_for_page(MAX_PAGE).await?;
        call.node().report.leaf_rows(&call.after()?, call.viewer()).await
    };
    let (counters, next) = match page.await {
        Ok(page) => page,
        // What a node holds matters most while its database is down.
        Err(_) if is_cache => (Vec::new(), None),
        Err(error) => return spring::noting(call, &error, spring::failure(call, 500, None, error.message())),
    };
    let next = next.map(|name| path_segment(&name));
    let monitor =
        if is_cache {
            let mut names: Vec<String> = counters.into_iter().map(|counter| counter.name).collect();
            if names.is_empty() {
                let held =
                    call.app.service.node.generators.all().into_iter().filter(|generator| {
                        generator.held_ranges().is_some() && !generator.terms().is_scrambled
                    });
                names.extend(
                    held.filter(|generator| {
                        call.viewer().may_see(generator.name(), generator.terms().is_private)
                    })
                    .map(|generator| generator.name().into()),
                );
            }
            let ranges = |name: &str| call.node().generators.get(name)?.held_ranges();
            let rows = names.into_iter().map(|name| cache_row(ranges(&name), name)).collect();
            Monitor {
                columns: &[
                    "name", "init", "next", "pos", "value0", "max0", "step0", "value1", "max1", "step1",
                ],
                rows,
                next,
            }
        } else {
            let rows = counters.into_iter().map(|counter| {
                let updated = counter.updated_unix_ms.map(|unix_ms| local_time(unix_ms, "%Y-%m-%d %H:%M:%S"));
                vec![
                    counter.name,
                    counter.value.to_string(),
                    counter.step.to_string(),
                    updated.unwrap_or_default(),
                ]
            });
            Monitor { columns: &["tag", "max", "step", "update"], rows: rows.collect(), next }
        };
    Reply::page(spring::HTML, monitor.render().unwrap_or_default())
}

fn cache_row(ranges: Option<Vec<HeldRange>>, name: String) -> Vec<String> {
    let (is_open, ranges) = (ranges.is_some(), ranges.unwrap_or_default());
    let figures = (0..2).flat_map(|index| {
        ranges.get(index).map_or([0; 3], |held| {
            let end = held.range.last.0 + 1;
            [end - held.left.0, end, end - held.range.first.0]
        })
    });
    [name, is_open.to_string(), (ranges.len() > 1).to_string(), "0".into()]
        .into_iter()
        .chain(figures.map(|figure| figure.to_string()))
        .collect()
}
