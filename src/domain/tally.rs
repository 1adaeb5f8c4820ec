//! A breakdown table of one shard and term: its rows, how visits are added to them, and which go when it is full.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use super::Malformed;
use super::amount::Amount;
use super::breakdown::{Breakdown, Dimension, Labels, MAX_VALUE_BYTES, RowName, Term};
use super::journal::Item;
use super::settings::{MAX_VALUES, Settings};
use super::visit::Mark;

/// Most values have few visitors, whose marks cost less than a sketch's key. A row keeps from this many to that many,
/// the fewer the more rows there are, since a fold rewrites them all.
const INLINE_VISITORS: (usize, usize) = (32, 256);
const INLINE_VISITORS_PER_TABLE: usize = 256 * 1024;
const MAX_PROP_NAMES: usize = 64;
const MAX_EVENT_SECTIONS: usize = 1024;
/// A longer name takes the room of more than one value.
const ORDINARY_NAME_BYTES: usize = 96;
/// A large table is stored in this many parts, by value, so that one value can be read without the rest.
pub const PARTS: u32 = 32;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub events: u64,
    pub views: u64,
    pub amount: Amount,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        self.events += other.events;
        self.views += other.views;
        self.amount += other.amount;
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row<'a> {
    #[serde(borrow)]
    pub name: RowName<'a>,
    pub counts: Counts,
    /// Its visitors are in a sketch of its own, apart from any in `marks`.
    pub has_sketch: bool,
    /// Visitors' marks, four bytes each.
    #[serde(borrow, serialize_with = "as_bytes")]
    pub marks: Cow<'a, [u8]>,
    /// Views by hour, for a day's pages.
    pub hours: Vec<(u8, u64)>,
    /// How many folds of this table have passed without a visit.
    idle: u8,
}

/// The same encoding as a sequence's, without a call for each byte.
fn as_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> Row<'a> {
    /// The rows in one stored part.
    pub fn decode(mut part: &'a [u8]) -> impl Iterator<Item = Result<Self, Malformed>> {
        std::iter::from_fn(move || {
            let decoded = postcard::take_from_bytes(Some(std::mem::take(&mut part)).filter(|rest| !rest.is_empty())?);
            Some(decoded.map(|(row, rest)| (row, part = rest).0).map_err(|_| Malformed("a breakdown")))
        })
    }

    pub fn visitors(&self) -> impl Iterator<Item = Mark> {
        self.marks.as_chunks().0.iter().copied().map(Mark)
    }
}

/// Which stored part a value's rows are in. A table by event alone goes by the event.
pub fn part_of(value: &str) -> u32 {
    crc32fast::hash(value.as_bytes()) % PARTS
}

/// The sections that have lost rows, as 128 bits. Two may share a bit, which errs towards `truncated`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Losses(pub u128);

impl Losses {
    fn of((event, prop): (&str, &str)) -> u128 {
        1 << ((crc32fast::hash(event.as_bytes()) ^ crc32fast::hash(prop.as_bytes()).rotate_left(3)) % 128)
    }

    pub fn include(self, section: (&str, &str)) -> bool {
        self.0 & Self::of(section) != 0
    }
}

pub struct Tally<'a> {
    breakdown: Breakdown,
    keeps_hours: bool,
    pub rows: HashMap<RowName<'a>, Row<'a>>,
    pub losses: Losses,
}

impl<'a> Tally<'a> {
    pub fn new(term: Term, breakdown: Breakdown, losses: Losses) -> Self {
        let keeps_hours = matches!(term, Term::Day(_)) && breakdown == Breakdown::PAGES;
        Self { breakdown, keeps_hours, rows: HashMap::default(), losses }
    }

    pub fn load(&mut self, part: &'a [u8]) -> Result<(), Malformed> {
        self.rows.reserve(part.len() / 64);
        for row in Row::decode(part) {
            let row = row?;
            self.rows.insert(row.name, Row { idle: row.idle.saturating_add(1), ..row });
        }
        Ok(())
    }

