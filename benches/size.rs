//! What a visitor costs in Redis, and how long reads take as a site grows, through the built program's HTTP API.
//!
//! `UVCOUNT_TEST_SERVER` chooses the Redis, as in the tests.

#[path = "../tests/service/support/mod.rs"]
#[allow(dead_code)]
mod support;

use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use support::program::{Instance, Program};
use support::redis::Redis;
use support::{ADMIN, DAY};

struct Bench {
    instance: Instance,
    redis: Redis,
    client: reqwest::Client,
}

impl Bench {
    async fn start(history_days: u32) -> Self {
        let redis = Redis::standalone("");
        let instance = Program::on(&redis.url).serve().await;
        instance.configure(json!({"history_days": history_days})).await;
        Self { instance, redis, client: reqwest::Client::builder().no_proxy().build().unwrap() }
    }

    /// Unlike the tests' client, this spends no time on checking the reply's shape.
    async fn send(&self, method: reqwest::Method, route: &str, body: String) {
        let request = self.client.request(method, format!("http://{}/v1/sites/default/{route}", self.instance.address));
        request.bearer_auth(ADMIN).body(body).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    }

    async fn visit(&self, visitors: &[u64], time: i64) {
        for batch in visitors.chunks(10_000) {
            let lines = batch.iter().map(|visitor| format!("{{\"visitor\":\"u{visitor:019}\",\"time\":{time}}}\n"));
            self.send(reqwest::Method::POST, "events", lines.collect()).await;
        }
    }

    /// Once tables have finished splitting, and Redis has shrunk its idle connections' buffers.
    async fn memory(&self) -> f64 {
        tokio::time::sleep(Duration::from_secs(3)).await;
        self.redis.nodes[0].run::<redis::InfoDict>("INFO memory").get("used_memory").unwrap()
    }

    /// The median of 41 readings, in milliseconds.
    async fn time(&self, route: &str) -> f64 {
        let mut times = Vec::new();
        for _ in 0..41 {
            let began = Instant::now();
            self.send(reqwest::Method::GET, route, String::new()).await;
            times.push(began.elapsed());
        }
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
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
    println!();
}

#[tokio::main]
async fn main() {
    first_day(0).await;
    first_day(100).await;
    for (days, visits_a_day) in [(101, 100), (101, 30_000), (32, 1_000_000)] {
        reads(days, visits_a_day).await;
    }
}
