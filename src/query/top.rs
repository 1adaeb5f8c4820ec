//! A dimension's values, ranked.

use std::cmp::Reverse;

use serde::Serialize;

use super::breakdown::{Breakdowns, EventFigures, Group, Grouping};
use super::ledger::Ledger;
use super::selection::Selection;
use super::{Result, Subject};
use crate::domain::amount::Amount;
use crate::domain::period::Period;

/// The fewest rows whose visitors are estimated together.
const ROUND: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sort {
    Visitors,
    Views,
    Count,
    Amount,
}

#[derive(Debug, Clone)]
pub struct Question {
    pub period: Period,
    pub selection: Selection,
    /// The rows are events, and not the other dimension's values.
    pub lists_events: bool,
    pub sort: Sort,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Debug, Serialize)]
pub struct Answer {
    pub rows: Vec<Row>,
    pub exact: bool,
    pub truncated: bool,
    pub partial: bool,
}

#[derive(Debug, Serialize)]
pub struct Row {
    value: String,
    visitors: u64,
    views: u64,
    #[serde(flatten)]
    events: Option<EventFigures>,
}

pub async fn answer(subject: Subject<'_>, question: Question) -> Result<Answer> {
    let Question { period, selection, lists_events, sort, offset, limit } = question;
    let ledger = Ledger::read(subject, period).await?;
    let (most, journals) = (ledger.visitors(ledger.days).await?, Breakdowns::journals(&ledger).await?);
    let breakdowns = Breakdowns::new(&ledger, &selection, &journals)?;
    let gathered =
        breakdowns.gather(ledger.days, if lists_events { Grouping::ByEvent } else { Grouping::ByValue }, false).await?;

    let mut groups: Vec<(&String, &Group)> = gathered.groups.iter().collect();
    groups.sort_unstable_by_key(|(value, Group { counts, .. })| {
        let amount = if sort == Sort::Amount { counts.amount } else { Amount::default() };
        (Reverse((amount, if sort == Sort::Views { counts.views } else { 0 }, counts.events)), *value)
    });
    let ranked = if sort == Sort::Visitors {
        rank_by_visitors(&breakdowns, &groups, offset + limit, most).await?.into_iter().skip(offset).collect()
    } else {
        with_visitors(&breakdowns, &groups[offset.min(groups.len())..(offset + limit).min(groups.len())], most).await?
    };
    let row = |(visitors, value, group): Ranked| Row {
        value: value.clone(),
        visitors,
        views: group.counts.views,
        events: EventFigures::of(&selection, group.counts),
    };
    let rows = ranked.into_iter().map(row).collect();
    Ok(Answer { rows, exact: false, truncated: gathered.is_truncated, partial: gathered.is_partial })
}

type Ranked<'a> = (u64, &'a String, &'a Group);

async fn with_visitors<'a>(
    breakdowns: &Breakdowns<'_>,
    groups: &[(&'a String, &'a Group)],
    most: u64,
) -> Result<Vec<Ranked<'a>>> {
    let visitors = breakdowns.visitors(&Vec::from_iter(groups.iter().map(|(_, group)| *group)), most).await?;
    Ok(visitors.into_iter().zip(groups).map(|(visitors, (value, group))| (visitors, *value, *group)).collect())
}

/// `groups` are in order of events, which bound visitors: so only the sketches near the top are needed.
async fn rank_by_visitors<'a>(
    breakdowns: &Breakdowns<'_>,
    mut groups: &[(&'a String, &'a Group)],
    wanted: usize,
    most: u64,
) -> Result<Vec<Ranked<'a>>> {
    let mut best: Vec<Ranked> = Vec::new();
    loop {
        let to_beat = best.get(wanted - 1).map_or(0, |(visitors, ..)| *visitors);
        let contenders =
            groups.partition_point(|(_, group)| group.counts.events.min(most) > to_beat || best.len() < wanted);
        if contenders == 0 {
            return Ok(best);
        }
        let round;
        (round, groups) = groups.split_at(contenders.min(wanted.max(ROUND)));
        best.extend(with_visitors(breakdowns, round, most).await?);
        // Stable, so ties stay in order of events and then of name.
        best.sort_by_key(|(visitors, ..)| Reverse(*visitors));
        best.truncate(wanted);
    }
}
