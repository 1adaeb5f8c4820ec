//! How many visitors came in the last few minutes.

use futures_util::future::try_join_all;
use serde::Serialize;

use super::ledger::Ledger;
use super::{Result, Subject};
use crate::domain::calendar::Days;
use crate::domain::clock::MINUTE;
use crate::domain::period::Period;
use crate::domain::sketch::Sketch;
use crate::store::keys::{Key, Shard};

#[derive(Debug, Serialize)]
pub struct Answer {
    pub visitors: u64,
    pub exact: bool,
}

/// Counts the whole of each minute that the window touches, so it misses nobody.
pub async fn answer(subject: Subject<'_>, minutes: u32) -> Result<Answer> {
    let last = subject.now.div_euclid(MINUTE);
    let first = last - i64::from(minutes);
    let zone = subject.site.zone();
    let days = Days { from: zone.day_of(first * MINUTE), to: zone.day_of(subject.now) };
    let ledger = Ledger::read(subject, Period::Days(days)).await?;

    let keys: Vec<Key> = (first..=last).map(Key::MinuteSketch).collect();
    let estimates = ledger.shards.iter().map(|ledger| estimate(subject, &ledger.shard, &keys));
    let estimate: u64 = try_join_all(estimates).await?.into_iter().sum();
    let count = ledger.count(days);
    Ok(Answer { visitors: estimate.min(count.exact.unwrap_or(count.hold(u64::MAX))), exact: false })
}

async fn estimate(subject: Subject<'_>, shard: &Shard, keys: &[Key]) -> Result<u64> {
    let mut union = Sketch::default();
    subject.store.merge_sketches(shard, keys, &mut union).await?;
    Ok(union.estimate())
}
