//! A writer's picture of its shard.

use foldhash::HashMap;
use serde::Deserialize;

use crate::domain::calendar::Day;
use crate::store::keys::Table;
use crate::store::table::{Fill, Layout};

/// The tables that a call uses, as the script reports them.
#[derive(Deserialize)]
pub(super) struct Tables {
    history: Fill,
    day: Option<Fill>,
    list: Option<Fill>,
    ids: Option<Fill>,
    old_ids: Option<Fill>,
}

/// What a writer believes of a shard, in order to declare the right keys. The script corrects it.
#[derive(Debug, Default)]
pub struct Outlook {
    tables: HashMap<Table, Fill>,
    pub(super) ids_day: Option<Day>,
    pub(super) later_days: Vec<Day>,
}

impl Outlook {
    /// More than a writer uses at once. Forgetting a table costs one refused call.
    const MAX_TABLES: usize = 64;
    const MAX_LATER_DAYS: usize = 64;

    pub(super) fn has(&self, table: Table) -> bool {
        self.tables.contains_key(&table)
    }

    pub(super) fn layout(&self, table: Table) -> Layout {
        self.tables.get(&table).copied().unwrap_or_default().layout
    }

    /// Tables that should be split, with whether that is urgent.
    pub fn to_split(&self) -> impl Iterator<Item = (Table, Layout, bool)> {
        let due = self.tables.iter().filter(|(_, fill)| fill.needs_split());
        due.map(|(table, fill)| (*table, fill.layout, fill.is_crowded()))
    }

    /// Notes the result of a split; `None` forgets the table until a write reports on it again.
    pub fn note_split(&mut self, table: Table, layout: Option<Layout>) {
        match (layout, self.tables.get_mut(&table)) {
            (Some(layout), Some(fill)) => fill.layout = layout,
            _ => drop(self.tables.remove(&table)),
        }
    }

    /// Calls for one day tend to need the same few later days, so some of those before are kept.
    pub(super) fn note_later(&mut self, days: Vec<i32>) {
        let known = std::mem::replace(&mut self.later_days, days.into_iter().map(Day).collect());
        let kept: Vec<Day> = known.into_iter().filter(|day| !self.later_days.contains(day)).collect();
        let room = Self::MAX_LATER_DAYS.saturating_sub(self.later_days.len());
        self.later_days.extend(kept.into_iter().take(room));
    }

    pub(super) fn note(&mut self, day: Day, ids_day: Day, tables: Tables) {
        if self.tables.len() > Self::MAX_TABLES {
            self.tables.retain(|_, fill| fill.needs_split());
        }
        if tables.day.is_none() {
            self.tables.remove(&Table::Day(day));
        }
        let reported = [
            (Table::History, Some(tables.history)),
            (Table::Day(day), tables.day),
            (Table::List(day), tables.list),
            (Table::Ids(ids_day), tables.ids),
            (Table::Ids(ids_day - 1), tables.old_ids),
        ];
        self.tables.extend(reported.into_iter().filter_map(|(table, fill)| Some((table, fill?))));
    }
}
