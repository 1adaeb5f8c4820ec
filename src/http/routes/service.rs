//! The service's own routes: health, metrics and its description.

use std::time::Duration;

use axum::extract::State;
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};

use super::AppState;
use crate::http::auth::Caller;
use crate::http::error::ApiError;
use crate::http::{App, params};
use crate::query::{Subject, uv};
use crate::sites::tokens::Scope;

/// Well inside a scrape's timeout, so that the queue can still be watched while Redis is silent.
const GAUGE_PATIENCE: Duration = Duration::from_secs(4);

pub async fn index() -> &'static str {
    concat!("uvcount ", env!("CARGO_PKG_VERSION"), "\nThe API is described at /openapi.yaml.\n")
}

pub async fn openapi() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/yaml")], include_str!("../../../openapi.yaml"))
}

pub async fn health() -> &'static str {
    "ok\n"
}

/// Without `?redis` an outage of Redis leaves the instance ready, so that beacons still reach its queue.
pub async fn readiness(State(app): AppState, uri: Uri) -> Result<&'static str, ApiError> {
    let [redis] = params::named(&uri, ["redis"])?;
    if app.stopping.is_cancelled() {
        return Err(ApiError::unavailable("stopping", "this instance is shutting down"));
    }
    if redis.is_some() {
        app.store.probe_writes().await?;
    }
    Ok("ok\n")
}

pub async fn metrics(state: AppState, caller: Caller) -> Result<impl IntoResponse, ApiError> {
    caller.require(Scope::Read, None)?;
    Ok(open_metrics(state).await)
}

pub async fn open_metrics(State(app): AppState) -> impl IntoResponse {
    let visitors = tokio::time::timeout(GAUGE_PATIENCE, visitors_today(&app)).await.unwrap_or_default();
    let metrics = &app.metrics;
    metrics.queue_events.set(app.queue.held() as i64);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render(&visitors))
}

/// A site that cannot be read is left out, since an old figure or a zero would be wrong.
async fn visitors_today(app: &App) -> Vec<(String, u64)> {
    let sites: Vec<_> = app.sites.snapshot().sites.values().cloned().collect();
    let figures = stream::iter(sites).map(|site| async move {
        let visitors = uv::visitors_today(Subject { store: &app.store, site: &site, now: app.clock.now() }).await;
        Some((site.id.to_string(), visitors.ok()?))
    });
    figures.buffer_unordered(4).filter_map(std::future::ready).collect().await
}
