//! A request's path and query. A parameter that is unknown or repeated is refused, since ignoring it would give a
//! plausible wrong figure.

use std::borrow::Cow;

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::error::ApiError;
use crate::domain::quote;

/// axum's extractor, with this API's errors.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|cause| ApiError::malformed("invalid_path", cause.body_text()))
    }
}

/// The query's pairs, without the cache buster `_`.
pub fn pairs(uri: &Uri) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).filter(|(name, _)| name != "_")
}

/// The value of each of a route's parameters.
pub fn named<'a, const N: usize>(uri: &'a Uri, names: [&str; N]) -> Result<[Option<Cow<'a, str>>; N], ApiError> {
    let mut values = [const { None }; N];
    for (name, value) in pairs(uri) {
        let Some(place) = names.iter().position(|known| *known == name) else {
            let known = if N == 0 { "none".to_owned() } else { names.join(", ") };
            let detail = format!("{} is not a parameter of this route; it takes: {known}", quote(&name));
            return Err(ApiError::malformed("unknown_parameter", detail));
        };
        if values[place].replace(value).is_some() {
            return Err(invalid(format!("{name} is given twice")));
        }
    }
    Ok(values)
}

pub fn invalid(detail: impl ToString) -> ApiError {
    ApiError::malformed("invalid_parameter", detail)
}
