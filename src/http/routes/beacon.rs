//! The public beacon, as a POST of JSON or as a pixel.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ORIGIN, REFERER, USER_AGENT};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Map, Value};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::AppState;
use super::events::EventResult;
use crate::domain::quote;
use crate::domain::site::Site;
use crate::http::client::Peer;
use crate::http::error::ApiError;
use crate::http::params::{self, Path};
use crate::http::{App, body};
use crate::ingest::admit::{Admission, Browser, Refusal};
use crate::ingest::document;
use crate::ingest::ticket::Outcome;
use crate::sites::SiteError;

/// How long a browser waits for Redis before it is told that its beacon is held.
const PATIENCE: Duration = Duration::from_secs(1);

/// A transparent 1×1 GIF.
const PIXEL: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

enum Counted {
    Stored,
    Held,
    LeftOut(&'static str),
}

/// `sendBeacon` always sends credentials, and then a browser takes no `*`. No cookie is ever read.
pub fn cors() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_credentials(true)
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .max_age(Duration::from_secs(86_400))
        .vary([])
}

pub async fn post(State(app): AppState, Path(name): Path<String>, request: Request) -> Result<Response, ApiError> {
    let (request, body) = request.into_parts();
    let site = app.sites.find(&name).await?;
    params::named(&request.uri, [])?;
    let body = app.budgets.public.read(body).await?;
    Ok(match count(&app, &site, &request, &body::text(&body.bytes)).await? {
        Counted::Stored => StatusCode::NO_CONTENT.into_response(),
        Counted::Held => StatusCode::ACCEPTED.into_response(),
        Counted::LeftOut(reason) => axum::Json(EventResult::left_out(reason)).into_response(),
    })
}

pub async fn pixel(State(app): AppState, Path(name): Path<String>, request: Parts) -> Result<Response, ApiError> {
    let site = app.sites.find(&name).await?;
    let status = match count(&app, &site, &request, &query_as_json(&request)?).await? {
        Counted::Stored | Counted::LeftOut(_) => StatusCode::OK,
        Counted::Held => StatusCode::ACCEPTED,
    };
    Ok((status, [(CONTENT_TYPE, "image/gif"), (CACHE_CONTROL, "no-store")], PIXEL).into_response())
}

async fn count(app: &App, site: &Arc<Site>, request: &Parts, json: &str) -> Result<Counted, ApiError> {
    let refuse = |error: ApiError| {
        app.metrics.count_events(&site.id, error.code, 1);
        error
    };
    if !site.settings.beacon {
        let detail = "this site takes no beacons; send events from a server, or turn its beacon setting on";
        return Err(refuse(ApiError::new(StatusCode::FORBIDDEN, "beacon_off", detail)));
    }
    let (now, browser) = (app.clock.now(), browser(app, request));
    if let Err(seconds) = app.rate_limit.admit(browser.address, now) {
        let detail = format!("an address may send {} beacons a minute", app.rate_limit.per_minute);
        return Err(refuse(ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail).retry_after(seconds)));
    }
    let event = document::single(json).inspect_err(|_| app.metrics.count_events(&site.id, "rejected", 1))?;
    let admitted = Admission { site, identity: &app.identity, now }.beacon(event, &browser);
    let visit = match admitted.inspect_err(|refusal| app.metrics.count_events(&site.id, refusal.outcome(), 1)) {
        Ok(visit) => visit,
        Err(Refusal::LeftOut(reason)) => return Ok(Counted::LeftOut(reason)),
        Err(Refusal::Invalid(rejection)) => return Err(rejection.into()),
    };
    let submission =
        app.queue.submit(site, [visit]).map_err(|full| refuse(ApiError::unavailable("queue_full", full)))?;
    let outcomes = if submission.is_delayed { None } else { submission.ticket.outcomes(PATIENCE).await };
    match outcomes.as_deref() {
        None => Ok(Counted::Held),
        Some([Outcome::SiteGone]) => Err(SiteError::Unknown(site.id.to_string()).into()),
        Some(_) => Ok(Counted::Stored),
    }
}

fn browser<'a>(app: &App, request: &'a Parts) -> Browser<'a> {
    const PURPOSES: [HeaderName; 2] = [HeaderName::from_static("sec-purpose"), HeaderName::from_static("purpose")];
    let headers = &request.headers;
    let peer = *request.extensions.get::<Peer>().expect("the accept loop adds the peer");
    Browser {
        address: app.proxies.client(peer, headers),
        user_agent: headers.get(USER_AGENT).map_or(&[], |agent| agent.as_bytes()),
        origin: header(headers, ORIGIN).filter(|origin| *origin != "null").or_else(|| header(headers, REFERER)),
        // Link checkers ask for a pixel's headers, and never show it.
        is_prefetch: request.method == Method::HEAD
            || PURPOSES
                .into_iter()
                .filter_map(|name| header(headers, name))
                .any(|purpose| purpose.contains("prefetch")),
    }
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

/// A pixel's query as the object that a POST would carry; `props.NAME` gives one property.
fn query_as_json(request: &Parts) -> Result<String, ApiError> {
    let (mut event, mut props) = (Map::new(), Map::new());
    for (name, value) in params::pairs(&request.uri) {
        let (object, key) = name.strip_prefix("props.").map_or((&mut event, &*name), |prop| (&mut props, prop));
        let value = if name == "props" { serde_json::from_str(&value).unwrap_or(value.into()) } else { value.into() };
        if object.insert(key.to_owned(), value).is_some() {
            return Err(params::invalid(format!("{} is given twice", quote(&name))));
        }
    }
    if !props.is_empty() && event.insert("props".to_owned(), props.into()).is_some() {
        return Err(params::invalid("give props or props.NAME, not both"));
    }
    event.entry("url").or_insert_with(|| header(&request.headers, REFERER).into());
    Ok(Value::Object(event).to_string())
}
