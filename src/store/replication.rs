//! Holds a write's acknowledgement back until the replicas have it.
//!
//! When Sentinel replaces a primary that still runs, the old one takes writes for some seconds, and all of them are
//! lost. Its only sign is the promoted replica going missing. So behind Sentinel a write waits for every replica that
//! is known, and fewer will do only once the Sentinels confirm that the primary is staying.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use redis::cluster_routing::Route;
use redis::{InfoDict, Value};

use super::link::{Link, parse};
use super::script::Invocation;
use super::sentinel::Sentinels;
use super::{Result, StoreError};

/// How long a count of replicas is believed.
const COUNT_LIFE: Duration = Duration::from_secs(1);
/// How long a replica that lags is not waited for, where the others are enough.
const LAGGARD_REST: Duration = Duration::from_secs(10);

/// The connection that writers share, and what is known of the replicas behind it.
pub(super) struct Replication {
    link: Link,
    /// `None` is those connected.
    required: Option<u32>,
    /// For each primary, how many replicas to wait for, and until when that holds.
    counts: Mutex<HashMap<Option<Route>, (u32, Instant)>>,
}

impl Replication {
    pub fn new(link: Link, required: Option<u32>) -> Self {
        Self { link, required, counts: Mutex::default() }
    }

    pub async fn write(&self, script: &Invocation, sentinels: Option<&Sentinels>) -> Result<Value> {
        let key = script.key();
        let known = match (self.required, sentinels) {
            (Some(required), None) => required,
            _ => self.count(key, sentinels).await?,
        };
        let wanted = self.required.unwrap_or(known);
        let (reply, reached) = self.link.clone().script(script, known.max(wanted)).await?;
        if reached < wanted {
            return Err(StoreError::Unreplicated { reached, wanted });
        }
        if reached < known {
            confirm(&self.info(key).await?, sentinels).await?;
            self.counts().insert(self.link.route(key), (reached, Instant::now() + LAGGARD_REST));
        }
        Ok(reply)
    }

    async fn count(&self, key: &str, sentinels: Option<&Sentinels>) -> Result<u32> {
        let route = self.link.route(key);
        let before = self.counts().get(&route).copied();
        if let Some((count, _)) = before.filter(|(_, until)| Instant::now() < *until) {
            return Ok(count);
        }
        let info = self.info(key).await?;
        let count = online_replicas(&info);
        if before.is_none_or(|(before, _)| count < before) {
            confirm(&info, sentinels).await?;
        }
        self.counts().insert(route, (count, Instant::now() + COUNT_LIFE));
        Ok(count)
    }

    async fn info(&self, key: &str) -> Result<InfoDict> {
        let replies = self.link.clone().run(key, redis::pipe().cmd("INFO").arg("server").arg("replication")).await?;
        parse(replies.into_iter().next().unwrap_or_default())
    }

    fn counts(&self) -> std::sync::MutexGuard<'_, HashMap<Option<Route>, (u32, Instant)>> {
        self.counts.lock().expect("no holder panics")
    }
}

async fn confirm(info: &InfoDict, sentinels: Option<&Sentinels>) -> Result<()> {
    match sentinels {
        Some(sentinels) if !Box::pin(sentinels.confirm(&info.get::<String>("run_id").unwrap_or_default())).await => {
            Err(StoreError::NoAnswer("the Sentinels do not confirm the primary".to_owned()))
        }
        _ => Ok(()),
    }
}

/// One that is still copying the data cannot confirm anything.
pub(super) fn online_replicas(info: &InfoDict) -> u32 {
    let replicas = (0..).map_while(|number| info.get::<String>(&format!("slave{number}")));
    replicas.filter(|replica| replica.contains("state=online")).count() as u32
}
