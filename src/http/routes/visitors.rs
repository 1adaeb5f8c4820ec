//! One visitor.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, Uri};

use super::AppState;
use crate::domain::visit::Visitor;
use crate::http::App;
use crate::http::auth::Caller;
use crate::http::error::ApiError;
use crate::http::params::{self, Path};
use crate::ingest::admit::visitor_name;
use crate::ingest::event::Value;
use crate::sites::tokens::Scope;
use crate::visitors;
use crate::visitors::profile::{self, Profile};

pub async fn show(
    State(app): AppState,
    caller: Caller,
    Path((name, id)): Path<(String, String)>,
    uri: Uri,
) -> Result<Json<Profile>, ApiError> {
    let (site, visitor) = (caller.site(&app, Scope::Write, &name).await?, visitor(&app, &id, &uri)?);
    app.ask(site, |subject| Box::pin(profile::look_up(subject, visitor))).await.map(Json)
}

pub async fn erase(
    State(app): AppState,
    caller: Caller,
    Path((name, id)): Path<(String, String)>,
    uri: Uri,
) -> Result<StatusCode, ApiError> {
    let (site, visitor) = (caller.site(&app, Scope::Write, &name).await?, visitor(&app, &id, &uri)?);
    app.ask(site, |subject| Box::pin(visitors::erase(subject, visitor))).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn visitor(app: &App, id: &str, uri: &Uri) -> Result<Visitor, ApiError> {
    params::named(uri, [])?;
    Ok(app.identity.visitor(&visitor_name(Value::Text(id.into()))?))
}
