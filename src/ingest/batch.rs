//! Folds visits into one write, small enough that Redis is never held for long.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};

use foldhash::{HashMap, HashMapExt};

use super::memory::{Memory, SeenToday};
use crate::domain::calendar::Day;
use crate::domain::clock::{HOUR, MINUTE};
use crate::domain::journal::{Item, encode_entry};
use crate::domain::list::ListEntry;
use crate::domain::site::Site;
use crate::domain::visit::{Fingerprint, Mark, SealedId, Verdict, Visit};
use crate::store::write::{SketchAdds, Write};

/// Roughly the Redis commands of one call.
const MAX_COST: usize = 1000;
const VISITOR_COST: usize = 4;
const ID_COST: usize = 3;
const LIST_COST: usize = 4;
const SKETCH_GROUP_COST: usize = 5;
/// Bounds the values given to one `PFADD`, which Lua's `unpack` limits too.
const MAX_VISITS: usize = 2000;
const MAX_LABEL_BYTES: usize = 128 * 1024;

pub struct Batch {
    pub write: Write,
    /// For each visit taken, if it is the first of one of the write's visitors, which.
    firsts: Vec<Option<usize>>,
}

impl Batch {
    /// Takes visits of one day until the write is full.
    pub(super) fn fold<'a>(
        day: Day,
        visits: impl Iterator<Item = &'a Visit>,
        site: &Site,
        now: i64,
        memory: &Memory,
        seen: &SeenToday,
    ) -> Self {
        let (span, most) = (site.zone().span(day), visits.size_hint().1.unwrap_or(MAX_VISITS).min(MAX_VISITS));
        let (mut write, mut firsts) = (Write::new(day), Vec::with_capacity(most));
        let (mut places, mut list_places) = (HashMap::with_capacity(most.min(MAX_COST / VISITOR_COST)), HashMap::new());
        let (mut items, mut label_bytes) = (Vec::new(), 0);

        for visit in visits.take(MAX_VISITS) {
            let (visitor, hour) = (visit.visitor.fingerprint, span.hour_of(visit.at));
            let mut first_of = None;
            if !memory.has_visitor(seen, day, visitor)
                && let Entry::Vacant(place) = places.entry(visitor)
            {
                first_of = Some(*place.insert(write.visitors.len()));
                write.visitors.push(visitor);
            }
            firsts.push(first_of);
            write.ids.extend(visit.id.map(|id| (id, first_of)));
            write.views_by_hour[usize::from(hour)] += u32::from(visit.is_view());
            if visit.is_beacon && !memory.has_beacon {
                write.first_beacon.get_or_insert(visit.at);
            }
            match &visit.sealed_id {
                Some(id) => list(&mut write, &mut list_places, visit, id, (visit.at - span.starts) as u32),
                None => write.has_unlisted = true,
            }

            // Nobody can ask who was online more than an hour ago.
            let minute = (visit.at >= now - HOUR - 2 * MINUTE).then_some(visit.at.div_euclid(MINUTE));
            if !minute.is_some_and(|minute| memory.sketches_cover(minute, visitor)) {
                match write.sketches.iter_mut().rfind(|adds| (adds.hour, adds.minute) == (hour, minute)) {
                    Some(adds) => adds.visitors.push(visitor),
                    None => write.sketches.push(SketchAdds { hour, minute, visitors: vec![visitor] }),
                }
            }
            if let Some(labels) = visit.labels.as_deref() {
                label_bytes += labels.size();
                items.push(Item { visitor: Mark::of(visitor), hour, labels });
            }
            if label_bytes >= MAX_LABEL_BYTES || cost(&write) >= MAX_COST {
                break;
            }
        }
        // A visitor's requests come in bursts, and each value costs a small sketch up to three microseconds.
        for adds in &mut write.sketches {
            adds.visitors.sort_unstable();
            adds.visitors.dedup();
        }
        write.journal = (!items.is_empty()).then(|| encode_entry(day, items, RandomState::default().hash_one(now)));
        Self { write, firsts }
    }

    /// How many visits it took.
    pub fn visits(&self) -> usize {
        self.firsts.len()
    }

    /// Each visit's verdict, given those of the write's visitors.
    pub fn judge(&self, verdicts: &[Verdict]) -> impl ExactSizeIterator<Item = Verdict> {
        self.firsts.iter().map(|first_of| first_of.map_or(Verdict::Repeat, |place| verdicts[place]))
    }
}

fn list(write: &mut Write, places: &mut HashMap<Fingerprint, usize>, visit: &Visit, id: &SealedId, second: u32) {
    let (visitor, arrival) = (visit.visitor.fingerprint, visit.arrival);
    let place = *places.entry(visitor).or_insert_with(|| {
        write.list.push((visitor, ListEntry { first: second, arrival, last: second, id: id.clone() }));
        write.list.len() - 1
    });
    let (_, entry) = &mut write.list[place];
    (entry.first, entry.arrival) = (entry.first, entry.arrival).min((second, arrival));
    entry.last = entry.last.max(second);
}

fn cost(write: &Write) -> usize {
    let tables = write.visitors.len() * VISITOR_COST + write.ids.len() * ID_COST + write.list.len() * LIST_COST;
    tables + write.sketches.len() * SKETCH_GROUP_COST
}
