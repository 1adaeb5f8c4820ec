//! The two figures of a public counter.

use serde::Serialize;

use super::breakdown::Breakdowns;
use super::ledger::Ledger;
use super::selection::{Facet, Filter};
use super::{Result, Subject};
use crate::domain::period::Period;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Answer {
    pub visitors: u64,
    pub views: u64,
    pub exact: bool,
}

/// `page` is normalised, or empty for the whole site.
pub async fn answer(subject: Subject<'_>, period: Period, page: String) -> Result<Answer> {
    let ledger = Ledger::read(subject, period).await?;
    let mut answer = if period == Period::All {
        // The sketch alone, which only grows. The exact figure would give way to it one day, perhaps downwards.
        Answer { visitors: ledger.estimate(ledger.days).await?, views: ledger.views(), exact: false }
    } else {
        let exact = ledger.count(ledger.days).exact.is_some();
        Answer { visitors: ledger.visitors(ledger.days).await?, views: ledger.views(), exact }
    };
    let mut filter = Filter::default();
    filter.add(Facet::PAGE, &page);
    if let Some(selection) = filter.select(None)? {
        let journals = Breakdowns::journals(&ledger).await?;
        let total = Breakdowns::new(&ledger, &selection, &journals)?.total(ledger.days, answer.visitors).await?;
        answer = Answer { visitors: total.visitors, views: total.views, exact: false };
    }
    if period == Period::All {
        let start = subject.store.start(subject.site, &page).await?;
        answer.visitors = answer.visitors.saturating_add(start.visitors);
        answer.views = answer.views.saturating_add(start.views);
    }
    Ok(answer)
}
