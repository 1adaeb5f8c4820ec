//! What the Redis servers say of themselves. `CONFIG` is never used, since managed services block it.

use redis::InfoDict;

use super::script::PROBE;
use super::{Result, Store};

#[derive(Debug)]
pub struct Server {
    pub version: String,
    /// It is reading its data from disk, and answers little else.
    pub is_loading: bool,
    /// `maxmemory-policy`, if it lets the server drop keys.
    pub evicts_by: Option<String>,
    /// A node of a cluster that is reached as if it stood alone.
    pub is_stray_cluster_node: bool,
}

impl Store {
    pub async fn primaries(&self) -> Result<Vec<Server>> {
        let describe = |info: InfoDict| Server {
            version: info.get("redis_version").unwrap_or_default(),
            is_loading: info.get("loading") == Some(1),
            // Whatever `maxmemory` says: some managed services enforce a limit that they do not report.
            evicts_by: info.get::<String>("maxmemory_policy").filter(|policy| policy != "noeviction"),
            is_stray_cluster_node: info.get("cluster_enabled") == Some(1) && !self.connections.resends(),
        };
        Ok(self.connections.on_primaries(&redis::cmd("INFO")).await?.into_iter().map(describe).collect())
    }

    /// Fails unless every primary takes writes. `PING` would succeed on one that is full or read-only.
    pub async fn probe_writes(&self) -> Result<()> {
        self.connections.on_primaries::<i64>(redis::cmd("EVAL").arg(&PROBE.text).arg(0)).await.map(drop)
    }
}
