//! The calls to `erase.lua`, which forgets one visitor.

use serde_json::{Map, Value, json};

use super::keys::{Key, Table};
use super::script::{Call, scripts};
use super::state::{Attempt, State};
use super::table::Layout;
use super::tags::chunk_of;
use super::{Destination, Result, Store};
use crate::domain::calendar::Day;
use crate::domain::visit::Fingerprint;
use crate::identity::random_number;

scripts!(ERASE = "erase");

const TABLES_PER_CALL: usize = 256;

impl Store {
    /// The latest days, history and tags go in one step, so a visit at the same time is wholly erased or wholly kept.
    pub async fn erase(&self, to: &Destination<'_>, visitor: Fingerprint) -> Result<()> {
        'again: loop {
            let state = self.state(to.shard).await?;
            let tables = self.dated_tables(to, &state).await?;
            let (older, latest) = tables.split_at(tables.len().saturating_sub(TABLES_PER_CALL));
            for (tables, is_last) in older.chunks(TABLES_PER_CALL).map(|tables| (tables, false)).chain([(latest, true)])
            {
                let mut call = Call::default();
                let mut plan = dated_plan(&mut call, to, visitor, tables);
                if is_last {
                    plan["history"] = history_plan(&mut call, to, visitor, state.history);
                    plan["members"] = self.members_plan(&mut call, to, visitor, state.members).await?;
                }
                if self.change::<Attempt>(&call.finish(&ERASE, &plan)).await? != Attempt::Done {
                    continue 'again;
                }
            }
            return Ok(());
        }
    }

    /// Every table and list that a day has had, oldest first. One that is past its deadline may still be there.
    async fn dated_tables(&self, to: &Destination<'_>, state: &State) -> Result<Vec<(Table, Layout)>> {
        let (days, mut tables) = (Vec::<Day>::from_iter(state.days()), Vec::new());
        for (day, stored) in days.iter().zip(self.summaries(to.shard, &days).await?) {
            let Some(stored) = stored else { continue };
            tables.extend((stored.table_until > 0).then_some((Table::Day(*day), stored.table)));
            tables.extend((stored.list.until > 0).then_some((Table::List(*day), stored.list.layout)));
        }
        Ok(tables)
    }

    async fn members_plan(
        &self,
        call: &mut Call,
        to: &Destination<'_>,
        visitor: Fingerprint,
        layout: Layout,
    ) -> Result<Value> {
        let mut plan = json!({
            "buckets": layout.declare(call, to.shard, Table::Members, [visitor.0].into_iter()),
            "tags": call.key(to.shard.key(Key::Tags)),
        });
        if let Some((number, tags)) = self.membership(to.shard, visitor).await? {
            let chunks = tags.iter().map(|tag| (tag.to_string(), call.key(to.shard.key(chunk_of(tag, number))).into()));
            (plan["chunks"], plan["number"]) = (Map::from_iter(chunks).into(), number.into());
        }
        Ok(plan)
    }
}

fn dated_plan(call: &mut Call, to: &Destination<'_>, visitor: Fingerprint, tables: &[(Table, Layout)]) -> Value {
    let dated = tables.iter().map(|(table, layout)| {
        let (home, field) = table.home();
        let buckets = layout.declare(call, to.shard, *table, [visitor.0].into_iter());
        json!({ "buckets": buckets, "home": call.key(to.shard.key(home)), "field": field })
    });
    json!({
        "dated": dated.collect::<Vec<_>>(),
        "state": call.key(to.shard.key(Key::State)),
        "version": to.site.version,
        "visitor": call.args([visitor.0]),
    })
}

fn history_plan(call: &mut Call, to: &Destination<'_>, visitor: Fingerprint, layout: Layout) -> Value {
    let fields = [visitor.0, random_number()];
    json!({
        "fields": call.args(fields),
        "buckets": layout.declare(call, to.shard, Table::History, fields.into_iter()),
        // A byte longer than any fingerprint.
        "nobody": call.bytes(&[&fields[1].to_be_bytes()[..], b"-"].concat()),
    })
}
