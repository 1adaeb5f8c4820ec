//! Folds a shard's journal into its breakdown tables.
//!
//! Each table is replaced whole, by compare-and-set on the position that it has reached, and the journal is cut only
//! after all have been. So any instance may fold at any time, and a fold that is cut short is simply done again.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::domain::breakdown::{Breakdown, Term};
use crate::domain::calendar::{Day, Month};
use crate::domain::clock::HOUR;
use crate::domain::journal::Journal;
use crate::domain::tally::Tally;
use crate::store::keys::Retention;
use crate::store::tallies::{Parts, Revision, Saving, StoredTally};
use crate::store::{Destination, Result, Store};

/// Enough for Redis to save several tables with one write to disk.
const TABLES_AT_ONCE: usize = 4;

/// Returns the bytes of the tables that it wrote.
pub async fn fold(store: &Store, to: &Destination<'_>) -> Result<usize> {
    let stored = store.journal(to.shard).await?;
    let journal = Journal::decode(&stored)?;
    let touched = journal.touched();
    if touched.is_empty() {
        return Ok(0);
    }
    let deadlines = deadlines(store, to, touched.iter().map(|(day, _)| *day).collect()).await?;
    let terms = |day: Day| [Term::Day(day), Term::Month(day.month()), Term::AllTime];
    let tables = touched.iter().flat_map(|(day, breakdown)| terms(*day).map(|term| (term, *breakdown)));
    let tables: BTreeSet<_> =
        tables.filter(|(term, breakdown)| term.breakdowns().any(|kept| kept == *breakdown)).collect();

    let folds = tables.into_iter().filter_map(|(term, breakdown)| {
        Some(fold_table(store, to, &journal, term, breakdown, *deadlines.get(&term)?).boxed())
    });
    let folds = stream::iter(folds.collect::<Vec<_>>()).buffer_unordered(TABLES_AT_ONCE).boxed();
    let written: Vec<usize> = folds.try_collect().await?;
    store.cut_journal(to, &journal).await?;
    Ok(written.into_iter().sum())
}

/// The terms that have not expired, each with the deadline for its new keys.
async fn deadlines(store: &Store, to: &Destination<'_>, days: BTreeSet<Day>) -> Result<BTreeMap<Term, Option<i64>>> {
    let (retention, days) = (Retention::of(&to.site.settings), Vec::from_iter(days));
    // A shortened retention may be past already. The upkeep that follows the change will delete these keys.
    let deadline = |base: i64, life: i64| Some((base + life).max(to.now + HOUR));
    let mut deadlines = BTreeMap::from([(Term::AllTime, None)]);
    for (day, stored) in days.iter().zip(store.summaries(to.shard, &days).await?) {
        let kept = stored.filter(|stored| stored.breakdowns_until > to.now);
        deadlines.extend(kept.map(|stored| (Term::Day(*day), deadline(stored.base, retention.breakdown))));
    }
    let months: BTreeSet<Month> = days.iter().map(|day| day.month()).collect();
    let state = store.state(to.shard).await?;
    for month in store.surviving_months(to.shard, months).await? {
        deadlines.extend(
            state.months.get(&month).map(|entry| (Term::Month(month), deadline(entry.base, retention.summary))),
        );
    }
    Ok(deadlines)
}

async fn fold_table(
    store: &Store,
    to: &Destination<'_>,
    journal: &Journal<'_>,
    term: Term,
    breakdown: Breakdown,
    deadline: Option<i64>,
) -> Result<usize> {
    loop {
        let stored = store.tally(to.shard, term, breakdown, Parts::ALL).await?;
        if stored.through >= journal.end {
            return Ok(0);
        }
        let revision = Revision { to, journal, term, breakdown, deadline, was_through: stored.through };
        if let Some(bytes) = store.save_tally(revise(stored, &revision)?).await? {
            return Ok(bytes);
        }
    }
}

/// Takes the table, so that its rows are freed before Redis is waited for.
fn revise(stored: StoredTally, revision: &Revision<'_>) -> Result<Saving> {
    let mut tally = Tally::new(revision.term, revision.breakdown, stored.losses);
    tally.rows.reserve(stored.parts.iter().map(Vec::len).sum::<usize>() / 64);
    stored.parts.iter().try_for_each(|part| tally.load(part))?;
    revision.journal.items(revision.term, stored.through).for_each(|item| tally.add(item, |_| true));
    let dropped = tally.evict(&revision.to.site.settings);
    let adds = tally.take_sketch_adds();
    Ok(revision.saving(&tally, &adds, &dropped))
}
