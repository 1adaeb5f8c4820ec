//! Reads tables without a script, which would cost Redis several times as much: whole, or at given fields.
//!
//! Each pipeline ends by asking how far the table has split, and is sent again if any of its buckets had by then.

use redis::{Pipeline, Value};

use super::keys::{Key, Shard, Table};
use super::link::parse;
use super::table::{Cursor, Layout};
use super::{Result, Store};
use crate::domain::visit::Fingerprint;

const BUCKETS_PER_CALL: usize = 64;

/// A reader of one table. Its pages pass each entry once, in order of fingerprint, even while the table splits.
pub struct Scan<'a> {
    store: &'a Store,
    shard: &'a Shard,
    table: Table,
    layout: Layout,
    /// Until the first reply, the layout is only a guess.
    is_guess: bool,
    cursor: Option<Cursor>,
}

impl Store {
    pub fn scan<'a>(&'a self, shard: &'a Shard, table: Table) -> Scan<'a> {
        Scan { store: self, shard, table, layout: Layout::default(), is_guess: true, cursor: Some(Cursor::default()) }
    }
}

impl Scan<'_> {
    /// The fingerprint that the next page begins at, unless the last has been read.
    pub fn position(&self) -> Option<Fingerprint> {
        self.cursor.map(|cursor| Fingerprint(u64::from(cursor.0) << 32))
    }

    /// Passes the next page's visitors to `take`. Returns false once there is no page.
    pub async fn entries(&mut self, mut take: impl FnMut(Fingerprint, &[u8])) -> Result<bool> {
        let Some(buckets) = self.page("HGETALL").await? else { return Ok(false) };
        for entry in buckets.into_iter().filter_map(|bucket| bucket.into_map_iter().ok()).flatten() {
            // Any other length marks a bucket as existing, or is an erased visitor's.
            if let (Value::BulkString(field), Value::BulkString(value)) = entry
                && let Ok(field) = field[..].try_into()
            {
                take(Fingerprint(u64::from_be_bytes(field)), &value);
            }
        }
        Ok(true)
    }

    /// Passes every value to `take`, also those that are no longer anybody's.
    pub async fn values(mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        while let Some(buckets) = self.page("HVALS").await? {
            for value in buckets.iter().filter_map(Value::as_sequence).flatten() {
                if let Value::BulkString(value) = value {
                    take(value);
                }
            }
        }
        Ok(())
    }

    /// The value of each of these visitors. It does not move the pages' position.
    pub async fn find(&mut self, visitors: &[Fingerprint]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut values = Vec::with_capacity(visitors.len());
        while values.len() < visitors.len() {
            let most = if self.is_guess { 16 } else { 4096 };
            let (mut commands, mut buckets) = (redis::pipe(), Vec::new());
            for visitor in visitors[values.len()..].iter().take(most) {
                buckets.push(self.layout.bucket_of((visitor.0 >> 32) as u32));
                commands.hget(self.name(buckets[buckets.len() - 1]), &visitor.0.to_be_bytes());
            }
            for reply in self.send(commands, &buckets).await?.unwrap_or_default() {
                values.push(parse(reply)?);
            }
        }
        Ok(values)
    }

    async fn page(&mut self, command: &str) -> Result<Option<Vec<Value>>> {
        while let Some(at) = self.cursor {
            let ((buckets, after), mut commands) = (self.layout.buckets_from(at, BUCKETS_PER_CALL), redis::pipe());
            for bucket in &buckets {
                commands.cmd(command).arg(self.name(*bucket));
            }
            if let Some(replies) = self.send(commands, &buckets).await? {
                self.cursor = after;
                return Ok(Some(replies));
            }
        }
        Ok(None)
    }

    async fn send(&mut self, mut commands: Pipeline, buckets: &[u64]) -> Result<Option<Vec<Value>>> {
        let (home, field) = self.table.home();
        let home = self.shard.name(home);
        let mut replies: Vec<Value> = self.store.connections.query(&home, commands.hget(&home, field)).await?;
        self.layout.next = parse::<Option<u64>>(replies.pop().unwrap_or_default())?.unwrap_or(1);
        self.is_guess = false;
        Ok(buckets.iter().all(|bucket| self.layout.buckets().contains(bucket)).then_some(replies))
    }

    fn name(&self, bucket: u64) -> String {
        self.shard.name(Key::Bucket(self.table, bucket))
    }
}
