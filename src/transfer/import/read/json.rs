//! JSON objects: one on each line, in an array, or in an array within an object such as `{"rows": […]}`.
//!
//! Objects are taken from the window one by one, so an array of any size fits, and a broken one costs only itself.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::columns::Columns;
use super::text::{LONGEST, first_line, sample};
use super::{Line, Problem, Reader, Reading, unreadable};
use crate::ingest::event::{Value, members};

const SAMPLE_OBJECTS: usize = 1000;
const MAX_KEYS: usize = 1000;
/// How far the keys of inner objects are followed, as in `context.page.url`.
const DEPTH: usize = 3;

pub fn is_in(window: &str) -> bool {
    let starts = |(start, line): (usize, &str)| {
        let text = window[start..].trim_start();
        let in_object = text.strip_prefix('[').unwrap_or(text).trim_start().strip_prefix('{');
        in_object.is_some_and(|rest| rest.trim_start().starts_with('"')) || line.trim() == "[]"
    };
    sample(window).take(5).any(starts)
}

pub fn read(reader: Reader) -> Result<Reading, Problem> {
    let Reader { mut text, hints, zone, sink } = reader;
    let mut keys = Keys::sampled(text.window());
    let wrapper = Columns::find(&keys.names, hints, zone).err().and_then(|_| wrapper(text.window()));
    if let Some(length) = wrapper {
        text.advance(length);
        keys = Keys::sampled(text.window());
    }
    if keys.names.is_empty() {
        return Err(Problem::NoObjects);
    }
    let mut columns = Columns::find(&keys.names, hints, zone)?;
    objects(text.window()).for_each(|json| columns.learn(&keys.row(json)));

    while text.has_more()? {
        let (piece, length) = next(text.window());
        match piece {
            Piece::Object(json) => {
                let (known, row) = (keys.names.len(), keys.row(json));
                if keys.names.len() > known {
                    columns.extend(&keys.names, known);
                }
                columns.pass(&row, text.line, sink)?;
            }
            Piece::End if wrapper.is_some() => break,
            Piece::End | Piece::Gap => {}
            Piece::Broken => {
                sink(
                    text.line,
                    Line::Unreadable(unreadable("malformed_json", "expected a JSON object of up to 1 MiB")),
                )?;
            }
        }
        text.advance(length);
    }
    Ok(Reading { format: "JSON", columns: columns.describe(&keys.names), own_site: None })
}

enum Piece<'a> {
    Object(&'a str),
    /// Of an array.
    End,
    Gap,
    Broken,
}

/// What `text` starts with, and its length.
fn next(text: &str) -> (Piece<'_>, usize) {
    let gap = text.len() - text.trim_start_matches([' ', '\t', '\n', '\r', ',', '[', '\u{1e}']).len();
    match text.as_bytes()[0] {
        _ if gap > 0 => (Piece::Gap, gap),
        b']' => (Piece::End, 1),
        b'#' | b'/' | b'`' => (Piece::Gap, first_line(text).len()),
        first => {
            if first == b'{'
                && let Some(json) = raw(text)
            {
                return (Piece::Object(json), json.len());
            }
            // Up to the next object that starts a line or follows another.
            let starts_anew = |at: &usize| {
                let before = text[..*at].trim_end_matches([' ', '\t']);
                before.ends_with(['\n', '\r']) || before.ends_with("},")
            };
            let next = memchr::memchr_iter(b'{', text.as_bytes()).find(starts_anew);
            (Piece::Broken, next.unwrap_or(text.len()))
        }
    }
}

/// The JSON value that `text` starts with.
fn raw(text: &str) -> Option<&str> {
    let json = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?.get();
    (json.len() <= LONGEST).then_some(json)
}

/// The first objects.
fn objects(mut text: &str) -> impl Iterator<Item = &str> {
    let pieces = std::iter::from_fn(move || {
        let (piece, length) = next(Some(text).filter(|text| !text.is_empty())?);
        text = &text[length..];
        Some(piece)
    });
    pieces.take(2 * SAMPLE_OBJECTS).filter_map(|piece| if let Piece::Object(json) = piece { Some(json) } else { None })
}

/// Where the first array of objects starts, among the members of the object that `text` starts with.
fn wrapper(text: &str) -> Option<usize> {
    let mut rest = text.trim_start().strip_prefix('{')?.trim_start();
    loop {
        rest = rest[raw(rest)?.len()..].trim_start().strip_prefix(':')?.trim_start();
        if rest.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{')) {
            return Some(text.len() - rest.len());
        }
        rest = rest[raw(rest)?.len()..].trim_start().strip_prefix(',')?.trim_start();
    }
}

/// The keys seen so far, which stand for a table's columns.
#[derive(Default)]
struct Keys {
    names: Vec<String>,
    places: HashMap<String, usize>,
}

impl Keys {
    fn sampled(window: &str) -> Self {
        let mut keys = Self::default();
        objects(window).for_each(|json| drop(keys.row(json)));
        keys
    }

    fn row<'a>(&mut self, json: &'a str) -> Vec<Value<'a>> {
        let mut row = Vec::new();
        self.enter(json, None, 1, &mut row);
        row
    }

    fn enter<'a>(&mut self, json: &'a str, outer: Option<&str>, depth: usize, row: &mut Vec<Value<'a>>) {
        for (key, value) in members(json, usize::MAX).unwrap_or_default() {
            let name: Cow<str> = match outer {
                // MongoDB writes `{"$date": …}` for a value.
                Some(outer) if key.starts_with('$') => outer.into(),
                Some(outer) => format!("{outer}.{key}").into(),
                None => key,
            };
            let inner = if let Value::Nested(inner) = value { Some(inner) } else { None };
            // Of `user` and `user.id`, only the second is a value.
            if (inner.is_none() || name == "props")
                && let Some(place) = self.place(&name)
            {
                row.resize(row.len().max(place + 1), Value::Null);
                row[place] = value;
            } else if let Some(inner) = inner.filter(|_| depth < DEPTH) {
                self.enter(inner, Some(&name), depth + 1, row);
            }
        }
    }

    fn place(&mut self, name: &str) -> Option<usize> {
        if let Some(place) = self.places.get(name) {
            return Some(*place);
        }
        (self.names.len() < MAX_KEYS).then(|| {
            self.places.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }
}
