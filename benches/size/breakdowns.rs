//! What breakdowns cost, how long they take to read, and what junk can do to them.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::rig::{Bench, now};
use crate::support::DAY;

/// An event's members, made from a name.
type Members = fn(&str) -> String;

const REFERRERS: [&str; 5] =
    ["", "https://www.google.com/", "https://t.co/", "https://m.baidu.com/", "https://example.com/"];

/// A day's views. Each of `pages` is seen once, and the other views follow Zipf's law. The pages move on by `turnover`
/// a day, and three in ten of the visitors.
fn views(day: u64, [visitors, pages, views, turnover]: [u64; 4]) -> impl Iterator<Item = (u64, String)> {
    let mut random = StdRng::seed_from_u64(day);
    (0..views).map(move |view| {
        let rank = if view < pages { view } else { (pages as f64).powf(random.random()) as u64 - 1 };
        let (page, referrer) = (day * turnover + pages - rank, REFERRERS[random.random_range(0..REFERRERS.len())]);
        let visitor = day * visitors * 3 / 10 + if view < visitors { view } else { random.random_range(0..visitors) };
        (
            visitor,
            format!(r#","url":"https://example.com/articles/{page}/a-title-of-usual-length","referrer":"{referrer}""#),
        )
    })
}

pub async fn top() {
    for turnover in [0, 500] {
        let bench = Bench::start(100).await;
        for day in 0..32 {
            bench.post(views(day, [40_000, 10_000, 100_000, turnover]), now() - (31 - day as i64) * DAY).await;
        }
        print!("10,000 pages a day, {turnover} of them new: {:.0} MB", bench.memory().await / 1e6);
        let last_month = &jiff::Timestamp::from_second(now() - 16 * DAY).unwrap().to_string()[..7];
        let page = "page=/articles/10000/a-title-of-usual-length";
        for route in [
            "top?by=page&limit=50&period=past30d",
            &format!("top?by=page&limit=50&period={last_month}"),
            "top?by=source&period=30d",
            &format!("uv?period=30d&{page}"),
        ] {
            print!("\n  {route} {:.1} ms", bench.time(route).await);
        }
        println!("\n  longest call {:.1} ms", bench.longest_call());
    }
}

/// Retentions run from a day's first write, so the keys that would have expired by now are deleted by hand.
pub async fn year() {
    for turnover in [0, 100] {
        let bench = Bench::start(100).await;
        let before = bench.memory().await;
        for day in 0..400 {
            bench.post(views(day, [5000, 1000, 15_000, turnover]), now() - (399 - day as i64) * DAY).await;
        }
        bench.instance.configure(json!({"public_counter": true})).await;
        bench.memory().await;
        bench.age(&[("t", 7), ("hll:hour", 35), ("by", 100), ("v", 100)]);
        println!(
            "400 days of 5,000 visitors and 1,000 pages, {turnover} of them new: {:.0} MB",
            (bench.memory().await - before) / 1e6
        );
    }
}

pub async fn junk() {
    // Random, since tables are compressed.
    let name = |number: u64, padding: usize| {
        let letters = StdRng::seed_from_u64(number).sample_iter(rand::distr::Alphanumeric).take(padding);
        format!("{number}{}", letters.map(char::from).collect::<String>())
    };
    let kinds: [(&str, Members); 4] = [
        ("by=page", |name| format!(r#","url":"/{name}""#)),
        ("by=event", |name| format!(r#","event":"{name}","url":"/""#)),
        ("by=props.popular", |name| format!(r#","props":{{"{name}":"popular"}}"#)),
        ("by=props.a", |name| format!(r#","props":{{"a":"{name}"}}"#)),
    ];
    for ((list, members), padding) in kinds.iter().flat_map(|kind| [(kind, 0), (kind, 300)]) {
        let bench = Bench::start(100).await;
        bench.visit(&Vec::from_iter(0..1000), now()).await;
        let before = bench.memory().await;
        bench.post((0..1_000_000).map(|number| (number % 1000, members(&name(number, padding)))), now()).await;
        let growth = (bench.memory().await - before) / 1e6;
        let mixed = (0..100_000).map(|number| {
            (number / 1000, members(&if number % 1000 == 0 { "popular".into() } else { format!("more{number}") }))
        });
        bench.post(mixed, now()).await;

        let (top, totals) =
            (bench.instance.read(&format!("top?{list}&period=2d&limit=1")).await, bench.instance.uv("all").await);
        assert_eq!(
            (&top["truncated"], &totals["visitors"], &totals["exact"]),
            (&json!(true), &json!(1000), &json!(true))
        );
        assert!(top["rows"][0]["value"].as_str().unwrap().ends_with("popular"), "{top}");
        println!(
            "a million junk names for {list}, padded by {:3}: {growth:4.1} MB; then 100 real visitors show as {}; longest call {:.1} ms",
            padding,
            top["rows"][0]["visitors"],
            bench.longest_call()
        );
    }
}
