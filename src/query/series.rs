//! A period's figures, step by step.

use std::collections::HashMap;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::Subject;
use super::ledger::{Ledger, ShardLedger};
use crate::domain::calendar::{Day, Days};
use crate::domain::clock::HOUR;
use crate::domain::period::{Period, Step};
use crate::store::Result;
use crate::store::keys::{Key, Retention};

const MAX_POINTS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
#[error("this period has more than {MAX_POINTS} such steps; ask for a shorter period or a longer step")]
pub struct TooManyPoints;

#[derive(Debug, Serialize)]
pub struct Answer {
    pub points: Vec<Point>,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub from: String,
    pub to: String,
    /// `None` for an hour whose sketch has expired.
    pub visitors: Option<u64>,
    pub exact: bool,
    pub new: Option<u64>,
    pub views: u64,
    pub partial: bool,
}

pub async fn answer(
    subject: Subject<'_>,
    period: Period,
    step: Step,
) -> Result<std::result::Result<Answer, TooManyPoints>> {
    let ledger = Ledger::read(subject, period).await?;
    let most_steps = if step == Step::Hour { MAX_POINTS / 24 } else { MAX_POINTS };
    if step.cut(ledger.days).nth(most_steps).is_some() {
        return Ok(Err(TooManyPoints));
    }
    let points = if step == Step::Hour { hours(subject, &ledger).await? } else { steps(&ledger, step).await? };
    Ok(Ok(Answer { points }))
}

async fn steps(ledger: &Ledger<'_>, step: Step) -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for days in step.cut(ledger.days) {
        let count = ledger.count(days);
        let visitors = match count.exact {
            Some(visitors) => visitors,
            None => count.hold(ledger.estimate(days).await?),
        };
        points.push(Point {
            from: days.from.to_string(),
            to: days.to.to_string(),
            visitors: Some(visitors),
            exact: count.exact.is_some(),
            new: count.new,
            views: count.views,
            partial: count.is_partial,
        });
    }
    Ok(points)
}

async fn hours(subject: Subject<'_>, ledger: &Ledger<'_>) -> Result<Vec<Point>> {
    let mut estimates: HashMap<(Day, u8), Option<u64>> = HashMap::new();
    for shard in try_join_all(ledger.shards.iter().map(|shard| hour_estimates(subject, shard))).await? {
        for (hour, estimate) in shard {
            let total = estimates.entry(hour).or_insert(Some(0));
            *total = total.zip(estimate).map(|(total, estimate)| total + estimate);
        }
    }
    let (zone, mut points) = (subject.site.zone(), Vec::new());
    for day in ledger.days.each() {
        let (span, count) = (zone.span(day), ledger.count(Days::single(day)));
        let summary = ledger.entries(Days::single(day)).first().map(|entry| &entry.summary);
        for hour in 0..span.hours() {
            let starts = span.starts + i64::from(hour) * HOUR;
            let estimate = if count.is_partial { Some(&None) } else { estimates.get(&(day, hour)) };
            points.push(Point {
                from: zone.format(starts),
                to: zone.format(span.ends.min(starts + HOUR)),
                visitors: estimate
                    .map_or(Some(0), |estimate| estimate.map(|visitors| visitors.min(count.hold(u64::MAX)))),
                exact: estimate.is_none(),
                new: None,
                views: summary.map_or(0, |summary| summary.views_by_hour[usize::from(hour)]),
                partial: estimate == Some(&None),
            });
        }
    }
    Ok(points)
}

/// For each hour that had an event in this shard, its estimate unless it has expired.
async fn hour_estimates(subject: Subject<'_>, ledger: &ShardLedger) -> Result<Vec<((Day, u8), Option<u64>)>> {
    let (mut kept, mut expired) = (Vec::new(), Vec::new());
    for (day, stored) in &ledger.days {
        let Some((base, summary)) = stored else { continue };
        let is_kept = base + Retention::of(&subject.site.settings).hour > subject.now;
        (if is_kept { &mut kept } else { &mut expired }).extend(summary.hours().map(|hour| (*day, hour)));
    }
    let keys: Vec<Key> = kept.iter().map(|(day, hour)| Key::HourSketch(*day, *hour)).collect();
    let estimates = subject.store.estimates(&ledger.shard, &keys).await?;
    Ok(kept.into_iter().zip(estimates).chain(expired.into_iter().map(|hour| (hour, None))).collect())
}
