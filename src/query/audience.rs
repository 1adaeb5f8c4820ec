//! Who matches an expression of tags and activity.
//!
//! Tags alone are counted on their bitmaps. With activity, history and the tags' members are read side by side, both
//! in order of fingerprint, so memory does not grow with the visitors.

use foldhash::HashMap;
use futures_util::future::try_join_all;
use serde::Serialize;

use super::ledger::{Ledger, ShardLedger};
use super::{Result, Subject, Unanswerable, need_history};
use crate::domain::audience::{Expression, Term};
use crate::domain::calendar::{Day, Days};
use crate::domain::period::Period;
use crate::domain::tag::{Bitmap, Member, Tag};
use crate::domain::visit::Fingerprint;
use crate::domain::{history, quote};
use crate::store::keys::Table;
use crate::store::scan::Scan;

#[derive(Debug, Serialize)]
pub struct Answer {
    visitors: u64,
    exact: bool,
}

pub async fn answer(subject: Subject<'_>, expression: Expression) -> Result<Answer> {
    let audience = Audience::read(subject, &expression).await?;
    let counts = try_join_all(audience.ledger.shards.iter().map(|shard| audience.count(shard))).await?;
    audience.check_history().await?;
    Ok(Answer { visitors: counts.into_iter().sum(), exact: true })
}

/// An expression that the site can answer exactly.
pub struct Audience<'a> {
    expression: &'a Expression,
    pub ledger: Ledger<'a>,
    activities: Vec<Activity>,
}

struct Activity {
    term: usize,
    days: Days,
    /// Only a visitor's first day counts.
    is_first: bool,
}

impl<'a> Audience<'a> {
    pub async fn read(subject: Subject<'a>, expression: &'a Expression) -> Result<Self> {
        let periods = || {
            expression.terms.iter().enumerate().filter_map(|(index, term)| match term {
                Term::Active(period) | Term::New(period) => Some((index, *period, matches!(term, Term::New(_)))),
                Term::Tag(_) => None,
            })
        };
        let span = periods().map(|(_, period, _)| period).reduce(Period::spanning);
        let ledger = Ledger::read(subject, span.unwrap_or(Period::Days(Days::single(Day(0))))).await?;
        let activity = |(term, period, is_first)| Activity {
            term,
            days: if let Period::Days(days) = period { days } else { ledger.days },
            is_first,
        };
        let audience = Self { expression, activities: periods().map(activity).collect(), ledger };
        audience.check_tags().await?;
        audience.check_history().await?;
        Ok(audience)
    }

    /// A mistyped tag would otherwise be an empty one, and `AND NOT` it would leave out nobody.
    async fn check_tags(&self) -> Result<()> {
        if self.tags().next().is_none() {
            return Ok(());
        }
        let store = self.ledger.subject.store;
        let known = try_join_all(self.ledger.shards.iter().map(|shard| store.tag_sizes(&shard.shard))).await?;
        let Some((_, tag)) = self.tags().find(|(_, tag)| !known.iter().any(|sizes| sizes.contains_key(*tag))) else {
            return Ok(());
        };
        let detail = format!("the site has no tag {}; GET tags lists those that it has", quote(tag.as_str()));
        Err(Unanswerable("unknown_tag", detail).into())
    }

    pub async fn check_history(&self) -> Result<()> {
        if self.activities.is_empty() {
            return Ok(());
        }
        need_history(self.ledger.subject.site, "an audience with active: or new:")?;
        let floor = self.ledger.floor().await?;
        let lost = self.activities.iter().filter_map(|activity| self.ledger.last_lost(activity.days, floor)).max();
        let detail = |day| {
            format!("the site does not remember who came on {day}; ask for later days, and raise its history_days")
        };
        lost.map_or(Ok(()), |day| Err(Unanswerable("beyond_history", detail(day)).into()))
    }

