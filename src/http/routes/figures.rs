//! The questions that a `read` token may ask.

use std::borrow::Cow;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, Uri};

use super::AppState;
use crate::domain::period::{Period, Step};
use crate::domain::quote;
use crate::domain::site::Site;
use crate::http::App;
use crate::http::auth::Caller;
use crate::http::error::ApiError;
use crate::http::params::{self, Path};
use crate::query::{self, Subject};
use crate::sites::tokens::Scope;
use crate::store::StoreError;

type Reply<T> = Result<Json<T>, ApiError>;

pub async fn uv(State(app): AppState, caller: Caller, Path(name): Path<String>, uri: Uri) -> Reply<query::uv::Answer> {
    let site = caller.site(&app, Scope::Read, &name).await?;
    let [period] = params::named(&uri, ["period"])?;
    let period = parse_period(&app, &site, period)?;
    ask(&app, site, |subject| Box::pin(query::uv::answer(subject, period))).await.map(Json)
}

pub async fn series(
    State(app): AppState,
    caller: Caller,
    Path(name): Path<String>,
    uri: Uri,
) -> Reply<query::series::Answer> {
    let site = caller.site(&app, Scope::Read, &name).await?;
    let [period, step] = params::named(&uri, ["period", "step"])?;
    let period = parse_period(&app, &site, period)?;
    let step = step.map_or(Ok(Step::Day), |step| step.parse()).map_err(params::invalid)?;
    let answer = ask(&app, site, |subject| Box::pin(query::series::answer(subject, period, step))).await?;
    answer.map(Json).map_err(|cause| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "too_many_points", cause))
}

pub async fn online(
    State(app): AppState,
    caller: Caller,
    Path(name): Path<String>,
    uri: Uri,
) -> Reply<query::online::Answer> {
    let site = caller.site(&app, Scope::Read, &name).await?;
    let [minutes] = params::named(&uri, ["minutes"])?;
    let text = minutes.as_deref().unwrap_or("5");
    let minutes = text.parse().ok().filter(|minutes| (1..=60).contains(minutes));
    let minutes = minutes.ok_or_else(|| params::invalid(format!("minutes {} must be from 1 to 60", quote(text))))?;
    ask(&app, site, |subject| Box::pin(query::online::answer(subject, minutes))).await.map(Json)
}

fn parse_period(app: &App, site: &Site, text: Option<Cow<'_, str>>) -> Result<Period, ApiError> {
    let period = Period::parse(text.as_deref().unwrap_or("today"), site.zone().day_of(app.clock.now()));
    period.map_err(|cause| ApiError::malformed("invalid_period", cause))
}

pub(super) async fn ask<T>(
    app: &App,
    site: Arc<Site>,
    question: impl for<'a> Fn(Subject<'a>) -> futures_util::future::BoxFuture<'a, Result<T, StoreError>> + Sync,
) -> Result<T, ApiError> {
    let (_timer, question) = (app.metrics.read_seconds.start_timer(), &question);
    let answer = |site: Arc<Site>| async move {
        question(Subject { store: &app.store, site: &site, now: app.clock.now() }).await
    };
    Ok(app.sites.ask(site, answer).await?)
}
