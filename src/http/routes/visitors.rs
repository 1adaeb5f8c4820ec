//! One visitor.

use axum::Json;
use axum::extract::State;
use axum::http::Uri;
use futures_util::TryFutureExt;

use super::AppState;
use crate::http::auth::Caller;
use crate::http::error::ApiError;
use crate::http::params::{self, Path};
use crate::ingest::admit::visitor_name;
use crate::sites::tokens::Scope;
use crate::visitors::{self, Profile};

pub async fn show(
    State(app): AppState,
    caller: Caller,
    Path((name, id)): Path<(String, String)>,
    uri: Uri,
) -> Result<Json<Profile>, ApiError> {
    let site = caller.site(&app, Scope::Write, &name).await?;
    params::named(&uri, [])?;
    let visitor = app.identity.visitor(&visitor_name(crate::ingest::event::Value::Text(id.into()))?);
    app.ask(site, |subject| Box::pin(visitors::look_up(subject.store, subject.site, visitor, subject.now).err_into()))
        .await
        .map(Json)
}
