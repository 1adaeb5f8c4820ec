//! Walks all of a shard's keys, in small steps: to move their deadlines, or to delete them.

use serde_json::{Value, json};

use super::keys::{Key, MINUTE_LIFE, Retention, Shard, Table};
use super::script::{Call, RETIME};
use super::state::Progress;
use super::summaries::StoredDay;
use super::table::{Cursor, Layout};
use super::{Destination, Result, Store};
use crate::domain::calendar::Day;
use crate::domain::clock::{HOUR, MINUTE};

const KEYS_PER_CALL: usize = 256;

/// A day's keys other than its table, each with its retention. The summary, which leads to the rest, comes last.
fn day_keys(day: Day, stored: &StoredDay, retention: Retention) -> impl Iterator<Item = (Key, i64)> {
    let totals = [Key::DaySketch(day), Key::Summary(day)].map(|key| (key, retention.summary));
    stored.summary.hours().map(move |hour| (Key::HourSketch(day, hour), retention.hour)).chain(totals)
}

impl Store {
    /// Gives every dated key of a shard the deadline that the site's settings now call for.
    pub async fn retime(&self, to: &Destination<'_>) -> Result<()> {
        let retention = Retention::of(&to.site.settings);
        for (month, entry) in self.state(to.shard).await?.months {
            let days: Vec<Day> = entry.days(month).collect();
            for (day, stored) in days.iter().zip(self.summaries(to.shard, &days).await?) {
                if let Some(stored) = stored {
                    self.retime_table(to, *day, &stored, retention).await?;
                    let keys = day_keys(*day, &stored, retention).map(|(key, life)| (key, stored.base + life));
                    self.retime_step(to, Call::default(), None, keys).await?;
                }
            }
            let sketch = (Key::MonthSketch(month), entry.base + retention.summary);
            self.retime_step(to, Call::default(), None, std::iter::once(sketch)).await?;
        }
        Ok(())
    }

    async fn retime_table(
        &self,
        to: &Destination<'_>,
        day: Day,
        stored: &StoredDay,
        retention: Retention,
    ) -> Result<()> {
        let (mut layout, mut cursor) = (stored.table, Some(Cursor::default()));
        while let Some(at) = cursor {
            let (buckets, after) = layout.buckets_from(at, KEYS_PER_CALL);
            let mut call = Call::default();
            let mut bucket = |number: u64| json!({ "key": call.key(to.shard.key(Key::Bucket(Table::Day(day), number))), "number": number });
            let table = json!({
                "buckets": buckets.into_iter().map(&mut bucket).collect::<Vec<_>>(),
                "summary": call.key(to.shard.key(Key::Summary(day))),
                "next": layout,
                "deadline": stored.base + retention.table,
                "last": after.is_none(),
            });
            match self.retime_step(to, call, Some(table), std::iter::empty()).await? {
                Some(current) if current != layout => layout = current,
                _ => cursor = after,
            }
        }
        Ok(())
    }

    async fn retime_step(
        &self,
        to: &Destination<'_>,
        mut call: Call,
        table: Option<Value>,
        keys: impl Iterator<Item = (Key, i64)>,
    ) -> Result<Option<Layout>> {
        let keys = keys.map(|(key, deadline)| json!({ "key": call.key(to.shard.key(key)), "deadline": deadline }));
        let mut plan = json!({
            "keys": keys.collect::<Vec<_>>(),
            "state": call.key(to.shard.key(Key::State)),
            "version": to.site.version,
            "now": to.now,
            "spread": to.shard.spread,
        });
        if let Some(table) = table {
            plan["table"] = table;
        }
        self.connections.invoke::<Progress>(&call.finish(&RETIME, &plan)).await?.layout()
    }

    /// Deletes every key of a closed shard. A key that leads to others goes after them, so this can start again.
    pub async fn purge(&self, to: &Destination<'_>) -> Result<()> {
        let (shard, retention) = (to.shard, Retention::of(&to.site.settings));
        let buckets = |table: Table, layout: Layout| layout.buckets().map(move |number| Key::Bucket(table, number));
        let state = self.state(shard).await?;
        for (month, entry) in &state.months {
            let days: Vec<Day> = entry.days(*month).collect();
            let mut keys = vec![Key::MonthSketch(*month)];
            for (day, stored) in days.iter().zip(self.summaries(shard, &days).await?) {
                let Some(stored) = stored else { continue };
                keys.extend(buckets(Table::Day(*day), stored.table));
                keys.extend(day_keys(*day, &stored, retention).map(|(key, _)| key));
            }
            self.unlink(shard, keys).await?;
        }
        for day in state.ids_day.into_iter().flat_map(|last| [last - 2, last - 1, last]) {
            let (home, field) = Table::Ids(day).home();
            let home_name = shard.name(home);
            let (next,): (Option<u64>,) =
                self.connections.query(&home_name, redis::pipe().hget(&home_name, field)).await?;
            self.unlink(shard, buckets(Table::Ids(day), Layout { next: next.unwrap_or(1) }).chain([home]).collect())
                .await?;
        }
        // From the longest that a minute's key lives, to an hour ahead for a writer whose clock is fast.
        let minutes = (to.now - MINUTE_LIFE - 2 * HOUR) / MINUTE..(to.now + HOUR) / MINUTE;
        let rest = minutes.map(Key::MinuteSketch).chain(buckets(Table::History, state.history));
        self.unlink(shard, rest.chain([Key::AllTimeSketch, Key::Receipts, Key::Months, Key::State]).collect()).await
    }

    async fn unlink(&self, shard: &Shard, keys: Vec<Key>) -> Result<()> {
        for keys in keys.chunks(KEYS_PER_CALL) {
            let mut commands = redis::pipe();
            for key in keys {
                commands.unlink(shard.name(*key));
            }
            self.connections.query::<()>(&shard.name(Key::State), &commands).await?;
        }
        Ok(())
    }
}
