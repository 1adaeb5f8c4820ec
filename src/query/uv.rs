//! How many visitors a period had.

use serde::Serialize;

use super::Subject;
use super::ledger::Ledger;
use crate::domain::calendar::{Days, Zone};
use crate::domain::period::Period;
use crate::domain::site::SiteId;
use crate::domain::sketch::Sketch;
use crate::store::Result;

#[derive(Debug, Serialize)]
pub struct Answer {
    pub site: SiteId,
    #[serde(flatten)]
    pub days: Days,
    pub timezone: Zone,
    pub visitors: u64,
    pub exact: bool,
    pub new: Option<u64>,
    pub returning: Option<u64>,
    pub views: u64,
    pub estimate: Estimate,
    pub partial: bool,
}

#[derive(Debug, Serialize)]
pub struct Estimate {
    pub visitors: u64,
    pub standard_error: f64,
}

pub async fn answer(subject: Subject<'_>, period: Period) -> Result<Answer> {
    let (site, ledger) = (subject.site, Ledger::read(subject, period).await?);
    let count = ledger.count(ledger.days);
    let estimate = count.hold(ledger.estimate(ledger.days).await?);
    let visitors = count.exact.unwrap_or(estimate);
    // All-time figures are kept apart from the days', and never expire.
    let is_all_time = period == Period::All;
    let all_time_views = || ledger.shards.iter().map(|shard| shard.state.views).sum();
    Ok(Answer {
        site: site.id.clone(),
        days: ledger.days,
        timezone: site.zone().clone(),
        visitors,
        exact: count.exact.is_some(),
        new: count.new,
        returning: count.new.map(|new| visitors.saturating_sub(new)),
        views: if is_all_time { all_time_views() } else { count.views },
        estimate: Estimate {
            visitors: estimate,
            standard_error: (Sketch::standard_error(site.settings.shards) * 1e4).round() / 1e4,
        },
        partial: count.is_partial && !is_all_time,
    })
}
