//! What a visitor takes in Redis on a site's first day, by the site's settings.

use serde_json::json;

use crate::Plan;
use crate::population::Population;
use crate::probe::Storage;
use crate::report::{self, Table};
use crate::rig::Rig;
use crate::stopwatch::{checked, is};

pub async fn first_day(plan: &Plan) {
    let people = Population::new(1, plan.scaled(1_000_000));
    let mut table = Table::new(format!("A site's first day, {} visitors", report::count(people.size())));
    for (name, settings) in [
        ("`history_days` 0", json!({"history_days": 0})),
        ("Default settings", json!({})),
        ("`keep_ids`, with UUIDs", json!({"keep_ids": true})),
    ] {
        let rig = Rig::start(Storage::Memory).await;
        rig.instance.configure(settings).await;
        let empty = rig.redis.memory().await;
        people.send(&rig, 0..1).await;
        checked(rig.get("uv").await, &[is("/visitors", people.size())]);
        table.note_call(name, rig.redis.longest_call());
        table.set(name, "Bytes each", report::number((rig.redis.memory().await - empty) / f64::from(people.size())));
    }
}
