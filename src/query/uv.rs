//! How many visitors a period had.

use futures_util::TryFutureExt;
use futures_util::future::try_join;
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
    let (count, days) = (ledger.count(ledger.days), ledger.days);
    let (visitors, estimate, views, partial, detail) = match filter {
        None => {
            let estimate = count.hold(ledger.estimate(days).await?);
            (count.exact.unwrap_or(estimate), estimate, ledger.views(), ledger.is_partial(), None)
        }
        Some(filter) => {
            let (journals, most) = try_join(Breakdowns::journals(&ledger), ledger.visitors(days).err_into()).await?;
            let total = Breakdowns::new(&ledger, &filter, &journals)?.total(days, most).await?;
            (total.visitors, total.visitors, total.views, total.is_partial, Some(total.detail))
        }
    };
    let new = count.new.filter(|_| detail.is_none());
    Ok(Answer {
        site: site.id.clone(),
        days,
        timezone: site.zone().clone(),
        visitors,
        exact: count.exact.is_some() && detail.is_none(),
        new,
        returning: new.map(|new| visitors.saturating_sub(new)),
        views,
        estimate: Estimate::new(estimate, site.settings.shards),
        partial,
        detail,
    })
}
