//! What the Redis servers say of themselves. Nothing here needs `CONFIG`, which managed services block.

use redis::InfoDict;
use serde::Deserialize;
use serde_json::json;

use super::keys::RegistryKey;
use super::replication::online_replicas;
use super::script::{Call, scripts};
use super::{Result, Store, StoreError};

scripts!(PROBE = "probe", RIGHTS = "rights");

#[derive(Debug)]
pub struct Server {
    /// Its address on a cluster, and `main` elsewhere.
    pub name: String,
    /// The version of Redis that it is, or that it is compatible with.
    pub version: String,
    pub valkey_version: Option<String>,
    /// It is reading its data from disk, and answers little else.
    pub is_loading: bool,
    /// `maxmemory-policy`, if it lets the server drop keys.
    pub evicts_by: Option<String>,
    pub evicted_keys: u64,
    /// A node of a cluster that is reached as if it stood alone.
    pub is_stray_cluster_node: bool,
    pub memory: u64,
    pub max_memory: Option<u64>,
    pub keys: u64,
    pub has_append_only_file: bool,
    pub failed_to_save: bool,
    pub replicas: u32,
}

#[derive(Deserialize)]
struct Rights {
    denied: Option<String>,
}

impl Store {
    pub async fn primaries(&self) -> Result<Vec<Server>> {
        let describe = |(name, info): (String, InfoDict)| Server {
            name,
            version: info.get("redis_version").unwrap_or_default(),
            valkey_version: info.get("valkey_version"),
            is_loading: info.get("loading") == Some(1),
            // Whatever `maxmemory` says: some managed services enforce a limit that they do not report.
            evicts_by: info.get::<String>("maxmemory_policy").filter(|policy| policy != "noeviction"),
            evicted_keys: info.get("evicted_keys").unwrap_or(0),
            is_stray_cluster_node: info.get("cluster_enabled") == Some(1) && !self.connections.resends(),
            memory: info.get("used_memory").unwrap_or(0),
            max_memory: info.get("maxmemory").filter(|limit| *limit > 0),
            keys: info
                .keys()
                .filter(|name| name.starts_with("db"))
                .filter_map(|name| keys_in(&info.get::<String>(name)?))
                .sum(),
            has_append_only_file: info.get("aof_enabled") == Some(1),
            failed_to_save: ["rdb_last_bgsave_status", "aof_last_write_status"]
                .iter()
                .any(|status| info.get::<String>(status).is_some_and(|status| status != "ok")),
            replicas: online_replicas(&info),
        };
        let mut servers: Vec<Server> =
            self.connections.on_primaries(&redis::cmd("INFO")).await?.into_iter().map(describe).collect();
        servers.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(servers)
    }

    /// Fails unless a write to any primary would be acknowledged. `PING` succeeds on one that is full or read-only.
    pub async fn probe_writes(&self) -> Result<()> {
        self.connections.on_primaries::<i64>(redis::cmd("EVAL").arg(&PROBE.text).arg(0)).await?;
        let Some(wanted @ 1..) = self.connections.replicas else { return Ok(()) };
        match self.primaries().await?.iter().map(|server| server.replicas).min() {
            Some(reached) if reached < wanted => Err(StoreError::Unreplicated { reached, wanted }),
            _ => Ok(()),
        }
    }

    /// A command that the scripts need and this user may not run.
    pub async fn denied_command(&self) -> Result<Option<String>> {
        let mut call = Call::default();
        let plan = json!({ "meta": call.key(self.prefix.registry(RegistryKey::Meta)) });
        Ok(self.connections.invoke::<Rights>(&call.finish(&RIGHTS, &plan)).await?.denied)
    }
}

/// From a line such as `keys=12,expires=7`.
fn keys_in(database: &str) -> Option<u64> {
    database.strip_prefix("keys=")?.split(',').next()?.parse().ok()
}
