//! Splits a table's rows into cells.
//!
//! A CSV library would let one stray quote swallow the rest of the file, and would not see the quotes in `a, "b, c"`.

use std::borrow::Cow;

use super::text::first_line;

/// How far a quoted cell may reach beyond its first line.
const LONGEST_CELL: usize = 64 * 1024;

pub type Cells<'a> = Vec<Cow<'a, str>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Separator {
    Letter(char),
    /// Any spaces.
    Spaces,
    /// Two spaces or more, so that names may have one.
    Gaps,
}

impl Separator {
    pub fn all() -> impl Iterator<Item = Self> {
        [',', '\t', ';', '|', '│', '，', '；'].map(Self::Letter).into_iter().chain([Self::Gaps, Self::Spaces])
    }

    pub fn format(self) -> &'static str {
        match self {
            Self::Letter('\t') => "TSV",
            Self::Letter('|' | '│') | Self::Spaces | Self::Gaps => "aligned columns",
            Self::Letter(_) => "CSV",
        }
    }

    /// The cells of the row that `text` starts with, trimmed, and that row's length.
    pub fn split(self, text: &str) -> (Cells<'_>, usize) {
        let (mut cells, mut rest, mut line) = (Vec::new(), text, first_line(text));
        loop {
            let padding = line.len() - line.trim_start_matches(|letter| self.is_padding(letter)).len();
            let (cell, length) = self.quoted(&rest[padding..]).unwrap_or_else(|| {
                let cell = &line[padding..];
                let length = self.find(cell).unwrap_or(cell.len());
                (cell[..length].trim().into(), length)
            });
            cells.push(cell);
            rest = &rest[padding + length..];
            line = line.get(padding + length..).unwrap_or_else(|| first_line(rest));
            let step = match self {
                Self::Letter(letter) if !line.is_empty() => letter.len_utf8(),
                Self::Spaces | Self::Gaps if !line.trim_ascii().is_empty() => 0,
                _ => return (cells, text.len() - rest.len() + line.len()),
            };
            (rest, line) = (&rest[step..], &line[step..]);
        }
    }

    fn is_padding(self, letter: char) -> bool {
        matches!(letter, ' ' | '\t') && self != Self::Letter(letter)
    }

    fn find(self, line: &str) -> Option<usize> {
        match self {
            Self::Letter(letter) => line.find(letter),
            Self::Spaces => line.find([' ', '\t']),
            Self::Gaps => line.as_bytes().windows(2).position(|pair| pair == b"  " || pair[0] == b'\t'),
        }
    }

    /// A cell in quotes, and its length up to the next separator. A quote that is not closed there is plain text.
    fn quoted(self, text: &str) -> Option<(Cow<'_, str>, usize)> {
        let inner = text.strip_prefix('"')?;
        let bytes = &inner.as_bytes()[..inner.len().min(LONGEST_CELL)];
        let (mut quotes, mut has_escapes) = (memchr::memchr_iter(b'"', bytes), false);
        while let Some(at) = quotes.next() {
            let after = inner[at + 1..].trim_start_matches(|letter| self.is_padding(letter));
            let padding = inner.len() - at - 1 - after.len();
            let is_closing = after.chars().next().is_none_or(|next| match self {
                _ if matches!(next, '\n' | '\r') => true,
                Self::Letter(letter) => next == letter,
                Self::Spaces | Self::Gaps => padding > 0,
            });
            if is_closing {
                let cell = inner[..at].trim();
                let cell =
                    if has_escapes { cell.replace("\\\"", "\"").replace("\"\"", "\"").into() } else { cell.into() };
                return Some((cell, at + 2 + if matches!(self, Self::Letter(_)) { padding } else { 0 }));
            }
            // MySQL and R put a backslash before a quote, and all others double it.
            if !inner[..at].ends_with('\\')
                || inner[at + 1..].starts_with('"') && inner[at + 2..].starts_with(char::is_alphanumeric)
            {
                quotes.next().filter(|next| *next == at + 1)?;
            }
            has_escapes = true;
        }
        None
    }
}

/// Where each of a header's names starts and ends, in characters.
pub struct Alignment(Vec<(usize, usize)>);

impl Alignment {
    pub fn of(header: &str, names: &Cells<'_>) -> Self {
        let mut from = 0;
        let span = |name: &Cow<str>| {
            let start = header[from..].find(&**name).map_or(from, |at| from + at);
            from = if header[start..].starts_with(&**name) { start + name.len() } else { start };
            (header[..start].chars().count(), header[..from].chars().count())
        };
        Self(names.iter().map(span).collect())
    }

    /// Cells may have spaces in them or be empty, so each word goes to the name that it stands under.
    pub fn split<'a>(&self, line: &'a str) -> Cells<'a> {
        let mut ranges = vec![None::<(usize, usize)>; self.0.len()];
        let (mut byte, mut place, mut column) = (0, 0, 0);
        let mut follows_closely = false;
        for word in line.split(' ') {
            let end = place + word.chars().count();
            if !word.is_empty() {
                let distance = |index: &usize| self.0[*index].0.max(place) as i64 - self.0[*index].1.min(end) as i64;
                let nearest = (column..self.0.len()).min_by_key(distance).unwrap_or(column);
                if distance(&nearest) < 0 || !follows_closely || self.ends_at_name(line, byte, place, nearest) {
                    column = nearest;
                }
                ranges[column].get_or_insert((byte, 0)).1 = byte + word.len();
            }
            (byte, place, follows_closely) = (byte + word.len() + 1, end + 1, !word.is_empty());
        }
        ranges.into_iter().map(|range| range.map_or("", |(start, end)| &line[start..end]).into()).collect()
    }

    /// Whether the words from here on end just where this column's name does, as they would if aligned to the right.
    fn ends_at_name(&self, line: &str, byte: usize, place: usize, column: usize) -> bool {
        let (start, end) = self.0[column];
        let mut letters = line[byte..].chars().skip(end.saturating_sub(place + 1));
        place < start && letters.next().is_some_and(|last| last != ' ') && letters.next().is_none_or(|next| next == ' ')
    }
}

/// Joins `9:05`, `PM` and `+0800` to the date before them.
pub fn join_times(words: Cells<'_>) -> Cells<'_> {
    let mut cells: Cells = Vec::with_capacity(words.len());
    let is_clock =
        |word: &str| word.split_once(':').is_some_and(|(hour, _)| hour.len() <= 2 && hour.parse::<u8>().is_ok());
    let is_offset = |word: &str| {
        word.starts_with(['+', '-']) && word.len() >= 5 && word.ends_with(['0', '5']) && !word.contains('.')
    };
    let mut is_after_clock = false;
    for word in words {
        let is_suffix = is_after_clock && (is_offset(&word) || ["AM", "PM", "UTC", "GMT"].contains(&&*word));
        is_after_clock = is_suffix || is_clock(&word);
        match cells.last_mut() {
            Some(date) if is_after_clock => *date = format!("{date} {word}").into(),
            _ => cells.push(word),
        }
    }
    cells
}
