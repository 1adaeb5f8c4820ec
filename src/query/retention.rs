//! How many of each step's newcomers came back in each later step.

use futures_util::future::try_join_all;
use serde::Serialize;

use super::ledger::Ledger;
use super::{Result, Subject, Unanswerable, need_history};
use crate::domain::calendar::{Day, Days};
use crate::domain::history;
use crate::domain::period::{Period, Step};
use crate::store::keys::{Shard, Table};

const MAX_STEPS: usize = 400;

#[derive(Debug, Serialize)]
pub struct Answer {
    cohorts: Vec<Cohort>,
    exact: bool,
    /// The earliest cohorts are left out, since history no longer covers them.
    partial: bool,
}

#[derive(Debug, Serialize)]
struct Cohort {
    #[serde(flatten)]
    days: Days,
    size: u64,
    active: Vec<u64>,
}

/// One figure of the grid.
#[derive(Serialize)]
pub struct Cell {
    #[serde(flatten)]
    days: Days,
    size: u64,
    step: usize,
    active: u64,
}

impl Answer {
    pub fn cells(&self) -> Vec<Cell> {
        let cells = self.cohorts.iter().flat_map(|Cohort { days, size, active }| {
            active.iter().enumerate().map(|(step, active)| Cell { days: *days, size: *size, step, active: *active })
        });
        cells.collect()
    }
}

pub async fn answer(subject: Subject<'_>, period: Period, step: Step) -> Result<Answer> {
    let Subject { site, now, .. } = subject;
    need_history(site, "retention")?;
    let (ledger, today) = (Ledger::read(subject, period).await?, site.zone().day_of(now));
    let steps: Vec<Days> = step.cut(ledger.days).take_while(|step| step.from <= today).take(MAX_STEPS + 1).collect();
    if steps.len() > MAX_STEPS {
        let detail =
            format!("this period has more than {MAX_STEPS} such steps; ask for a shorter period or a longer step");
        return Err(Unanswerable("too_many_points", detail).into());
    }
    let shards = try_join_all(ledger.shards.iter().map(|shard| count_shard(subject, &shard.shard, &steps))).await?;

    let last_lost = ledger.last_lost(ledger.days, ledger.floor().await?);
    let covered = steps.iter().enumerate().filter(|(_, step)| Some(step.from) > last_lost);
    let cohorts = covered.map(|(cohort, days)| {
        let active: Vec<u64> =
            (cohort..steps.len()).map(|step| shards.iter().map(|grid| grid[cohort][step]).sum()).collect();
        Cohort { days: *days, size: active[0], active }
    });
    Ok(Answer { cohorts: cohorts.collect(), exact: true, partial: last_lost.is_some() })
}

/// Visitors by cohort and step.
async fn count_shard(subject: Subject<'_>, shard: &Shard, steps: &[Days]) -> Result<Vec<Vec<u64>>> {
    let step_of = |day: Day| {
        let index = steps.partition_point(|step| step.to < day);
        steps.get(index).filter(|step| step.contains(day)).map(|_| index)
    };
    let (mut grid, mut active) = (vec![vec![0; steps.len()]; steps.len()], Vec::new());
    let count = |record: &[u8]| {
        active.clear();
        active.extend(history::days(record).map(step_of));
        active.dedup();
        if let Some(Some(cohort)) = active.last() {
            active.iter().flatten().for_each(|step| grid[*cohort][*step] += 1);
        }
    };
    subject.store.scan(shard, Table::History).values(count).await?;
    Ok(grid)
}
