//! A period's figures, step by step.

use std::collections::HashMap;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::breakdown::{Breakdowns, Detail};
use super::ledger::{Ledger, ShardLedger};
use super::selection::Selection;
use super::{Result, Subject, Unanswerable};
use crate::domain::breakdown::Breakdown;
use crate::domain::calendar::{Day, Days};
use crate::domain::clock::HOUR;
use crate::domain::period::{Period, Step};
use crate::store::keys::{Key, Retention};
use crate::store::summaries::StoredDay;

const MAX_POINTS: usize = 10_000;

#[derive(Debug, Serialize)]
pub struct Answer {
    pub points: Vec<Point>,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub from: String,
    pub to: String,
    /// `None` for an hour that has no sketch.
    pub visitors: Option<u64>,
    pub exact: bool,
    pub new: Option<u64>,
    pub views: u64,
    pub partial: bool,
    /// With a filter.
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

pub async fn answer(subject: Subject<'_>, period: Period, step: Step, filter: Option<Selection>) -> Result<Answer> {
    let ledger = Ledger::read(subject, period).await?;
    let most_steps = if step == Step::Hour { MAX_POINTS / 24 } else { MAX_POINTS };
    if step.cut(ledger.days).nth(most_steps).is_some() {
        let detail =
            format!("this period has more than {MAX_POINTS} such steps; ask for a shorter period or a longer step");
        return Err(Unanswerable("too_many_points", detail).into());
    }
    let Some(filter) = filter else {
        return Ok(Answer {
            points: if step == Step::Hour { hours(&ledger).await? } else { steps(&ledger, step, None).await? },
        });
    };
    let journals = Breakdowns::journals(&ledger).await?;
    let breakdowns = Breakdowns::new(&ledger, &filter, &journals)?;
    let points = match step {
        Step::Hour if filter.breakdown == Breakdown::PAGES => page_hours(&ledger, &breakdowns).await?,
        Step::Hour => {
            return Err(
                Unanswerable("unsupported_filter", "by hour, only page= can filter; use step=day".to_owned()).into()
            );
        }
        _ => steps(&ledger, step, Some(&breakdowns)).await?,
    };
    Ok(Answer { points })
}

async fn steps(ledger: &Ledger<'_>, step: Step, filtered: Option<&Breakdowns<'_>>) -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for days in step.cut(ledger.days) {
        let (count, visitors) = (ledger.count(days), ledger.visitors(days).await?);
        let mut point = Point {
            from: days.from.to_string(),
            to: days.to.to_string(),
            visitors: Some(visitors),
            exact: count.exact.is_some(),
            new: count.new,
            views: count.views,
            partial: count.is_partial,
            detail: None,
        };
        if let Some(breakdowns) = filtered {
            let total = breakdowns.total(days, visitors).await?;
            (point.visitors, point.exact, point.new) = (Some(total.visitors), false, None);
            (point.views, point.partial, point.detail) = (total.views, total.is_partial, Some(total.detail));
        }
        points.push(point);
    }
    Ok(points)
}

/// A day's hours, with no figures yet.
fn blank_hours(ledger: &Ledger<'_>, day: Day) -> impl Iterator<Item = (u8, Point)> {
    let zone = ledger.subject.site.zone();
    let span = zone.span(day);
    (0..span.hours()).map(move |hour| {
        let starts = span.starts + i64::from(hour) * HOUR;
        let (from, to) = (zone.format(starts), zone.format(span.ends.min(starts + HOUR)));
        (hour, Point { from, to, visitors: None, exact: false, new: None, views: 0, partial: false, detail: None })
    })
}

async fn page_hours(ledger: &Ledger<'_>, breakdowns: &Breakdowns<'_>) -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for day in ledger.days.each() {
        let total = breakdowns.hourly_total(day).await?;
        points.extend(blank_hours(ledger, day).map(|(hour, point)| Point {
            views: total.views_by_hour.get(&hour).copied().unwrap_or(0),
            partial: total.is_partial,
            detail: Some(total.detail.clone()),
            ..point
        }));
    }
    Ok(points)
}

async fn hours(ledger: &Ledger<'_>) -> Result<Vec<Point>> {
    let mut estimates: HashMap<(Day, u8), Option<u64>> = HashMap::new();
    for shard in try_join_all(ledger.shards.iter().map(|shard| hour_estimates(ledger.subject, shard))).await? {
        for (hour, estimate) in shard {
            let total = estimates.entry(hour).or_insert(Some(0));
            *total = total.zip(estimate).map(|(total, estimate)| total + estimate);
        }
    }
    let mut points = Vec::new();
    for day in ledger.days.each() {
        let count = ledger.count(Days::single(day));
        let summary = ledger.entries(Days::single(day)).first().map(|entry| &entry.summary);
        points.extend(blank_hours(ledger, day).map(|(hour, point)| {
            let estimate = if count.is_partial { Some(&None) } else { estimates.get(&(day, hour)) };
            Point {
                visitors: estimate
                    .map_or(Some(0), |estimate| estimate.map(|visitors| visitors.min(count.hold(u64::MAX)))),
                exact: estimate.is_none(),
                views: summary.map_or(0, |summary| summary.views_by_hour[usize::from(hour)]),
                partial: estimate == Some(&None),
                ..point
            }
        }));
    }
    Ok(points)
}

/// For each hour that had an event in this shard, its estimate unless it has expired.
async fn hour_estimates(subject: Subject<'_>, ledger: &ShardLedger) -> Result<Vec<((Day, u8), Option<u64>)>> {
    let (mut kept, mut expired) = (Vec::new(), Vec::new());
    for (day, stored) in &ledger.days {
        let Some(StoredDay { base, summary, .. }) = stored else { continue };
        let is_kept = base + Retention::of(&subject.site.settings).hour > subject.now;
        (if is_kept { &mut kept } else { &mut expired }).extend(summary.hours().map(|hour| (*day, hour)));
    }
    let keys: Vec<Key> = kept.iter().map(|(day, hour)| Key::HourSketch(*day, *hour)).collect();
    let estimates = subject.store.estimates(&ledger.shard, &keys).await?;
    Ok(kept.into_iter().zip(estimates).chain(expired.into_iter().map(|hour| (hour, None))).collect())
}
