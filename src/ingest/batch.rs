//! Folds waiting visits into one write, small enough that Redis is never held for long.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};

use foldhash::{HashMap, HashMapExt};

use super::memory::{Memory, SeenToday};
use super::queue::Job;
use crate::domain::calendar::{Span, Zone};
use crate::domain::clock::{HOUR, MINUTE};
use crate::domain::journal::{Item, encode_entry};
use crate::domain::visit::{Mark, Verdict};
use crate::store::write::{SketchAdds, Write};

/// Roughly the Redis commands of one call.
const MAX_COST: usize = 1000;
const VISITOR_COST: usize = 4;
const ID_COST: usize = 3;
const SKETCH_GROUP_COST: usize = 5;
/// Bounds the values given to one `PFADD`, which Lua's `unpack` limits too.
const MAX_VISITS: usize = 2000;
const MAX_LABEL_BYTES: usize = 128 * 1024;

pub struct Batch {
    pub write: Write,
    /// Each job, and if it is the first of one of the write's visitors, which.
    pub jobs: Vec<(Job, Option<usize>)>,
}

impl Batch {
    /// Takes jobs of one day from the front of a queue that is not empty.
    pub fn take(waiting: &mut VecDeque<Job>, zone: &Zone, now: i64, memory: &Memory, seen: &SeenToday) -> Self {
        let day = waiting[0].day;
        let (span, most) = (zone.span(day), waiting.len().min(MAX_VISITS));
        let mut write = Write {
            day,
            visitors: vec![],
            ids: vec![],
            views_by_hour: [0; Span::MAX_HOURS],
            sketches: vec![],
            journal: None,
        };
        let (mut jobs, mut places) =
            (Vec::with_capacity(most), HashMap::with_capacity(most.min(MAX_COST / VISITOR_COST)));

        let mut label_bytes = 0;
        while jobs.len() < MAX_VISITS
            && label_bytes < MAX_LABEL_BYTES
            && cost(&write) < MAX_COST
            && waiting.front().is_some_and(|job| job.day == day)
        {
            let job = waiting.pop_front().expect("there is a front");
            let (visit, hour) = (&job.visit, span.hour_of(job.visit.at));
            let visitor = visit.visitor.fingerprint;

            let mut first_of = None;
            if !memory.has_visitor(seen, day, visitor)
                && let Entry::Vacant(place) = places.entry(visitor)
            {
                first_of = Some(*place.insert(write.visitors.len()));
                write.visitors.push(visitor);
            }
            write.ids.extend(visit.id.map(|id| (id, first_of)));
            write.views_by_hour[usize::from(hour)] += u32::from(visit.is_view());
            label_bytes += visit.size();

            // Nobody can ask who was online more than an hour ago.
            let minute = (visit.at >= now - HOUR - 2 * MINUTE).then_some(visit.at.div_euclid(MINUTE));
            if !minute.is_some_and(|minute| memory.sketches_cover(minute, visitor)) {
                match write.sketches.iter_mut().rfind(|adds| (adds.hour, adds.minute) == (hour, minute)) {
                    Some(adds) => adds.visitors.push(visitor),
                    None => write.sketches.push(SketchAdds { hour, minute, visitors: vec![visitor] }),
                }
            }
            jobs.push((job, first_of));
        }
        if label_bytes > 0 {
            let items = jobs.iter().filter_map(|(Job { visit, .. }, _)| {
                let (visitor, hour) = (Mark::of(visit.visitor.fingerprint), span.hour_of(visit.at));
                Some(Item { visitor, hour, labels: visit.labels.as_deref()? })
            });
            write.journal = Some(encode_entry(day, items.collect(), RandomState::default().hash_one(now)));
        }
        Self { write, jobs }
    }

    /// Each job with its verdict, given those of the write's visitors.
    pub fn judge(self, verdicts: &[Verdict]) -> impl ExactSizeIterator<Item = (Job, Verdict)> {
        self.jobs.into_iter().map(|(job, first_of)| (job, first_of.map_or(Verdict::Repeat, |place| verdicts[place])))
    }

    /// Puts the jobs back where they were taken from.
    pub fn put_back(self, waiting: &mut VecDeque<Job>) {
        for (job, _) in self.jobs.into_iter().rev() {
            waiting.push_front(job);
        }
    }
}

fn cost(write: &Write) -> usize {
    write.visitors.len() * VISITOR_COST + write.ids.len() * ID_COST + write.sketches.len() * SKETCH_GROUP_COST
}
