//! What must hold on every topology.

use std::process::Stdio;

use super::*;
use crate::support::eventually;

#[tokio::test]
async fn files_and_rows_in_any_order_give_the_figures_of_live_counting() {
    let (desk, mut hits) = (Desk::new(), hits(11, 3000));
    hits.sort_by_key(|hit| hit.visitor);
    let (early, late): (Vec<Hit>, Vec<Hit>) = hits.iter().partition(|hit| hit.time("%d") == "01");
    desk.save("early", csv(&early, "%FT%TZ")).save("late", csv(&late, "%s")).import("late --keep-ids").await;
    desk.import("early").await;
    desk.has_figures_of(&hits).await;

    let instance = desk.program.serve().await;
    let views = hits.iter().filter(|hit| hit.page == 3).count();
    assert_has!(instance.read("uv?period=2025-03&page=/page/3").await, {"views": views});
    let first = early.iter().min_by_key(|hit| hit.at).unwrap();
    let list = instance.read("visitors?period=2025-03&limit=1").await;
    assert_has!(list["visitors"][0], {"id": format!("u{}", first.visitor), "new": true});
}

#[tokio::test]
async fn a_run_that_is_killed_is_finished_by_the_next() {
    let (desk, hits) = (Desk::new(), hits(12, 15_000));
    let mut run = desk.save("log", log(&hits)).program.command("import log").stdout(Stdio::null()).spawn().unwrap();
    let has_marks = async || Redis::shared().keys(&desk.prefix).keys().any(|key| key.contains(":imports:"));
    eventually("the import has begun to write", has_marks).await;
    run.kill().unwrap();
    run.wait().unwrap();
    let summary = desk.import("log").await;
    assert!(summary["counted"] != 0 && summary["already_imported"] != 0, "{summary}");
    desk.has_figures_of(&hits).await;
}

#[tokio::test]
async fn imports_that_race_count_each_line_once() {
    let (desk, hits) = (Desk::new(), hits(13, 6000));
    desk.save("log", log(&hits)).save("older", log(&hits[..5000]));
    let summaries = futures_util::future::join_all(["log", "log", "older"].map(|file| desk.import(file))).await;
    assert_eq!(summaries.iter().map(|summary| summary["counted"].as_u64().unwrap()).sum::<u64>(), 6000);
    desk.has_figures_of(&hits).await;
}
