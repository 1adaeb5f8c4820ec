//! A server that takes a load, and what the load cost it.

use std::time::Duration;

use serde_json::json;

use crate::probe::{Probe, Storage};
use crate::recipe::{self, Front, Recipe};
use crate::report::{self, Table};
use crate::rig::Rig;
use crate::support::eventually;
use crate::traffic::{self, Route, SITES, Traffic, Twist};
use crate::{load, process};

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    /// With so many workers.
    Recipe(Front, u32),
    Uvcount(Route, Twist),
    /// Beacons to the private Redis, with this `appendfsync`.
    Private(&'static str),
}

pub enum Contender {
    Recipe(Recipe),
    Uvcount(Rig),
}

/// CPU time so far, or for each event.
#[derive(Clone, Copy)]
pub struct Cpu {
    pub service: Duration,
    pub redis: Duration,
}

impl Cpu {
    pub fn total(self) -> Duration {
        self.service + self.redis
    }
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub address: &'a str,
    pub pid: u32,
    pub redis: &'a Probe,
}

impl<'a> Target<'a> {
    pub fn of(rig: &'a Rig) -> Self {
        Self { address: &rig.instance.address, pid: rig.pid(), redis: &rig.redis }
    }

    pub fn cpu(self) -> Cpu {
        Cpu { service: process::cpu(self.pid), redis: self.redis.cpu() }
    }
}

pub struct Round {
    /// Stored events a second.
    pub rate: f64,
    pub cpu: Cpu,
    pub longest_call: Duration,
}

impl Round {
    pub async fn run(target: Target<'_>, traffic: &mut Traffic, connections: usize, length: Duration) -> Self {
        target.redis.longest_call();
        let before = target.cpu();
        let (stored, took) = load::drive(target.address, traffic, connections, length).await;
        Self::ended(target, before, stored, took)
    }

    pub fn ended(target: Target<'_>, before: Cpu, events: u32, took: Duration) -> Self {
        let Cpu { service, redis } = target.cpu();
        let cpu = Cpu { service: (service - before.service) / events, redis: (redis - before.redis) / events };
        Self { rate: f64::from(events) / took.as_secs_f64(), cpu, longest_call: target.redis.longest_call() }
    }

    pub fn enter(&self, table: &mut Table, row: &str) {
        table.set(row, "Events a second", report::number((self.rate / 100.0).round() * 100.0));
        table.set(row, "Service's CPU for each", report::time(self.cpu.service));
        table.set(row, "Redis's", report::time(self.cpu.redis));
        table.note_call(row, self.longest_call);
    }
}

impl Setup {
    pub async fn start(self) -> (Contender, Traffic) {
        let (contender, route, twist) = match self {
            Self::Recipe(front, workers) => {
                let route = if front == Front::Nginx { Route::Beacon } else { Route::Webdis };
                (Contender::Recipe(Recipe::start(front, workers)), route, Twist::None)
            }
            Self::Uvcount(route, twist) => {
                let rig = Rig::start(Storage::Disk).await;
                rig.instance.configure(json!({"keep_ids": twist == Twist::KeepIds})).await;
                for number in (0..SITES).filter(|_| twist == Twist::ManySites) {
                    rig.send("POST", "/v1/sites", json!({"id": traffic::site(number)}).to_string()).await;
                }
                (Contender::Uvcount(rig), route, twist)
            }
            Self::Private(appendfsync) => {
                let rig = Rig::private().await;
                rig.redis.run::<()>(&format!("CONFIG SET appendfsync {appendfsync}"));
                (Contender::Uvcount(rig), Route::Beacon, Twist::None)
            }
        };
        contender.target().redis.settle().await;
        (contender, Traffic::new(route, twist, 0))
    }
}

impl Contender {
    pub fn target(&self) -> Target<'_> {
        match self {
            Self::Recipe(Recipe { address, process, redis, .. }) => Target { address, pid: process.id(), redis },
            Self::Uvcount(rig) => Target::of(rig),
        }
    }

    /// Asserts that this traffic, and nothing else, is stored.
    pub async fn audit(self, traffic: &Traffic) {
        let mut rig = match self {
            Self::Recipe(recipe) => return assert_eq!(recipe::visitors(&recipe.redis), traffic.visitors),
            Self::Uvcount(rig) => rig,
        };
        let is_drained = async || rig.instance.metric("uvcount_queue_events").await == Some(0.0);
        eventually("held beacons are stored", is_drained).await;
        let mut stored = [0, 0];
        for site in rig.get("/v1/sites").await.json()["sites"].as_array().unwrap() {
            let figures = rig.get(&format!("/v1/sites/{}/uv?period=31d", site["id"].as_str().unwrap())).await.json();
            stored[0] += figures["visitors"].as_u64().unwrap();
            stored[1] += figures["views"].as_u64().unwrap();
        }
        assert_eq!(stored, [traffic.visitors, traffic.events].map(u64::from), "visitors and views");
        // The private Redis must be gone before its folder is.
        rig.instance.stop().await;
    }
}
