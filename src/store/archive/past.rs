//! Tells which keys of earlier days and months have stayed the same, so that they can be read before a pause.
//!
//! Their tables, lists and breakdowns are most of a large shard, and seldom change. When they do, it shows elsewhere:
//! - A visit changes the day's summary, unless it is a named event by someone who has been there. That goes into
//!   the journal, and from there into the day's breakdowns while they are kept.
//! - A fold moves a breakdown's `through`, and an erasure a count in the State.
//! - A split or a new retention changes the day's summary, or the expiry of the month's sketch.

use std::collections::{BTreeMap, BTreeSet};

use redis::{Pipeline, Value};

use crate::domain::breakdown::Term;
use crate::domain::clock::DAY;
use crate::domain::journal::Journal;
use crate::store::keys::{Key, Shard, Table};
use crate::store::link::parse;
use crate::store::{Destination, Result, Store};

const TERMS_PER_CALL: usize = 32;

/// While a term's stamp stays the same, so do its bulky keys.
#[derive(PartialEq)]
pub struct Stamp(Vec<Value>);

/// The term that a key belongs to, if it is of a bulky kind.
pub fn bulk_term(key: Key) -> Option<Term> {
    match key {
        Key::Bucket(Table::Day(day) | Table::List(day), _) => Some(Term::Day(day)),
        Key::Tally(term, _) | Key::ValueSketch(term, _) => Some(term),
        _ => None,
    }
}

impl Store {
    /// A stamp for each term that is over, and in which a change would show.
    pub async fn stamps(&self, to: &Destination<'_>) -> Result<BTreeMap<Term, Stamp>> {
        let (state, journal) = (self.state(to.shard).await?, self.journal(to.shard).await?);
        let mut busy: BTreeSet<_> = Journal::decode(&journal)?.touched().into_iter().map(|(day, _)| day).collect();
        busy.insert(to.site.zone().day_of(to.now));
        let terms = state.days().map(Term::Day).chain(state.months.keys().copied().map(Term::Month));
        let terms: Vec<Term> = terms.filter(|term| !busy.iter().any(|day| term.contains(*day))).collect();

        let mut stamps = BTreeMap::new();
        for terms in terms.chunks(TERMS_PER_CALL) {
            let mut commands = redis::pipe();
            let counts: Vec<usize> = terms.iter().map(|term| ask_signs(&mut commands, to.shard, *term)).collect();
            let replies: Value = self.connections.query(&to.shard.name(Key::State), &commands).await?;
            let mut replies = replies.into_sequence().unwrap_or_default().into_iter();
            for (term, count) in terms.iter().zip(counts) {
                let signs: Vec<Value> = replies.by_ref().take(count).collect();
                // With a day's margin, since another instance's clock decides whether a fold keeps the breakdowns.
                if parse::<Option<i64>>(signs.first().cloned().unwrap_or_default())? > Some(to.now + DAY) {
                    stamps.insert(*term, Stamp(signs));
                }
            }
        }
        Ok(stamps)
    }
}

/// Returns how many commands it has added. The first asks until when the term's breakdowns are kept.
fn ask_signs(commands: &mut Pipeline, shard: &Shard, term: Term) -> usize {
    let before = commands.len();
    if let Term::Day(day) = term {
        let summary = shard.name(Key::Summary(day));
        commands.hget(&summary, "breakdowns_until").hgetall(&summary).hget(shard.name(Key::State), "erasures");
    } else if let Term::Month(month) = term {
        commands.cmd("EXPIRETIME").arg(shard.name(Key::MonthSketch(month)));
    }
    for breakdown in term.breakdowns() {
        commands.hget(shard.name(Key::Tally(term, breakdown)), "through");
    }
    commands.len() - before
}
