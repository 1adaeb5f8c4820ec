//! How far the estimate is from the truth.

use serde_json::json;

use crate::probe::Storage;
use crate::report::{self, Table};
use crate::rig::Rig;
use crate::{Plan, inputs};

const VISITORS: u32 = 400_000;
const DAYS: u32 = 4;

/// No two sets share an ID. An estimate is held between the largest day and the sum of the days, which would flatter
/// it, so each set is spread over several days, and a tenth of it comes twice.
pub async fn run(plan: &Plan) {
    let (rig, sets) = (Rig::start(Storage::Memory).await, plan.scaled(50).max(2));
    let mut errors = Vec::new();
    for set in 0..sets {
        rig.instance.create(json!({"id": set.to_string(), "history_days": 0})).await.expect(201);
        let (site, visits) = (format!("/v1/sites/{set}"), VISITORS + VISITORS / 10);
        let time = |visit: u32| inputs::midnight((30 - visit * DAYS / visits) as usize);
        let events = (0..visits).map(|visit| inputs::event_at(set * VISITORS + visit % VISITORS, time(visit), ""));
        rig.post_all(&format!("{site}/events"), events, |events| events.join("\n")).await;
        let figures = rig.get(&format!("{site}/uv?period=31d")).await.json();
        assert_eq!((&figures["views"], &figures["exact"]), (&json!(visits), &json!(false)));
        errors.push(figures["estimate"]["visitors"].as_f64().unwrap() / f64::from(VISITORS) - 1.0);
        rig.send("DELETE", &site, "").await;
    }

    let mean = |of: fn(f64) -> f64| errors.iter().copied().map(of).sum::<f64>() / f64::from(sets);
    let (root_mean_square, percent) =
        (mean(|error| error * error).sqrt(), |error: f64| format!("{:.2}%", error * 100.0));
    let (mut table, row) = (Table::new("Estimate"), &format!("{sets} sets of {} visitors", report::count(VISITORS)));
    table.set(row, "Root mean square error", percent(root_mean_square));
    table.set(row, "Its own standard error", percent(root_mean_square / f64::from(2 * sets).sqrt()));
    table.set(row, "Mean", percent(mean(|error| error)));
    table.set(row, "Worst", percent(errors.iter().map(|error| error.abs()).fold(0.0, f64::max)));
    table.note_call(row, rig.redis.longest_call());
}
