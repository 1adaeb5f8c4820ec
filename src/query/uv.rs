//! How many visitors a period had.

use serde::Serialize;

use super::breakdown::{Breakdowns, Detail};
use super::ledger::Ledger;
use super::selection::Selection;
use super::{Result, Subject};
use crate::domain::calendar::{Days, Zone};
use crate::domain::period::Period;
use crate::domain::site::SiteId;
use crate::domain::sketch::Sketch;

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
    /// With a filter.
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

#[derive(Debug, Serialize)]
pub struct Estimate {
    pub visitors: u64,
    pub standard_error: f64,
}

impl Estimate {
    pub(super) fn new(visitors: u64, shards: u32) -> Self {
        Self { visitors, standard_error: (Sketch::standard_error(shards) * 1e4).round() / 1e4 }
    }
}

pub async fn answer(subject: Subject<'_>, period: Period, filter: Option<Selection>) -> Result<Answer> {
    let (site, ledger) = (subject.site, Ledger::read(subject, period).await?);
    let count = ledger.count(ledger.days);
    let estimate = count.hold(ledger.estimate(ledger.days).await?);
    let visitors = count.exact.unwrap_or(estimate);
    let whole = Answer {
        site: site.id.clone(),
        days: ledger.days,
        timezone: site.zone().clone(),
        visitors,
        exact: count.exact.is_some(),
        new: count.new,
        returning: count.new.map(|new| visitors.saturating_sub(new)),
        views: ledger.views(),
        estimate: Estimate::new(estimate, site.settings.shards),
        partial: ledger.is_partial(),
        detail: None,
    };
    let Some(filter) = filter else { return Ok(whole) };

    let journals = Breakdowns::journals(&ledger).await?;
    let total = Breakdowns::new(&ledger, &filter, &journals)?.total(ledger.days, visitors).await?;
    Ok(Answer {
        visitors: total.visitors,
        exact: false,
        new: None,
        returning: None,
        views: total.views,
        estimate: Estimate::new(total.visitors, site.settings.shards),
        partial: total.is_partial,
        detail: Some(total.detail),
        ..whole
    })
}
