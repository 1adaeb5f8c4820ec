//! Walks all of a shard's keys, in small steps: to move their deadlines, or to delete them.

use serde::Serialize;
use serde_json::json;

use super::inventory::{KEYS_PER_CALL, day_keys};
use super::keys::{Key, Retention, Table};
use super::script::{Call, scripts};
use super::state::Progress;
use super::table::{Cursor, Layout};
use super::{Destination, Result, Store};
use crate::domain::breakdown::Term;
use crate::domain::calendar::Day;

scripts!(RETIME = "retime");

/// Keys that a day trusts until the time in a field of its summary.
#[derive(Clone, Copy, Serialize)]
struct Group {
    #[serde(skip)]
    day: Day,
    field: &'static str,
    deadline: i64,
    /// For a table, the field that holds its layout.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_field: Option<&'static str>,
    /// For a table, its layout as the caller sees it.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Layout>,
    last: bool,
}

impl Store {
    /// Gives every dated key of a shard the deadline that the site's settings now call for.
    pub async fn retime(&self, to: &Destination<'_>) -> Result<()> {
        let retention = Retention::of(&to.site.settings);
        for (month, entry) in self.state(to.shard).await?.months {
            let days: Vec<Day> = entry.days(month).collect();
            for (day, stored) in days.iter().zip(self.summaries(to.shard, &days).await?) {
                let Some(stored) = stored else { continue };
                let deadline = stored.base + retention.table;
                let table = |field, layout| Group {
                    day: *day,
                    field,
                    deadline,
                    next_field: None,
                    next: Some(layout),
                    last: false,
                };
                self.retime_table(to, Table::Day(*day), table("table_until", stored.table)).await?;
                if stored.list.until > 0 {
                    self.retime_table(to, Table::List(*day), table("list_until", stored.list.layout)).await?;
                }
                self.retime_breakdowns(to, *day, stored.base + retention.breakdown).await?;
                let keys = day_keys(*day, &stored, retention).map(|(key, life)| (key, stored.base + life));
                self.retime_step(to, None, keys.collect()).await?;
            }
            let mut keys = self.tally_keys(to.shard, Term::Month(month)).await?;
            // Last, since the tables are trusted for as long as it exists.
            keys.push(Key::MonthSketch(month));
            for keys in keys.chunks(KEYS_PER_CALL) {
                self.retime_step(to, None, keys.iter().map(|key| (*key, entry.base + retention.summary)).collect())
                    .await?;
            }
        }
        Ok(())
    }

    async fn retime_table(&self, to: &Destination<'_>, table: Table, group: Group) -> Result<()> {
        let (mut layout, mut cursor) = (group.next.unwrap_or_default(), Some(Cursor::default()));
        while let Some(at) = cursor {
            let (buckets, after) = layout.buckets_from(at, KEYS_PER_CALL);
            let group = Group { next_field: Some(table.home().1), next: Some(layout), last: after.is_none(), ..group };
            let keys = buckets.into_iter().map(|number| (Key::Bucket(table, number), group.deadline));
            match self.retime_step(to, Some(group), keys.collect()).await? {
                Some(current) if current != layout => layout = current,
                _ => cursor = after,
            }
        }
        Ok(())
    }

    async fn retime_breakdowns(&self, to: &Destination<'_>, day: Day, deadline: i64) -> Result<()> {
        let keys = self.tally_keys(to.shard, Term::Day(day)).await?;
        let steps = keys.len().div_ceil(KEYS_PER_CALL).max(1);
        for step in 0..steps {
            let group = Group {
                day,
                field: "breakdowns_until",
                deadline,
                next_field: None,
                next: None,
                last: step + 1 == steps,
            };
            let keys = keys.iter().skip(step * KEYS_PER_CALL).take(KEYS_PER_CALL).map(|key| (*key, deadline)).collect();
            self.retime_step(to, Some(group), keys).await?;
        }
        Ok(())
    }

    async fn retime_step(
        &self,
        to: &Destination<'_>,
        group: Option<Group>,
        keys: Vec<(Key, i64)>,
    ) -> Result<Option<Layout>> {
        let mut call = Call::default();
        let keys = keys.into_iter().map(|(key, deadline)| {
            let number = if let Key::Bucket(_, number) = key { number } else { 0 };
            json!({ "key": call.key(to.shard.key(key)), "deadline": deadline, "number": number })
        });
        let mut plan = json!({
            "keys": keys.collect::<Vec<_>>(),
            "state": call.key(to.shard.key(Key::State)),
            "version": to.site.version,
            "now": to.now,
            "spread": to.shard.spread,
        });
        if let Some(group) = group {
            plan["group"] = json!(group);
            plan["group"]["summary"] = call.key(to.shard.key(Key::Summary(group.day))).into();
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
