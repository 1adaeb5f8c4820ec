//! The real server inside the test's process, with a clock that the test moves.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};

use serde_json::json;
use tokio::net::TcpListener;
use uvcount::deployment::Deployment;
use uvcount::domain::clock::Clock;
use uvcount::server::{Options, Server};

use super::api::Api;
use super::program::Program;
use super::redis::Redis;
use super::{ADMIN, SECRET, instant};

/// A Thursday. Ahead of real time, since Redis goes by that.
pub const START: &str = "2060-01-15T12:00:00Z";

pub struct Service<'a> {
    api: Api,
    pub redis: &'a Redis,
    pub prefix: String,
    clock: Arc<AtomicI64>,
}

pub fn options() -> Options {
    Options { trusted_proxies: None, client_ip_header: None, rate_limit: 6000, queue_events: 100_000 }
}

pub fn new_prefix() -> String {
    static USED: AtomicU32 = AtomicU32::new(0);
    format!("test{}", USED.fetch_add(1, Ordering::Relaxed))
}

impl Service<'static> {
    pub async fn start() -> Self {
        Self::on(Redis::shared(), options()).await
    }
}

impl<'a> Service<'a> {
    pub async fn on(redis: &'a Redis, options: Options) -> Self {
        Self::launch(redis, new_prefix(), instant(START), options).await
    }

    /// Another instance of the same deployment, whose clock is this many seconds ahead and is moved apart.
    pub async fn sibling(&self, ahead: i64) -> Self {
        Self::launch(self.redis, self.prefix.clone(), self.now() + ahead, options()).await
    }

    async fn launch(redis: &'a Redis, prefix: String, now: i64, options: Options) -> Self {
        let deployment = Deployment {
            redis_url: Some(redis.url.as_str().into()),
            secret: Some(SECRET.into()),
            token: Some(ADMIN.into()),
            prefix: Some(prefix.clone()),
            ..Deployment::default()
        };
        let clock = Arc::new(AtomicI64::new(now));
        let server = Server::start(&deployment, options, Clock::Manual(clock.clone())).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api = Api::new(listener.local_addr().unwrap().to_string());
        tokio::spawn(server.run(listener, None, std::future::pending()));
        Self { api, redis, prefix, clock }
    }

    /// The commands, on the same deployment.
    pub fn program(&self) -> Program {
        Program::on(&self.redis.url).env("UVCOUNT_PREFIX", &self.prefix)
    }

    pub fn now(&self) -> i64 {
        self.clock.load(Ordering::Relaxed)
    }

    /// Moves the clock, and deletes the keys that Redis would have by then.
    pub fn pass(&self, seconds: i64) {
        self.clock.fetch_add(seconds, Ordering::Relaxed);
        for (key, (node, deadline)) in self.redis.keys(&self.prefix) {
            if deadline.is_some_and(|deadline| deadline <= self.now()) && !key.contains(":lease:") {
                node.run::<()>(&format!("DEL {key}"));
            }
        }
    }

    /// Runs the upkeep that is due, as any change of settings does.
    pub async fn upkeep(&self) {
        self.configure(json!({})).await;
    }

    /// Has the journals folded, which upkeep does after any change of settings.
    pub async fn fold(&self) {
        let is_public = self.configure(json!({})).await["public_counter"] == true;
        self.configure(json!({"public_counter": !is_public})).await;
        self.configure(json!({"public_counter": is_public})).await;
        let is_empty = async || self.on_keys::<u32>(":journal", "STRLEN KEY").iter().all(|bytes| *bytes == 8);
        super::eventually("the journals are empty", is_empty).await;
    }

    /// Each key of the sites, with when it expires.
    pub fn site_keys(&self) -> BTreeMap<String, Option<i64>> {
        let keys = self.redis.keys(&self.prefix).into_iter().filter(|(key, _)| !key.contains("{registry}"));
        keys.map(|(key, (_, deadline))| (key, deadline)).collect()
    }

    /// Runs a command on each key whose name has this text in it.
    pub fn on_keys<T: redis::FromRedisValue>(&self, text: &str, command: &str) -> Vec<T> {
        let keys = self.redis.keys(&self.prefix).into_iter().filter(|(key, _)| key.contains(text));
        keys.map(|(key, (node, _))| node.run(&command.replace("KEY", &key))).collect()
    }
}

impl Deref for Service<'_> {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
