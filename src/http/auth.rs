//! Who is calling, and what they may do.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use super::App;
use super::error::ApiError;
use crate::domain::quote;
use crate::domain::site::Site;
use crate::identity::token_digest;
use crate::sites::tokens::{Grant, Scope};

pub enum Caller {
    Admin,
    Scoped(Grant),
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let refuse = |detail| ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", detail);
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(refuse("send Authorization: Bearer TOKEN; `uvcount token` prints the admin token"));
        };
        let digest = token_digest(token.trim());
        if app.admin_digests.contains(&digest) {
            return Ok(Self::Admin);
        }
        app.sites.grant_of(&digest).await.map(Self::Scoped).ok_or_else(|| refuse("this token is unknown or revoked"))
    }
}

impl Caller {
    /// `site` is `None` for all sites at once.
    pub fn may(&self, scope: Scope, site: Option<&str>) -> bool {
        let Self::Scoped(grant) = self else { return true };
        let covers = |own: &str| site.is_some_and(|site| site.eq_ignore_ascii_case(own));
        grant.scope == scope && grant.site.as_ref().is_none_or(|own| covers(own.as_str()))
    }

    pub fn require(&self, scope: Scope, site: Option<&str>) -> Result<(), ApiError> {
        let needed = || format!("a token with scope {scope} on the site {}", quote(site.unwrap_or("*")));
        if self.may(scope, site) { Ok(()) } else { Err(forbidden(&needed())) }
    }

    /// For a route that concerns no site in particular.
    pub fn require_scope(&self, scope: Scope) -> Result<(), ApiError> {
        match self {
            Self::Scoped(grant) if grant.scope != scope => Err(forbidden(&format!("a token with scope {scope}"))),
            _ => Ok(()),
        }
    }

    pub fn require_admin(&self) -> Result<(), ApiError> {
        if matches!(self, Self::Admin) { Ok(()) } else { Err(forbidden("the admin token")) }
    }

    /// Checks the right before the name, so that a token cannot learn which other sites exist.
    pub async fn site(&self, app: &App, scope: Scope, name: &str) -> Result<Arc<Site>, ApiError> {
        self.require(scope, Some(name))?;
        Ok(app.sites.find(name).await?)
    }
}

fn forbidden(needed: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, "forbidden", format!("this needs {needed}"))
}
