//! What is known of one day's visits, in one shard or added up over all.

use super::calendar::{Day, Span};

#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// Visits known to be their visitor's first of the day.
    pub visitors: u64,
    /// Those among `visitors` with no earlier visit remembered.
    pub new: u64,
    /// Visits that nothing could tell from a repeat. Any of them makes the day an estimate.
    pub unsure: u64,
    /// `returns` is complete only for previous visits on or after this day. Past the day itself, `new` is unknown.
    pub exact_from: Option<Day>,
    /// How many of `visitors` were last seen on each earlier day. A day may be listed once for each shard.
    pub returns: Vec<(Day, u64)>,
    pub views_by_hour: [u64; Span::MAX_HOURS],
    /// A bit for each hour that had an event.
    pub active_hours: u32,
}

impl Summary {
    pub fn views(&self) -> u64 {
        self.views_by_hour.iter().sum()
    }

    /// The hours that had an event.
    pub fn hours(&self) -> impl Iterator<Item = u8> {
        (0..Span::MAX_HOURS as u8).filter(|hour| self.active_hours >> hour & 1 == 1)
    }

    /// Adds another shard's share of the same day.
    pub fn add(&mut self, other: &Self) {
        self.visitors += other.visitors;
        self.new += other.new;
        self.unsure += other.unsure;
        self.exact_from = self.exact_from.max(other.exact_from);
        self.returns.extend(&other.returns);
        for (views, more) in self.views_by_hour.iter_mut().zip(other.views_by_hour) {
            *views += more;
        }
        self.active_hours |= other.active_hours;
    }
}
