//! `fahao serve`: starting a node, saying where it is, and stopping it gracefully.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_client::path_segment;
use fahao_core::{Error, Result, error, refuse};
use fahao_node::{Filter, Node, Viewer, new_secret, write_private};
use fahao_runtime::Host;
use tokio::task::JoinHandle;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::app::App;
use crate::http::Http;
use crate::net::{Budget, Listener, Threads, Tls, start_thread};
use crate::resp::Resp;
use crate::service::{Anonymous, Service};
use crate::settings::{DEFAULT_HTTP, Settings, duration};
use crate::signals;

/// The files in the data directory by which the CLI finds its node.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";
pub const URL_FILE: &str = "url";
/// How long a stop waits for requests under way. None waits longer for its IDs.
const FINISH: Duration = Duration::from_secs(6);
/// Descriptors kept back for stores, state files, and connections beyond the limit.
const SPARE_DESCRIPTORS: u64 = 192;

pub async fn serve(settings: Settings) -> Result<()> {
    start_log(&settings)?;
    let tls = Tls::new(settings.tls_cert.as_deref(), settings.tls_key.as_deref())?.map(Arc::new);
    let stop = signals::until_stop(tls.clone())?;
    let (is_exposed, budget) = (settings.is_exposed().await, Budget::new(settings.max_memory()?));
    if is_exposed {
        settings.exposure_faults().into_iter().next().map_or(Ok(()), Err)?;
    }
    let (config, data_dir) = (settings.library_config()?, settings.data_dir()?);
    let drain = duration("drain", &settings.drain)?.unwrap_or_default();
    let request_timeout =
        duration("request_timeout", &settings.request_timeout)?.unwrap_or(Duration::from_secs(10));
    if request_timeout < Duration::from_millis(100) {
        refuse!(BadRequest, "request_timeout must be at least 100ms");
    }
    if settings.resp_keys.is_some() && settings.resp.is_none() {
        refuse!(
            BadRequest,
            "resp_keys is for Redis clients; say where they connect, as with --resp 127.0.0.1:6379"
        );
    }
    let store = fahao_store::redact(&config.store);

    let background = start_thread("fahao", true)?;
    let node = Node::open(Host::real(background.clone()), config).await?;
    node.report.serving.is_exposed.store(is_exposed, Relaxed);
    let (connections, busy, waiters, doubtful, errors) = Default::default();
    let app = Arc::new(App {
        service: Service {
            node: node.clone(),
            anonymous: settings.anonymous(),
            resp_keys: settings.resp_keys.clone(),
            budget,
        },
        scripts: Default::default(),
        tls,
        max_connections: max_connections(&settings),
        request_timeout,
        connections,
        busy,
        waiters,
        doubtful,
        errors,
    });

    let served: Result<bool> = async {
        let accepting = listen(&app, &settings, &data_dir, &store).await?;
        let is_forked = tokio::select! {
            () = stop => false,
            () = node.transfer.forked() => true,
        };
        finish(&app, &accepting, if is_forked { Duration::ZERO } else { drain }).await;
        if !is_forked {
            _ = std::fs::remove_file(data_dir.join(URL_FILE));
        }
        Ok(is_forked)
    }
    .await;
    _ = background.spawn(async move { node.stop().await }).await;
    if served? { Err(start_again()) } else { Ok(()) }
}

/// Opens the ports and says where they are. It returns the tasks that accept connections.
async fn listen(
    app: &Arc<App>,
    settings: &Settings,
    data_dir: &Path,
    store: &str,
) -> Result<Vec<JoinHandle<()>>> {
    let (node, tls) = (&app.service.node, &app.tls);
    if let Some(name) = &settings.resp_keys {
        match node.admin.ensure_fallback(name).await {
            Err(error) if error.code().status() < 500 => {
                refuse!(BadRequest, "resp_keys: {}", error.message())
            }
            Err(error) => {
                tracing::warn!("{name:?} is looked for again at its first use: {}", error.message())
            }
            Ok(()) => {}
        }
    }
    let http = Listener::bind("http", settings.http.as_deref().unwrap_or(DEFAULT_HTTP), tls.clone()).await?;
    let resp = match &settings.resp {
        Some(address) => Some(Listener::bind("resp", address, tls.clone()).await?),
        None => None,
    };
    let (admin_token, token_source) = admin_token(data_dir)?;
    node.tokens.watch(&admin_token).await;
    node.report.start_survey();

    let url = http.url("http");
    _ = std::fs::write(data_dir.join(URL_FILE), &url);
    node.recovery.set_address(url.clone());
    let mut banner = vec![format!("fahao {} is listening on {url}", env!("CARGO_PKG_VERSION"))];
    banner.extend(resp.iter().map(|resp| format!("  Redis protocol  {}", resp.url("redis"))));
    banner.push(format!(
        "  store           {store}\n  data directory  {}\n  admin token     {token_source}",
        data_dir.display()
    ));

    let threads = Threads::start(settings.threads.map(|threads| threads.get().into()))?;
    let mut accepting = vec![tokio::spawn(http.accept::<Http>(app.clone(), threads.clone()))];
    accepting.extend(resp.map(|resp| tokio::spawn(resp.accept::<Resp>(app.clone(), threads))));
    banner.push(suggestion(app, &url).await);
    _ = writeln!(std::io::stdout(), "{}", banner.join("\n"));
    if let Some(warning) = node.report.private_store() {
        tracing::warn!("{}", warning.detail);
    }
    Ok(accepting)
}

