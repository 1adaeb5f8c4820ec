//! What a visitor costs, and how long totals take to read as a site grows.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::rig::{Bench, now};
use crate::support::DAY;

pub async fn run() {
    first_day(0).await;
    first_day(100).await;
    for (days, visits_a_day) in [(101, 100), (101, 30_000), (32, 1_000_000)] {
        reads(days, visits_a_day).await;
    }
}

async fn first_day(history_days: u32) {
    const VISITORS: u64 = 1_000_000;
    let bench = Bench::start(history_days).await;
    let before = bench.memory().await;
    bench.visit(&(0..VISITORS).collect::<Vec<_>>(), now()).await;
    let bytes = (bench.memory().await - before) / VISITORS as f64;
    assert_eq!(bench.instance.uv("all").await["visitors"], VISITORS);
    println!("history_days {history_days:3}: a million visitors on a site's first day take {bytes:.1} bytes each");
}

/// Three in ten of a day's visits are by strangers, and the rest by anybody who has come before.
async fn reads(days: i64, visits_a_day: u64) {
    let (bench, mut random, mut known) = (Bench::start(100).await, StdRng::seed_from_u64(1), 0);
    for day in (0..days).rev() {
        let strangers = known..known + visits_a_day * 3 / 10;
        known = strangers.end;
        let visitors: Vec<u64> =
            strangers.chain((0..visits_a_day * 7 / 10).map(|_| random.random_range(0..known))).collect();
        bench.visit(&visitors, now() - day * DAY).await;
    }
    let (month, megabytes) = (bench.instance.uv("31d").await, bench.memory().await / 1e6);
    assert_eq!(month["exact"], true);
    print!(
        "{days} days of {visits_a_day:7} visits, {:8} visitors in 31 days, {megabytes:3.0} MB:",
        month["visitors"].as_u64().unwrap()
    );
    for route in ["uv", "uv?period=31d", "uv?period=100d", "series?period=31d", "online"] {
        print!("  {route} {:.1} ms", bench.time(route).await);
    }
    print!("  retention {:.0} ms", bench.time_once("retention?period=28d&step=week").await);
    println!("  longest call {:.1} ms", bench.longest_call());
}
