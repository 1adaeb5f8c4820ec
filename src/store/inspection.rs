//! The closer looks that `doctor` takes. A managed service or an ACL may block any of them, and then they find `None`.

use std::collections::{BTreeMap, HashMap};

use redis::{Cmd, FromRedisValue, Value};

use super::keys::{Key, Table};
use super::{Destination, Result, Store, StoreError};

#[derive(Debug, Default)]
pub struct Census {
    /// By kind: how many keys, and their bytes.
    pub kinds: BTreeMap<&'static str, (u64, Option<u64>)>,
    /// Dated keys that will never expire.
    pub undying: Vec<String>,
    /// Buckets of day tables and history that are not in Redis's compact encoding.
    pub bloated_buckets: u64,
}

pub struct SlowCall {
    pub at: i64,
    pub microseconds: u64,
    pub is_ours: bool,
}

fn unless_blocked<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Err(StoreError::Refused { .. }) => Ok(None),
        reply => reply.map(Some),
    }
}

impl Store {
    /// Adds a shard's keys to a census.
    pub async fn take_census(&self, to: &Destination<'_>, census: &mut Census) -> Result<()> {
        // A regular visitor's record outgrows a listpack's 64 bytes only after a year.
        let should_be_compact = |key: &Key| match key {
            Key::Bucket(Table::History, _) => to.site.settings.history_days <= 350,
            _ => matches!(key, Key::Bucket(Table::Day(_), _)),
        };
        let mut inventory = self.inventory(to).await?;
        while let Some(keys) = inventory.next_keys() {
            let deadlines: Vec<i64> = self.on_each(to.shard, &keys, &["EXPIRETIME"]).await?;
            let sizes = unless_blocked(self.on_each::<Option<u64>>(to.shard, &keys, &["MEMORY", "USAGE"]).await)?;
            let encodings =
                unless_blocked(self.on_each::<Option<String>>(to.shard, &keys, &["OBJECT", "ENCODING"]).await)?;
            for (index, key) in keys.iter().enumerate().filter(|(index, _)| deadlines[*index] != -2) {
                let (count, bytes) = census.kinds.entry(key.kind()).or_insert((0, Some(0)));
                *count += 1;
                *bytes = bytes.zip(sizes.as_ref()).map(|(bytes, sizes)| bytes + sizes[index].unwrap_or(0));
                if key.has_deadline() && deadlines[index] == -1 {
                    census.undying.push(to.shard.name(*key));
                }
                let is_bloated = encodings.as_ref().is_some_and(|all| all[index].as_deref() == Some("hashtable"));
                census.bloated_buckets += u64::from(is_bloated && should_be_compact(key));
            }
        }
        Ok(())
    }

    /// Each primary's value of a setting.
    pub async fn setting(&self, name: &str) -> Result<Option<Vec<String>>> {
        let replies = self.ask_primaries::<HashMap<String, String>>(redis::cmd("CONFIG").arg("GET").arg(name)).await?;
        Ok(replies.map(|replies| replies.into_iter().flat_map(HashMap::into_values).collect()))
    }

    /// Each primary's time, in Unix seconds.
    pub async fn clocks(&self) -> Result<Option<Vec<i64>>> {
        let replies = self.ask_primaries::<(i64, i64)>(&redis::cmd("TIME")).await?;
        Ok(replies.map(|replies| replies.into_iter().map(|(seconds, _)| seconds).collect()))
    }

    pub async fn slow_calls(&self) -> Result<Option<Vec<SlowCall>>> {
        let logs = self.ask_primaries::<Vec<Value>>(redis::cmd("SLOWLOG").arg("GET").arg(128)).await?;
        let describe = |entry: Value| {
            let [_, Value::Int(at), Value::Int(microseconds), Value::Array(words), ..] = entry.as_sequence()? else {
                return None;
            };
            let is_ours = words.iter().any(|word| matches!(word, Value::BulkString(word) if self.prefix.starts(word)));
            Some(SlowCall { at: *at, microseconds: *microseconds as u64, is_ours })
        };
        Ok(logs.map(|logs| logs.into_iter().flatten().filter_map(describe).collect()))
    }

    async fn ask_primaries<T: FromRedisValue>(&self, command: &Cmd) -> Result<Option<Vec<T>>> {
        let replies = unless_blocked(self.connections.on_primaries(command).await)?;
        Ok(replies.map(|replies| replies.into_iter().map(|(_, reply)| reply).collect()))
    }
}