    fn tags(&self) -> impl Iterator<Item = (usize, &'a Tag)> + use<'a> {
        let tag = |(index, term): (usize, &'a Term)| if let Term::Tag(tag) = term { Some((index, tag)) } else { None };
        self.expression.terms.iter().enumerate().filter_map(tag)
    }

    /// A bitmap for each term, which is empty unless that is a tag.
    async fn bitmaps(&self, shard: &ShardLedger) -> Result<Vec<Bitmap>> {
        let mut bitmaps: Vec<Bitmap> = self.expression.terms.iter().map(|_| Bitmap::default()).collect();
        for (term, tag) in self.tags() {
            self.ledger.subject.store.merge_tag(&shard.shard, &shard.state, tag, &mut bitmaps[term]).await?;
        }
        Ok(bitmaps)
    }

    async fn count(&self, shard: &ShardLedger) -> Result<u64> {
        if self.activities.is_empty() {
            let bitmaps = self.bitmaps(shard).await?;
            let words = 0..bitmaps.iter().map(|bitmap| bitmap.0.len()).max().unwrap_or(0);
            let matches = words.map(|index| self.expression.evaluate(|term| bitmaps[term].word(index)));
            return Ok(matches.map(|word| u64::from(word.count_ones())).sum());
        }
        let (mut people, mut count) = (self.people(shard).await?, 0);
        while let Some(page) = people.next_page().await? {
            count += page.len() as u64;
        }
        Ok(count)
    }

    pub async fn people<'b>(&'b self, shard: &'b ShardLedger) -> Result<People<'b>> {
        let scan = |table| self.ledger.subject.store.scan(&shard.shard, table);
        Ok(People {
            audience: self,
            bitmaps: self.bitmaps(shard).await?,
            history: (!self.activities.is_empty()).then(|| scan(Table::History)),
            members: self.tags().next().map(|_| scan(Table::Members)),
            waiting: HashMap::default(),
        })
    }

    /// The terms that a history record makes true, a bit for each.
    fn active_terms(&self, record: &[u8]) -> u64 {
        let holds = |activity: &&Activity| match activity.is_first {
            true => history::days(record).last().is_some_and(|first| activity.days.contains(first)),
            false => history::days(record).find(|day| *day <= activity.days.to) >= Some(activity.days.from),
        };
        self.activities.iter().filter(holds).fold(0, |terms, activity| terms | 1 << activity.term)
    }
}

/// One shard's share of an audience.
pub struct People<'a> {
    audience: &'a Audience<'a>,
    bitmaps: Vec<Bitmap>,
    history: Option<Scan<'a>>,
    members: Option<Scan<'a>>,
    /// The terms that one table has given a visitor, until the other has been read that far.
    waiting: HashMap<Fingerprint, u64>,
}

impl People<'_> {
    /// Reads a page of the table that is behind, and returns the matches that this has settled.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Fingerprint>>> {
        let (audience, bitmaps, mut page) = (self.audience, &self.bitmaps, Vec::new());
        let position = |scan: &Option<Scan>| scan.as_ref().and_then(Scan::position);
        let (in_history, in_members) = (position(&self.history), position(&self.members));
        let others_end = match (&mut self.history, &mut self.members) {
            (Some(history), _) if in_history.is_some_and(|at| in_members.is_none_or(|other| at <= other)) => {
                history.entries(|visitor, record| page.push((visitor, audience.active_terms(record)))).await?;
                in_members
            }
            (_, Some(members)) if in_members.is_some() => {
                let terms = |member: Member| {
                    bitmaps.iter().rev().fold(0, |terms, bitmap| terms << 1 | u64::from(bitmap.has(member.number)))
                };
                members.entries(|visitor, entry| page.push((visitor, Member::decode(entry).map_or(0, terms)))).await?;
                in_history
            }
            _ => return Ok(None),
        };
        page.retain(|(_, terms)| *terms != 0);
        self.waiting.extend(page.extract_if(.., |(visitor, _)| others_end.is_some_and(|end| *visitor >= end)));
        if !self.waiting.is_empty() {
            page.iter_mut().for_each(|(visitor, terms)| *terms |= self.waiting.remove(visitor).unwrap_or(0));
        }
        let end = position(&self.history).into_iter().chain(position(&self.members)).min();
        page.extend(self.waiting.extract_if(|visitor, _| end.is_none_or(|end| *visitor < end)));
        let matches = page.into_iter().filter(|(_, terms)| audience.expression.holds(*terms));
        Ok(Some(matches.map(|(visitor, _)| visitor).collect()))
    }
}
