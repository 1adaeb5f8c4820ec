//! Walks all of a shard's keys, in small steps: to move their deadlines, or to delete them.

use serde_json::{Value, json};

use super::inventory::{KEYS_PER_CALL, day_keys};
use super::keys::{Key, Retention, Table};
use super::script::{Call, RETIME};
use super::state::Progress;
use super::summaries::StoredDay;
use super::table::{Cursor, Layout};
use super::{Destination, Result, Store};
use crate::domain::calendar::Day;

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

    /// Deletes every key of a closed shard. If it is cut short, it can start again.
    pub async fn purge(&self, to: &Destination<'_>) -> Result<()> {
        let mut inventory = self.inventory(to).await?;
        while let Some(keys) = inventory.next_keys() {
            self.on_each::<i64>(to.shard, &keys, &["UNLINK"]).await?;
        }
        Ok(())
    }
}
