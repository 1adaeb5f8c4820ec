//! The journal: labelled visits that a shard has stored and its breakdown tables do not hold yet.
//!
//! A write appends its visits in one command, however many rows they count in. They are folded into the tables later,
//! many at a time. A position is a count of the bytes ever appended. Each table notes the position that it has
//! reached, so folding twice changes nothing, and a reader adds whatever lies past it.

use serde::{Deserialize, Serialize};

use super::Malformed;
use super::breakdown::{Breakdown, Labels, Term};
use super::calendar::Day;
use super::visit::Mark;

#[derive(Debug, Serialize, Deserialize)]
pub struct Item<L> {
    pub visitor: Mark,
    pub hour: u8,
    pub labels: L,
}

/// What one write appends.
#[derive(Debug, Serialize, Deserialize)]
struct Entry<L> {
    day: i32,
    items: Vec<Item<L>>,
    /// Random. It tells a journal that ends here from one that a failover has cut back and written anew.
    seal: [u8; 8],
}

pub fn encode_entry(day: Day, items: Vec<Item<&Labels>>, seal: u64) -> Vec<u8> {
    postcard::to_stdvec(&Entry { day: day.0, items, seal: seal.to_be_bytes() }).expect("an entry is plain data")
}

/// A journal as Redis holds it: the position of its first entry, as a little-endian float, and the entries.
#[derive(Default)]
pub struct Journal<'a> {
    pub end: u64,
    pub seal: u64,
    /// Each with its position.
    entries: Vec<(u64, Entry<Labels<&'a str>>)>,
}

impl<'a> Journal<'a> {
    pub fn decode(stored: &'a [u8]) -> Result<Self, Malformed> {
        let Some((start, mut rest)) = stored.split_first_chunk() else { return Ok(Self::default()) };
        let mut journal = Self { end: f64::from_le_bytes(*start) as u64, ..Self::default() };
        while !rest.is_empty() {
            let (entry, after): (Entry<_>, _) = postcard::take_from_bytes(rest).map_err(|_| Malformed("a journal"))?;
            journal.seal = u64::from_be_bytes(entry.seal);
            journal.entries.push((journal.end, entry));
            journal.end += (rest.len() - after.len()) as u64;
            rest = after;
        }
        Ok(journal)
    }

    /// A term's visits from a position on.
    pub fn items(&self, term: Term, from: u64) -> impl Iterator<Item = &Item<Labels<&'a str>>> {
        let entries = &self.entries[self.entries.partition_point(|(position, _)| *position < from)..];
        entries.iter().filter(move |(_, entry)| term.contains(Day(entry.day))).flat_map(|(_, entry)| &entry.items)
    }

    /// Each day and kind of table that has visits here, in order.
    pub fn touched(&self) -> std::collections::BTreeSet<(Day, Breakdown)> {
        let counts_in = |entry: &Entry<Labels<&str>>, table| {
            entry.items.iter().any(|item| item.labels.rows(table).next().is_some())
        };
        let mut touched = std::collections::BTreeSet::new();
        for (_, entry) in &self.entries {
            touched
                .extend(Breakdown::all().filter(|table| counts_in(entry, *table)).map(|table| (Day(entry.day), table)));
        }
        touched
    }
}
