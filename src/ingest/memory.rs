//! What a writer remembers having stored, so as not to send it again. Most visits are repeats.
//!
//! Only speed depends on it. Every call that relies on it names the writer's last stored call, and the script refuses
//! if Redis has lost that one, as after a failover, or has erased a visitor since; then the writer forgets everything.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::domain::calendar::Day;
use crate::domain::sketch::Sketch;
use crate::domain::visit::Fingerprint;
use crate::identity::random_number;
use crate::store::write::Write;

/// 8 MiB, for about a million visitors.
const SLOTS: usize = 1 << 20;
/// One cache line.
const WAYS: usize = 8;
/// Below this many visitors in a minute, nearly each one raises a register, and a copy of the sketch saves nothing.
const BUSY_MINUTE: usize = 1000;

/// Recently stored visitors of all sites, each mixed with a salt for its writer and day.
pub struct SeenToday(Box<[AtomicU64]>);

impl SeenToday {
    pub fn new() -> Self {
        Self((0..SLOTS).map(|_| AtomicU64::new(0)).collect())
    }

    fn ways(&self, mark: u64) -> &[AtomicU64] {
        &self.0[mark as usize % (SLOTS / WAYS) * WAYS..][..WAYS]
    }

    fn contains(&self, mark: u64) -> bool {
        self.ways(mark).iter().any(|slot| slot.load(Ordering::Relaxed) == mark)
    }

    /// Pushes out the oldest.
    fn insert(&self, mark: u64) {
        self.ways(mark).iter().fold(mark, |newer, slot| {
            let older = slot.load(Ordering::Relaxed);
            slot.store(newer, Ordering::Relaxed);
            older
        });
    }
}

pub struct Memory {
    salt: u64,
    /// The shard has noted the time of a beacon.
    pub has_beacon: bool,
    minute: i64,
    minute_adds: usize,
    /// No register is higher than in the minute's sketch in Redis, and so none than in any coarser sketch.
    minute_sketch: Option<Sketch>,
}

impl Memory {
    pub fn new() -> Self {
        Self { salt: random_number(), has_beacon: false, minute: 0, minute_adds: 0, minute_sketch: None }
    }

    pub fn has_visitor(&self, seen: &SeenToday, day: Day, visitor: Fingerprint) -> bool {
        seen.contains(self.mark(day, visitor))
    }

    /// Notes a write that is stored.
    pub fn note(&mut self, seen: &SeenToday, write: &Write) {
        self.has_beacon |= write.first_beacon.is_some();
        for visitor in &write.visitors {
            seen.insert(self.mark(write.day, *visitor));
        }
        for adds in &write.sketches {
            if let Some(minute) = adds.minute {
                self.note_sketch_adds(minute, &adds.visitors);
            }
        }
    }

    /// Whether the sketches of this minute, and all that it feeds, would be unchanged by this visitor.
    pub fn sketches_cover(&self, minute: i64, visitor: Fingerprint) -> bool {
        minute == self.minute && self.minute_sketch.as_ref().is_some_and(|sketch| sketch.covers(visitor))
    }

    fn note_sketch_adds(&mut self, minute: i64, visitors: &[Fingerprint]) {
        if minute > self.minute {
            (self.minute, self.minute_adds, self.minute_sketch) = (minute, 0, None);
        }
        if minute == self.minute {
            self.minute_adds += visitors.len();
            if self.minute_adds >= BUSY_MINUTE {
                let sketch = self.minute_sketch.get_or_insert_default();
                visitors.iter().for_each(|visitor| sketch.add(*visitor));
            }
        }
    }

    fn mark(&self, day: Day, visitor: Fingerprint) -> u64 {
        visitor.0 ^ self.salt.wrapping_add((day.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}