    pub fn add(&mut self, item: &Item<Labels<&'a str>>, is_wanted: impl Fn(RowName<'a>) -> bool) {
        let views = u64::from(item.labels.event.is_empty());
        let amount = if self.breakdown.by_event { item.labels.amount } else { Amount::default() };
        for name in item.labels.rows(self.breakdown).filter(|name| is_wanted(*name)) {
            let blank = || Row {
                name,
                counts: Counts::default(),
                has_sketch: false,
                marks: Cow::default(),
                hours: vec![],
                idle: 0,
            };
            let row = self.rows.entry(name).or_insert_with(blank);
            row.counts.add(Counts { events: 1, views, amount });
            row.idle = 0;
            if let Cow::Borrowed(stored) = row.marks {
                // With room to grow, which a copy by `to_mut` would lack.
                row.marks = Vec::with_capacity(stored.len() + 64).into();
                row.marks.to_mut().extend_from_slice(stored);
            }
            row.marks.to_mut().extend(item.visitor.0);
            if self.keeps_hours && views > 0 {
                match row.hours.iter_mut().rfind(|(hour, _)| *hour == item.hour) {
                    Some((_, views)) => *views += 1,
                    None => row.hours.push((item.hour, 1)),
                }
            }
        }
    }

    /// Drops repeated marks, and takes out those that belong in their rows' sketches.
    pub fn take_sketch_adds(&mut self) -> Vec<(RowName<'a>, Vec<Mark>)> {
        let inline = (INLINE_VISITORS_PER_TABLE / self.rows.len().max(1)).clamp(INLINE_VISITORS.0, INLINE_VISITORS.1);
        let (mut adds, mut marks) = (Vec::new(), Vec::new());
        for row in self.rows.values_mut().filter(|row| row.idle == 0) {
            let bytes = row.marks.to_mut();
            // Stable, since that sort is quick on the marks that the last fold left in order.
            bytes.as_chunks_mut().0.sort_by_key(|mark| u32::from_be_bytes(*mark));
            marks.clear();
            marks.extend(row.visitors());
            marks.dedup();
            row.has_sketch |= marks.len() > inline;
            if row.has_sketch {
                row.marks = Cow::default();
                adds.push((row.name, marks.clone()));
            } else if marks.len() < row.visitors().count() {
                row.marks = marks.iter().flat_map(|mark| mark.0).collect();
            }
        }
        adds
    }

    /// Drops rows until the table is within the site's limits, and returns those that had a sketch.
    ///
    /// Sections share the room fairly, each keeping a row at least, so
    /// one property with endless values cannot crowd out another.
    pub fn evict(&mut self, settings: &Settings) -> Vec<RowName<'a>> {
        // However long the names, the shards together have room for `max_values`.
        let unit = ORDINARY_NAME_BYTES.max(MAX_VALUE_BYTES.div_ceil(settings.shards as usize));
        let weight = |row: &Row| unit.max(row.name.event.len() + row.name.prop.len() + row.name.value.len());
        let most = settings.max_values as usize * unit;
        let has_sections = self.breakdown.by_event || self.breakdown.dimension == Some(Dimension::Props);
        if !has_sections && self.rows.values().map(weight).sum::<usize>() <= most {
            return Vec::new();
        }

        let mut sections: HashMap<RowName, Vec<&Row<'a>>> = HashMap::default();
        for row in self.rows.values() {
            let (event, prop) = row.name.section();
            sections.entry(RowName { event, prop, value: "" }).or_default().push(row);
        }
        let mut sections: Vec<Vec<&Row<'a>>> = sections.into_values().collect();
        let standing = |rows: &Vec<&Row>| {
            (rows.iter().map(|row| row.counts.events).sum(), rows.iter().map(|row| row.idle).min().unwrap_or(0))
        };
        let most_sections = if self.breakdown.by_event { MAX_EVENT_SECTIONS } else { MAX_PROP_NAMES };
        let mut dropped: Vec<&Row<'a>> = shed(&mut sections, most_sections, |_| 1, standing).concat();

        let (mut room, count) = ((2 * most).min(MAX_VALUES as usize * unit), sections.len());
        sections.sort_by_key(Vec::len);
        for (index, mut rows) in sections.into_iter().enumerate() {
            let share = most.min(room / (count - index)).max(rows.iter().copied().map(weight).max().unwrap_or(0));
            dropped.extend(shed(&mut rows, share, |row| weight(row), |row| (row.counts.events, row.idle)));
            room = room.saturating_sub(rows.into_iter().map(weight).sum());
        }

        let dropped: Vec<(RowName<'a>, bool)> = dropped.into_iter().map(|row| (row.name, row.has_sketch)).collect();
        for (name, _) in &dropped {
            self.losses.0 |= Losses::of(name.section());
            self.rows.remove(name);
        }
        dropped.into_iter().filter_map(|(name, had_sketch)| had_sketch.then_some(name)).collect()
    }

    /// The rows' bytes, in [`PARTS`] parts.
    pub fn encode(&self) -> Vec<Vec<u8>> {
        let mut parts = vec![Vec::new(); PARTS as usize];
        for row in self.rows.values() {
            let part = part_of(if row.name.value.is_empty() { row.name.event } else { row.name.value });
            postcard::to_io(row, &mut parts[part as usize]).expect("a Vec takes any write");
        }
        parts
    }
}

/// Removes and returns what does not fit. `standing` gives an item's events and how long it has been idle.
///
/// Three quarters of the room go to the most seen. The rest goes to the most recently seen, or a newcomer could never
/// gather enough events to get into a table that is full of older values.
fn shed<T>(
    items: &mut Vec<T>,
    room: usize,
    weight: impl Fn(&T) -> usize,
    standing: impl Fn(&T) -> (u64, u8),
) -> Vec<T> {
    let fitting = |items: &[T], room: usize| {
        let totals = items.iter().scan(0, |total, item| {
            *total += weight(item);
            Some(*total)
        });
        totals.take_while(|total| *total <= room).count()
    };
    if fitting(items, room) == items.len() {
        return Vec::new();
    }
    items.sort_by_cached_key(|item| {
        let (events, idle) = standing(item);
        (Reverse(events), idle)
    });
    let established = fitting(items, room).min(fitting(items, room * 3 / 4) + 1);
    items[established..].sort_by_cached_key(|item| standing(item).1);
    items.split_off(fitting(items, room))
}
