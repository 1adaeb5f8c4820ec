//! Goes through a shard's history.

use redis::Value;

use super::keys::{Key, Shard, Table};
use super::table::{Cursor, Layout};
use super::{Result, Store};

const BUCKETS_PER_CALL: usize = 64;

impl Store {
    /// Passes each visitor's record to `take` once, even while the table splits.
    pub async fn each_record(&self, shard: &Shard, mut take: impl FnMut(&[u8])) -> Result<()> {
        let (home, field) = Table::History.home();
        let (home, mut layout, mut cursor) = (shard.name(home), Layout::default(), Some(Cursor::default()));
        while let Some(at) = cursor {
            let ((buckets, after), mut commands) = (layout.buckets_from(at, BUCKETS_PER_CALL), redis::pipe());
            for bucket in &buckets {
                commands.hvals(shard.name(Key::Bucket(Table::History, *bucket)));
            }
            // Read last, to learn whether any of these buckets had split by then.
            let mut replies: Vec<Value> = self.connections.query(&home, commands.hget(&home, field)).await?;
            layout.next = super::link::parse::<Option<u64>>(replies.pop().unwrap_or_default())?.unwrap_or(1);
            if buckets.iter().all(|bucket| layout.buckets().contains(bucket)) {
                for record in replies.iter().filter_map(Value::as_sequence).flatten() {
                    if let Value::BulkString(record) = record {
                        take(record);
                    }
                }
                cursor = after;
            }
        }
        Ok(())
    }
}
