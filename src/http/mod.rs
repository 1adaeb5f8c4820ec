//! The HTTP interface. A handler parses, calls one function and renders.

mod auth;
mod body;
pub mod client;
mod error;
mod params;
pub mod rate;
mod routes;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, Request, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
pub use body::Budgets;
use client::Peer;
use error::ApiError;
use hyper::body::Incoming;
use routes::{beacon, events, figures, service, sites, visitors};
use tokio_util::sync::CancellationToken;
use routes::web;
use tower::ServiceExt;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::domain::clock::Clock;
use crate::domain::quote;
use crate::identity::Identity;
use crate::ingest::queue::Queue;
use crate::metrics::Metrics;
use crate::sites::Sites;
use crate::store::Store;
use crate::upkeep::Upkeep;

/// Everything that handlers use.
pub struct App {
    pub store: Arc<Store>,
    pub sites: Arc<Sites>,
    pub queue: Arc<Queue>,
    pub upkeep: Arc<Upkeep>,
    pub metrics: Arc<Metrics>,
    pub identity: Identity,
    pub clock: Clock,
    pub admin_digests: Vec<String>,
    pub proxies: client::Proxies,
    pub rate_limit: rate::RateLimit,
    pub budgets: Budgets,
    pub stopping: CancellationToken,
}

/// Answers the requests of one listener.
#[derive(Clone)]
pub struct Interface {
    router: Router,
    /// Absent where no beacons are taken.
    beacons: Option<Arc<App>>,
}

impl Interface {
    pub fn public(app: Arc<App>) -> Self {
        Self { router: router(app.clone()), beacons: Some(app) }
    }

    /// For an address that only the monitoring system can reach.
    pub fn metrics(app: Arc<App>) -> Self {
        let router = Router::new().route("/metrics", get(service::open_metrics));
        Self { router: with_errors(router).with_state(app), beacons: None }
    }

    /// Whether answering may wait on a sender who has shown no token.
    pub fn is_beacon<B>(request: &Request<B>) -> bool {
        beacon::takes(request)
    }

    /// Beacons are nearly all requests, and the router would cost each as much as the rest of its handling.
    pub async fn answer(&self, peer: Peer, request: Request<Incoming>) -> Response {
        match &self.beacons {
            Some(app) if beacon::takes(&request) => beacon::answer(app, peer, request).await,
            _ => Box::pin(self.router.clone().oneshot(request)).await.into_response(),
        }
    }
}

fn router(app: Arc<App>) -> Router {
    let router = Router::new()
        .route("/v1/sites", get(sites::list).post(sites::create))
        .route("/v1/sites/{site}", get(sites::show).patch(sites::update).delete(sites::remove))
        .route("/v1/sites/{site}/events", post(events::store))
        .route("/v1/sites/{site}/uv", get(figures::uv))
        .route("/v1/sites/{site}/series", get(figures::series))
        .route("/v1/sites/{site}/online", get(figures::online))
        .route("/v1/sites/{site}/visitors/{id}", get(visitors::show))
        .route("/", get(web::dashboard))
        .route("/assets/{file}", get(web::asset))
        .route("/uv.js", get(web::tracker))
        .route("/openapi.yaml", get(service::openapi))
        .route("/healthz", get(service::health))
        .route("/readyz", get(service::readiness))
        .route("/metrics", get(service::metrics))
        .layer(SetResponseHeaderLayer::if_not_present(CACHE_CONTROL, HeaderValue::from_static("no-store")))
        .layer(SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")))
        .route("/v1/sites/{site}/beacon", beacon::other_methods());
    with_errors(router).with_state(app)
}

fn with_errors(router: Router<Arc<App>>) -> Router<Arc<App>> {
    let no_route = async |uri: Uri| {
        ApiError::not_found("not_found", format!("there is no route {}; /openapi.yaml lists them", quote(uri.path())))
    };
    router.fallback(no_route).method_not_allowed_fallback(async |method: Method| ApiError::wrong_method(&method))
}
