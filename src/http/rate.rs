//! Limits the beacons that one public address may send in a minute, in a fixed amount of memory.
//!
//! An address that lands on another's counter takes it over and starts from zero. So a flood of addresses can only
//! loosen the limit, and never makes one sender pay for another.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::domain::clock::MINUTE;
use crate::domain::network::{is_public, subscriber};

const COUNTERS: usize = 1 << 16;

pub struct RateLimit {
    /// 0 is no limit.
    pub per_minute: u32,
    hasher: foldhash::quality::RandomState,
    /// The upper half says whose it is, and for which minute; the lower half counts.
    counters: Box<[AtomicU64]>,
}

impl RateLimit {
    pub fn new(per_minute: u32) -> Self {
        Self { per_minute, hasher: Default::default(), counters: (0..COUNTERS).map(|_| AtomicU64::new(0)).collect() }
    }

    /// Counts a beacon. Over the limit, gives the seconds until the next minute.
    pub fn admit(&self, address: IpAddr, now: i64) -> Result<(), u32> {
        if self.per_minute == 0 || !is_public(address) {
            return Ok(());
        }
        let hash = self.hasher.hash_one((subscriber(address), now / MINUTE));
        let owner = hash >> 32 << 32;
        let count = |counter: u64| match counter ^ owner {
            sent if sent >> 32 != 0 => Some(owner + 1),
            sent => (sent < u64::from(self.per_minute)).then_some(counter + 1),
        };
        let counted = self.counters[hash as usize % COUNTERS].fetch_update(Ordering::Relaxed, Ordering::Relaxed, count);
        counted.map(drop).map_err(|_| (MINUTE - now % MINUTE) as u32)
    }
}
