//! The baseline: one script for each event, behind nginx or webdis.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

use crate::probe::{Probe, Storage};
use crate::support::redis::{free_port, wait_until};
use crate::{inputs, rig};

const SCRIPT: &str = include_str!("count.lua");
const HASHES: u32 = 1024;
const SKETCHES: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Front {
    Nginx,
    Webdis,
}

/// Picks the keys, where `handler.lua` is not there to.
pub struct Caller {
    digest: String,
    day: String,
}

impl Caller {
    pub fn new() -> Self {
        Self { digest: redis::Script::new(SCRIPT).get_hash().to_owned(), day: inputs::format_time(inputs::now(), "%F") }
    }

    /// Of `EVALSHA`.
    pub fn arguments(&self, visitor: &str) -> [String; 5] {
        let (Self { digest, day }, hash) = (self, crc32fast::hash(visitor.as_bytes()) % HASHES);
        [
            digest.clone(),
            "2".into(),
            format!("ids:{day}:{hash}"),
            format!("hll:{day}:{}", hash % SKETCHES),
            visitor.into(),
        ]
    }
}

pub struct Recipe {
    pub address: String,
    pub process: Child,
    pub redis: Probe,
    _folder: TempDir,
}

impl Recipe {
    pub fn start(front: Front, workers: u32) -> Self {
        let (redis, folder, port) = (redis_with_script(Storage::Disk), rig::folder(), free_port());
        let redis_port = redis.server.as_ref().unwrap().nodes[0].port;
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let mut command = Command::new(if front == Front::Nginx { "nginx" } else { "webdis" });
        if front == Front::Nginx {
            let settings = include_str!("nginx.conf")
                .replace("WORKERS", &workers.to_string())
                .replace("HTTP_PORT", &port.to_string())
                .replace("REDIS_PORT", &redis_port.to_string())
                .replace("DIGEST", &Caller::new().digest);
            write("settings", &settings);
            write("handler.lua", include_str!("handler.lua"));
            command.arg("-p").arg(folder.path()).args(["-e", "stderr", "-c"]);
        } else {
            let settings = json!({
                "redis_host": "127.0.0.1", "redis_port": redis_port, "http_host": "127.0.0.1", "http_port": port,
                "threads": workers, "daemonize": false, "verbosity": 0, "logfile": "log",
            });
            write("settings", &settings.to_string());
        }
        let process = command.arg("settings").current_dir(&folder).stdout(Stdio::null()).spawn().unwrap();
        let recipe = Self { address: format!("127.0.0.1:{port}"), process, redis, _folder: folder };
        wait_until("the recipe listens", || TcpStream::connect(&recipe.address).is_ok());
        recipe
    }
}

impl Drop for Recipe {
    fn drop(&mut self) {
        // A kill would leave nginx's workers running.
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        self.process.wait().unwrap();
    }
}

fn redis_with_script(storage: Storage) -> Probe {
    let redis = Probe::start(storage);
    redis::Script::new(SCRIPT).load(&mut redis.connect()).unwrap();
    redis
}

pub fn visitors(redis: &Probe) -> u32 {
    let mut lengths = redis::pipe();
    for hash in redis.run::<Vec<String>>("KEYS ids:*") {
        lengths.hlen(hash);
    }
    lengths.query::<Vec<u32>>(&mut redis.connect()).unwrap().into_iter().sum()
}

/// The bytes that one day takes, with IDs of 20 bytes.
pub async fn memory_of_day(daily: u32) -> f64 {
    let (redis, caller) = (redis_with_script(Storage::Memory), Caller::new());
    let (before, mut connection) = (redis.memory().await, redis.connect());
    for visitors in Vec::from_iter(0..daily).chunks(1000) {
        let mut calls = redis::pipe();
        for visitor in visitors {
            calls.cmd("EVALSHA").arg(&caller.arguments(&inputs::uuid(*visitor)[16..]));
        }
        calls.exec(&mut connection).unwrap();
    }
    drop(connection);
    assert_eq!(visitors(&redis), daily);
    redis.memory().await - before
}
