//! How far the sketches are from the exact figures, on days that have both.

use super::Subject;
use super::ledger::Ledger;
use crate::domain::calendar::Days;
use crate::domain::period::Period;
use crate::store::Result;

pub struct Comparison {
    pub exact: u64,
    pub estimate: u64,
}

impl Comparison {
    pub fn error(&self) -> f64 {
        self.estimate as f64 / self.exact as f64 - 1.0
    }
}

/// One for each of these days that is exact and has visitors.
pub async fn compare(subject: Subject<'_>, days: Days) -> Result<Vec<Comparison>> {
    let (ledger, mut comparisons) = (Ledger::read(subject, Period::Days(days)).await?, Vec::new());
    for day in days.each().map(Days::single) {
        if let Some(exact @ 1..) = ledger.count(day).exact {
            comparisons.push(Comparison { exact, estimate: ledger.estimate(day).await? });
        }
    }
    Ok(comparisons)
}
