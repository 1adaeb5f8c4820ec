//! A Redis and the built program, and the ways to measure them.

use std::cell::Cell;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::program::{Instance, Program};
use crate::support::redis::Redis;
use crate::support::{ADMIN, DAY};

pub struct Bench {
    pub instance: Instance,
    redis: Redis,
    /// Kept here, since the slow log itself takes memory.
    longest: Cell<f64>,
    client: reqwest::Client,
}

impl Bench {
    pub async fn start(history_days: u32) -> Self {
        let redis = Redis::standalone("slowlog-log-slower-than 1000\nslowlog-max-len 100000");
        let instance = Program::on(&redis.url).serve().await;
        instance.configure(json!({"history_days": history_days})).await;
        Self {
            instance,
            redis,
            longest: Cell::new(0.0),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
        }
    }

    /// Unlike the tests' client, this spends no time on checking the reply's shape.
    pub async fn send(&self, method: reqwest::Method, route: &str, body: String) {
        let request = self.client.request(method, format!("http://{}/v1/sites/default/{route}", self.instance.address));
        request.bearer_auth(ADMIN).body(body).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    }

    /// Posts events, each given as its visitor's number and any further members of its object.
    pub async fn post(&self, events: impl Iterator<Item = (u64, String)>, time: i64) {
        let lines = events.map(|(visitor, more)| format!("{{\"visitor\":\"u{visitor:019}\",\"time\":{time}{more}}}\n"));
        let mut lines = lines.peekable();
        while lines.peek().is_some() {
            self.send(reqwest::Method::POST, "events", lines.by_ref().take(10_000).collect()).await;
        }
    }

    pub async fn visit(&self, visitors: &[u64], time: i64) {
        self.post(visitors.iter().map(|visitor| (*visitor, String::new())), time).await;
    }

    /// Deletes each kind's keys that are dated more than so many days ago.
    pub fn age(&self, kinds: &[(&str, i64)]) {
        let mut connection = self.redis.nodes[0].connect();
        for key in self.redis.keys("uv").into_keys() {
            let is_old = |(kind, days): &(&str, i64)| {
                let date = key.split_once(&format!("}}:{kind}:")).and_then(|(_, rest)| rest.split(':').next());
                let oldest = jiff::Timestamp::from_second(now() - days * DAY).unwrap().to_string();
                date.is_some_and(|date| date.len() == 10 && date < &oldest[..10])
            };
            if kinds.iter().any(is_old) {
                redis::cmd("DEL").arg(&key).exec(&mut connection).unwrap();
            }
        }
    }

    /// The longest call so far, in milliseconds; 0 if none took one.
    pub fn longest_call(&self) -> f64 {
        let node = &self.redis.nodes[0];
        let log: Vec<Vec<redis::Value>> = node.run("SLOWLOG GET -1");
        node.run::<()>("SLOWLOG RESET");
        let microseconds = log.iter().map(|entry| if let redis::Value::Int(time) = entry[2] { time } else { 0 });
        self.longest.get().max(microseconds.max().unwrap_or(0) as f64 / 1000.0)
    }

    /// Once tables have finished splitting, and Redis has shrunk its idle connections' buffers.
    pub async fn memory(&self) -> f64 {
        tokio::time::sleep(Duration::from_secs(3)).await;
        self.longest.set(self.longest_call());
        self.redis.nodes[0].run::<redis::InfoDict>("INFO memory").get("used_memory").unwrap()
    }

    /// The median of 21 readings, in milliseconds.
    pub async fn time(&self, route: &str) -> f64 {
        let mut times = Vec::new();
        for _ in 0..21 {
            times.push(self.time_once(route).await);
        }
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }

    pub async fn time_once(&self, route: &str) -> f64 {
        let began = Instant::now();
        self.send(reqwest::Method::GET, route, String::new()).await;
        began.elapsed().as_secs_f64() * 1000.0
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
