//! Finds the events in a request's text: one object, an array, or NDJSON.

use std::fmt;

use serde::Deserializer as _;
use serde::de::{Error as _, SeqAccess, Visitor};
use serde_json::Deserializer;

use super::Rejection;
use super::event::Event;

pub const MAX_EVENTS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("the body is not valid JSON: {0}")]
    Malformed(serde_json::Error),
    #[error("the body is empty; send one JSON object, an array of them, or one on each line")]
    Empty,
    #[error("the body holds more than {MAX_EVENTS} events; send them in several requests")]
    TooMany,
}

/// A beacon's event. No text at all is an event with no fields.
pub fn single(text: &str) -> Result<Event<'_>, DocumentError> {
    if text.trim_ascii().is_empty() {
        return Ok(Event::default());
    }
    serde_json::from_str(text).map_err(DocumentError::Malformed)
}

/// Passes each event to `read`, and returns the results in order.
pub fn each<T>(text: &str, read: impl Fn(Event<'_>) -> T) -> Result<Vec<T>, DocumentError> {
    let mut results = Vec::new();
    let parsed = match text.trim_ascii_start().bytes().next() {
        None => return Err(DocumentError::Empty),
        Some(b'[') => {
            let mut json = Deserializer::from_str(text);
            json.deserialize_seq(Array { read: &read, results: &mut results }).and_then(|()| json.end())
        }
        Some(_) => {
            let mut events = Deserializer::from_str(text).into_iter().take(MAX_EVENTS + 1);
            events.try_for_each(|event| event.map(|event| results.push(read(event))))
        }
    };
    if let Err(cause) = parsed
        && results.len() <= MAX_EVENTS
    {
        results = line_by_line(text, read).ok_or(DocumentError::Malformed(cause))?;
    }
    if results.len() > MAX_EVENTS { Err(DocumentError::TooMany) } else { Ok(results) }
}

/// Reads NDJSON that has broken lines, each of which costs only its own event. `None` if the text is not NDJSON.
fn line_by_line<T>(text: &str, read: impl Fn(Event<'_>) -> T) -> Option<Vec<T>> {
    // A line of a broken array, or of an object spread over lines, can look like an event.
    if matches!(text.trim_ascii_start().lines().next()?.trim_ascii().as_bytes(), [b'[', ..] | b"{") {
        return None;
    }
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty());
    let mut any_object = false;
    let event = |(line, number): (&str, u32)| match serde_json::from_str(line) {
        Ok(event) => {
            any_object |= line.trim_ascii_start().starts_with('{');
            read(event)
        }
        Err(cause) => {
            let detail = format!("line {number} is not valid JSON at column {}", cause.column());
            read(Event::rejected(Rejection::new("malformed_json", detail)))
        }
    };
    let results = lines.take(MAX_EVENTS + 1).map(event).collect();
    any_object.then_some(results)
}

struct Array<'a, F, T> {
    read: &'a F,
    results: &'a mut Vec<T>,
}

impl<'de, F: Fn(Event<'_>) -> T, T> Visitor<'de> for Array<'_, F, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.results.push((self.read)(event));
            if self.results.len() > MAX_EVENTS {
                return Err(A::Error::custom("too many events"));
            }
        }
        Ok(())
    }
}