/// Goes on `accepting` for `drain`, and then lets the requests under way end.
async fn finish(app: &App, accepting: &[JoinHandle<()>], drain: Duration) {
    tracing::info!("stopping");
    app.service.node.report.serving.is_draining.store(true, Relaxed);
    tokio::time::sleep(drain).await;
    accepting.iter().for_each(JoinHandle::abort);
    let finished = async {
        // The first pause lets connections that were just accepted send their request.
        tokio::time::sleep(Duration::from_millis(20)).await;
        while app.busy.load(Relaxed) > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    _ = tokio::time::timeout(FINISH, finished).await;
}

/// Replaces this process by a new run of the same command. It returns only if that fails.
fn start_again() -> Error {
    tracing::warn!("the store has been forked, so this node starts again, with nothing of the original's");
    // The name that it was started by still leads to a binary that has been upgraded since.
    let mut args = std::env::args_os();
    let mut command = std::process::Command::new(args.next().unwrap_or_default());
    command.args(args);
    #[cfg(unix)]
    let failure = std::os::unix::process::CommandExt::exec(&mut command);
    #[cfg(not(unix))]
    let failure = "this system cannot do that";
    error!(Unavailable, "the node cannot start again by itself: {failure}; start it")
}

fn start_log(settings: &Settings) -> Result<()> {
    let level = settings.log_level.as_deref().unwrap_or("info");
    let level: LevelFilter = level
        .parse()
        .map_err(|_| error!(BadRequest, "log_level is error, warn, info or debug, not {level:?}"))?;
    // The drivers log statements and addresses, and fahao reports their failures itself.
    let filter = Targets::new().with_targets([("fahao", level)]);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false);
    let layer = match settings.log_format.as_deref() {
        None | Some("text") => layer.boxed(),
        Some("json") => layer.json().flatten_event(true).boxed(),
        Some(other) => refuse!(BadRequest, "log_format is \"text\" or \"json\", not {other:?}"),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
    Ok(())
}

/// The admin token, and where it comes from.
fn admin_token(data_dir: &Path) -> Result<(String, String)> {
    let given = |token: String| Some(token.trim().to_owned()).filter(|token| !token.is_empty());
    if let Some(token) = std::env::var("FAHAO_ADMIN_TOKEN").ok().and_then(given) {
        return Ok((token, "from FAHAO_ADMIN_TOKEN".into()));
    }
    let path = data_dir.join(ADMIN_TOKEN_FILE);
    let token = match std::fs::read_to_string(&path).ok().and_then(given) {
        Some(token) => token,
        None => {
            let token = new_secret();
            let written = write_private(data_dir, ADMIN_TOKEN_FILE, format!("{token}\n").as_bytes());
            written.map_err(|error| {
                error!(BadRequest, "cannot write {}: {error}; or set FAHAO_ADMIN_TOKEN", path.display())
            })?;
            token
        }
    };
    Ok((token, format!("in {}", path.display())))
}

/// The configured limit, or what the system's limit on descriptors leaves of it.
fn max_connections(settings: &Settings) -> usize {
    let wanted = settings.max_connections.map_or(16_384, |wanted| u64::from(wanted.get()));
    let descriptors = rlimit::increase_nofile_limit(wanted + SPARE_DESCRIPTORS).unwrap_or(u64::MAX);
    let possible = descriptors.saturating_sub(SPARE_DESCRIPTORS).max(1);
    if possible < wanted {
        tracing::warn!(
            "only {possible} connections fit the limit of {descriptors} open files; raise that limit for more"
        );
    }
    possible.min(wanted) as usize
}

async fn suggestion(app: &App, url: &str) -> String {
    let first = app
        .service
        .node
        .report
        .list("", Filter::default(), 1, Viewer { rights: None, all_closed: false })
        .await
        .sequences
        .pop();
    match first {
        Some(first) if app.service.anonymous == Anonymous::None || first.definition.access.is_some() => {
            format!("Try:  fahao next {:?}", first.name)
        }
        Some(first) => format!("Try:  curl {url}/v1/ids/{}", path_segment(&first.name)),
        None => "Try:  fahao sequence create orders".into(),
    }
}
