//! Caddy's access log: a JSON object for each request, perhaps among its other messages.

use std::borrow::Cow;

use serde::Deserialize;

use serde_json::value::RawValue;

use super::request::{Request, Survey, bare_host};

use super::{Line, Problem, Reader, Reading, dates, objects, unreadable};
use crate::domain::calendar::Zone;
use crate::ingest::Rejection;
use crate::ingest::event::Value;

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    ts: &'a RawValue,
    #[serde(default)]
    logger: Cow<'a, str>,
    #[serde(borrow)]
    request: Logged<'a>,
    #[serde(borrow)]
    status: &'a RawValue,
    #[serde(default)]
    resp_headers: ResponseHeaders,
}

#[derive(Deserialize)]
struct Logged<'a> {
    /// Who Caddy took for the client, by its own trusted proxies.
    #[serde(borrow, default)]
    client_ip: Cow<'a, str>,
    #[serde(borrow, default, alias = "remote_addr")]
    remote_ip: Cow<'a, str>,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow, default)]
    host: Cow<'a, str>,
    #[serde(borrow)]
    uri: Cow<'a, str>,
    headers: Option<Headers>,
}

#[derive(Deserialize)]
struct Headers {
    #[serde(default, rename = "User-Agent")]
    user_agent: Vec<String>,
    #[serde(default, rename = "Referer")]
    referrer: Vec<String>,
    #[serde(default, rename = "X-Forwarded-For")]
    forwarded_for: Vec<String>,
    #[serde(default, rename = "Sec-Purpose")]
    purpose: Vec<String>,
}

#[derive(Default, Deserialize)]
struct ResponseHeaders {
    #[serde(rename = "Content-Type")]
    content_type: Option<Vec<String>>,
}

fn incomplete() -> Rejection {
    unreadable("not_a_log_line", "expected ts, status, and a request with its method and uri")
}

fn first(values: Option<&Vec<String>>) -> &str {
    values.and_then(|values| values.first()).map_or("", String::as_str)
}

impl Entry<'_> {
    fn request(&self, zone: &Zone) -> Result<Request<'_>, Rejection> {
        let (logged, time) = (&self.request, Value::from(self.ts));
        let (headers, time) = (logged.headers.as_ref(), time.as_label().unwrap_or_default());
        Ok(Request {
            at: dates::instant(time, zone).ok_or_else(|| dates::unreadable_time(time))?,
            peer: if logged.client_ip.is_empty() { &logged.remote_ip } else { &logged.client_ip },
            forwarded_for: headers.and_then(|headers| headers.forwarded_for.last()).map_or("", String::as_str),
            host: bare_host(&logged.host),
            method: &logged.method,
            target: Cow::Borrowed(&logged.uri),
            status: Value::from(self.status)
                .as_label()
                .and_then(|status| status.parse::<f64>().ok())
                .ok_or_else(incomplete)? as u16,
            referrer: first(headers.map(|headers| &headers.referrer)).into(),
            user_agent: headers.map(|headers| first(Some(&headers.user_agent)).as_bytes().into()),
            content_type: first(self.resp_headers.content_type.as_ref()),
            is_prefetch: first(headers.map(|headers| &headers.purpose)).contains("prefetch"),
        })
    }
}

/// A failed request is logged twice, once as an error.
fn parse(json: &str) -> Option<Entry<'_>> {
    serde_json::from_str(json).ok().filter(|entry: &Entry| !entry.logger.starts_with("http.log.error"))
}

pub fn is_in(window: &str, zone: &Zone) -> bool {
    objects::sample(window).any(|json| parse(&json).is_some_and(|entry| entry.request(zone).is_ok()))
}

pub fn read(mut reader: Reader) -> Result<Reading, Problem> {
    let (zone, mut survey) = (reader.zone, Survey::default());
    for json in objects::sample(reader.text.window()) {
        parse(&json).iter().flat_map(|entry| entry.request(zone)).for_each(|request| survey.note(&request));
    }
    let server = survey.server(reader.hints.trusted_proxies.as_deref());
    objects::each(&mut reader, false, |json, number, sink| {
        match parse(json).as_ref().map(|entry| entry.request(zone)) {
            Some(Ok(request)) => sink(number, Line::Request(&request, &server)),
            Some(Err(rejection)) => sink(number, Line::Unreadable(rejection)),
            None if json.contains("handled request") => sink(number, Line::Unreadable(incomplete())),
            None => sink(number, Line::LeftOut("not_data")),
        }
    })?;
    Ok(Reading { format: "Caddy log", own_site: survey.own_site(), ..Reading::default() })
}
