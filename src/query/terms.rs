//! Chooses the breakdown tables that cover some days in one shard.

use super::ledger::{Ledger, ShardLedger, is_kept};
use super::{Result, Unanswerable};
use crate::domain::breakdown::{Breakdown, Term};
use crate::domain::calendar::{Day, Days};
use crate::domain::period::Period;
use crate::store::keys::Retention;

#[derive(Default)]
pub struct Cover {
    /// Each table, with the days' tables that can stand in if it turns out to be truncated.
    pub terms: Vec<(Term, Vec<Term>)>,
    /// Some of the days have expired altogether.
    pub is_partial: bool,
}

/// With `by_day`, no month's table will do.
pub async fn cover(
    ledger: &Ledger<'_>,
    shard: &ShardLedger,
    breakdown: Breakdown,
    days: Days,
    by_day: bool,
) -> Result<Cover> {
    let (subject, mut cover) = (ledger.subject, Cover::default());
    if ledger.period == Period::All && days == ledger.days && breakdown == Breakdown::PAGES && !by_day {
        cover.terms.push((Term::AllTime, Vec::new()));
        return Ok(cover);
    }
    let life = Retention::of(&subject.site.settings).breakdown;
    let stored = |day: &Day| shard.days.get(day).and_then(Option::as_ref);
    let has_tables = |day: &Day| stored(day).is_some_and(|day| day.breakdowns_until.min(day.base + life) > subject.now);

    for (month, entry) in shard.state.months.range(days.from.month()..=days.to.month()) {
        let wanted: Vec<Day> = entry.days(*month).filter(|day| days.contains(*day)).collect();
        let daily: Vec<Term> = wanted.iter().copied().filter(has_tables).map(Term::Day).collect();
        let (is_whole, has_all_days) = (wanted.len() == entry.days(*month).count(), daily.len() == wanted.len());
        if has_all_days && (by_day || !is_whole || wanted.len() == 1) {
            cover.terms.extend(daily.into_iter().map(|day| (day, Vec::new())));
            continue;
        }
        let has_month =
            is_kept(entry.base, subject) && !subject.store.surviving_months(&shard.shard, [*month]).await?.is_empty();
        if has_month && is_whole && !by_day {
            cover.terms.push((Term::Month(*month), if has_all_days { daily } else { Vec::new() }));
        } else if has_month {
            return Err(expired(
                ledger,
                days,
                wanted.into_iter().filter(|day| !has_tables(day)).max().unwrap_or(days.from),
            )
            .into());
        } else {
            cover.is_partial |= !has_all_days;
            cover.terms.extend(daily.into_iter().map(|day| (day, Vec::new())));
        }
    }
    Ok(cover)
}

fn expired(ledger: &Ledger<'_>, asked: Days, day: Day) -> Unanswerable {
    let whole = Days { from: ledger.days.from.month().days().from, to: ledger.days.to.month().days().to };
    let by_step = if asked == ledger.days { "" } else { " with step=month" };
    let detail = format!(
        "breakdowns are kept by day for {} days, and that of {day} has expired; whole months work, such as \
         period={}..{}{by_step}",
        ledger.subject.site.settings.breakdown_days, whole.from, whole.to
    );
    Unanswerable("breakdown_expired", detail)
}
