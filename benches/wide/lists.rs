//! Lists of visitors on sites with `keep_ids`, a page at a time and as one CSV file.

use std::collections::HashSet;

use serde_json::json;

use crate::jobs::Jobs;
use crate::population::Population;
use crate::probe::Storage;
use crate::report::{self, Table};
use crate::rig::Rig;
use crate::sites::TINY;
use crate::stopwatch::Check::Items;
use crate::stopwatch::{Stopwatch, is};
use crate::{Plan, administration, inputs, process};

const DAYS: usize = 7;
/// A week of these makes a million visitors.
const DAILY: u32 = 360_000;

pub async fn run(plan: &Plan) {
    let (mut exports, mut pages) = (Table::new("CSV export"), Table::new("With `keep_ids`"));
    for daily in [TINY, plan.scaled(DAILY)] {
        let (mut rig, people) = (Rig::start(Storage::Memory).await, Population::new(DAYS, daily));
        rig.instance.configure(json!({"keep_ids": true})).await;
        people.send(&rig, 0..DAYS).await;
        for query in ["period=7d", "q=active:7d"] {
            rig.restart().await;
            let (rig, mut file) = (&rig, None);
            let export = async {
                let reply = file.insert(rig.get(&format!("visitors?{query}&format=csv")).await);
                (reply.took, process::peak_memory(rig.pid()))
            };
            Jobs { rig, table: &mut exports, people: &people }.time_with_beacons(&format!("`{query}`"), export).await;
            file.inspect(|file| assert_lists_everybody(&file.text, &people));
        }

        let column = &format!("{} visitors", report::count(people.size()));
        let mut watch = Stopwatch { rig: &rig, plan, table: &mut pages, column };
        let page = |visitors: usize| Items("/visitors", visitors.min(1000));
        let first = is("/visitors/0/new", true);
        watch.get("visitors?period=today&new=true&limit=1000", &[page(people.newcomers(0..1).len()), first]).await;
        watch.get("visitors?period=7d&limit=1000", &[page(people.size() as usize)]).await;
        watch.get("visitors?q=active:today&limit=1000", &[page(people.on(0).len())]).await;
        administration::erasure(&mut watch).await;
    }
}

fn assert_lists_everybody(csv: &str, people: &Population) {
    let ids = Vec::from_iter(csv.lines().skip(1).map(|line| line.split(',').next().unwrap()));
    assert_eq!(ids.len(), people.size() as usize);
    let ids = HashSet::<&str>::from_iter(ids);
    assert!((0..people.size()).all(|visitor| ids.contains(&*inputs::uuid(visitor))), "somebody is missing");
}
