//! Stores one lane's visits: whatever is waiting, with no timer, oldest day first.
//!
//! A write that may have reached Redis keeps its number and its visits until Redis says what became of it. That is
//! what lets the receipt turn any number of sendings into one effect.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::batch::Batch;
use super::folding::Folding;
use super::memory::Memory;
use super::queue::{Job, Lane, Queue};
use super::ticket::Outcome;
use crate::domain::site::Site;
use crate::domain::visit::{EventId, Verdict};
use crate::identity::random_name;
use crate::sites::SiteError;
use crate::store::keys::Shard;
use crate::store::write::{Outlook, Receipt, Written};
use crate::store::{Destination, StoreError};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Writer {
    site: Arc<Site>,
    shard: Shard,
    receipt: Receipt,
    outlook: Outlook,
    memory: Memory,
    folding: Folding,
    failures: u32,
}

/// The jobs taken from the lane at one time.
#[derive(Default)]
struct Round {
    waiting: VecDeque<Job>,
    /// Jobs whose event ID is also that of an earlier job.
    echoes: Vec<Job>,
    /// The verdicts of event IDs, kept only while there are echoes.
    verdicts: HashMap<EventId, Verdict>,
}

/// How sending a batch ended.
enum Sent {
    Stored {
        verdicts: Vec<Verdict>,
        journal_bytes: usize,
    },
    Known(Vec<Option<Verdict>>),
    /// Not stored, and never will be as it was sent.
    Void,
    /// The site's generation has ended, and this is what followed it.
    Ended(Option<Arc<Site>>),
}

impl Writer {
    pub fn new(site: Arc<Site>, shard: Shard) -> Self {
        let receipt = Receipt { writer: random_name(), sequence: 1, follows: None, after_failure: false };
        Self {
            site,
            shard,
            receipt,
            outlook: Outlook::default(),
            memory: Memory::new(),
            folding: Folding::new(),
            failures: 0,
        }
    }

    pub async fn run(mut self: Box<Self>, queue: Arc<Queue>, lane: Arc<Lane>) {
        loop {
            let mut jobs = lane.gather().await;
            if jobs.is_empty() && !self.split_tables(&queue).await {
                match lane.rest(self) {
                    Some(writer) => self = writer,
                    None => return,
                }
            }
            while !jobs.is_empty() {
                jobs = self.store_round(Round::new(jobs), &queue, &lane).await;
            }
        }
    }

    /// Returns the echoes whose original was withdrawn, which are now events in their own right.
    async fn store_round(&mut self, mut round: Round, queue: &Arc<Queue>, lane: &Lane) -> Vec<Job> {
        round.drop_withdrawn(queue);
        while !round.waiting.is_empty() {
            let batch = Batch::take(&mut round.waiting, self.site.zone(), queue.clock.now(), &self.memory, &queue.seen);
            match self.send(&batch, queue, lane).await {
                Sent::Stored { verdicts, journal_bytes } => {
                    self.remember(&batch, queue);
                    queue.metrics.write_events.observe(batch.jobs.len() as f64);
                    round.settle(queue, &self.site, batch.judge(&verdicts), false);
                    self.split_tables(queue).await;
                    if journal_bytes > 0 {
                        self.folding.note(journal_bytes, queue, &self.site, &self.shard).await;
                    }
                }
                Sent::Known(verdicts) => {
                    let (mut verdicts, mut known) = (verdicts.into_iter().rev(), Vec::new());
                    for (job, _) in batch.jobs.into_iter().rev() {
                        match job.visit.id.and_then(|_| verdicts.next().flatten()) {
                            Some(verdict) => known.push((job, verdict)),
                            None => round.waiting.push_front(job),
                        }
                    }
                    round.settle(queue, &self.site, known.into_iter(), true);
                }
                Sent::Void => {
                    batch.put_back(&mut round.waiting);
                    round.drop_withdrawn(queue);
                }
                Sent::Ended(next) => {
                    batch.put_back(&mut round.waiting);
                    let jobs = round.waiting.drain(..).chain(round.echoes.drain(..)).collect();
                    queue.hand_over(jobs, &self.site, next.as_ref());
                }
            }
        }
        // With nothing left to send, only a new write can tell whether Redis is back.
        lane.is_failing.store(false, Ordering::Relaxed);
        round.settle_echoes(queue, &self.site)
    }

    async fn send(&mut self, batch: &Batch, queue: &Arc<Queue>, lane: &Lane) -> Sent {
        match self.folding.catch_up(queue, &self.site, &self.shard).await {
            // The write will find out what has changed.
            Ok(()) | Err(StoreError::SiteChanged) => {}
            Err(failure) => {
                self.back_off(&failure.into(), queue, lane).await;
                return Sent::Void;
            }
        }
        let mut may_be_stored = false;
        loop {
            let (to, began) =
                (Destination { site: &self.site, shard: &self.shard, now: queue.clock.now() }, Instant::now());
            let written = queue.store.write(&to, &self.receipt, &batch.write, &mut self.outlook).await;
            queue.metrics.write_seconds.observe(began.elapsed().as_secs_f64());
            let failure = match written {
                Ok(Written::Stored { verdicts, journal_bytes }) => {
                    return self.answered(lane, Sent::Stored { verdicts, journal_bytes });
                }
                Ok(Written::Known(verdicts)) => return self.answered(lane, Sent::Known(verdicts)),
                Ok(Written::Forgotten) => {
                    tracing::warn!(site = %self.site.id, "Redis no longer has this instance's last write");
                    (self.memory, self.receipt.follows) = (Memory::new(), None);
                    return self.answered(lane, Sent::Void);
                }
                Ok(refusal @ (Written::SiteChanged | Written::Unconfigured)) => {
                    let is_behind = matches!(refusal, Written::Unconfigured);
                    match queue.sites.revisit(&self.site.id, is_behind).await {
                        Ok(Some(site)) if site.generation == self.site.generation => {
                            let is_paused = !is_behind && site.version == self.site.version;
                            self.site = site;
                            if is_paused {
                                tokio::time::sleep(10 * FIRST_PAUSE).await;
                            }
                            continue;
                        }
                        Ok(next) => return self.answered(lane, Sent::Ended(next)),
                        Err(failure) => failure,
                    }
                }
                Err(failure) => {
                    may_be_stored |= queue.store.may_have_stored(&failure);
                    failure.into()
                }
            };
            self.back_off(&failure, queue, lane).await;
            if !may_be_stored {
                return Sent::Void;
            }
        }
    }

    fn answered(&mut self, lane: &Lane, sent: Sent) -> Sent {
        if std::mem::take(&mut self.failures) > 1 {
            tracing::info!(site = %self.site.id, "a shard takes writes again");
            lane.is_failing.store(false, Ordering::Relaxed);
        }
        sent
    }

    /// One failure is an idle connection that was closed. A second is an outage.
    async fn back_off(&mut self, failure: &SiteError, queue: &Queue, lane: &Lane) {
        self.failures = self.failures.saturating_add(1);
        self.receipt.after_failure = true;
        queue.metrics.write_retries.inc();
        if self.failures == 2 {
            tracing::warn!(site = %self.site.id, "holding a shard's events until it takes writes: {failure}");
        }
        lane.is_failing.store(self.failures >= 2, Ordering::Relaxed);
        tokio::time::sleep(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << (self.failures - 1).min(10)))).await;
    }

    fn remember(&mut self, batch: &Batch, queue: &Queue) {
        self.receipt.follows = Some(self.receipt.sequence);
        self.receipt.sequence += 1;
        self.receipt.after_failure = false;
        self.memory.note_visitors(&queue.seen, batch.write.day, &batch.write.visitors);
        for adds in &batch.write.sketches {
            if let Some(minute) = adds.minute {
                self.memory.note_sketch_adds(minute, &adds.visitors);
            }
        }
    }

    /// Takes a step on each table that is due, and as many as a crowded one needs. Returns whether any was due.
    async fn split_tables(&mut self, queue: &Queue) -> bool {
        let mut due: Vec<_> = self.outlook.to_split().collect();
        let any = !due.is_empty();
        while let Some((table, layout, _)) = due.pop() {
            // A split that fails is tried again after the table's next write.
            let split = queue.store.split(&self.site, &self.shard, table, layout).await;
            self.outlook.note_split(table, split.ok().flatten());
            due.extend(self.outlook.to_split().filter(|(other, _, is_crowded)| *other == table && *is_crowded));
        }
        any
    }
}

impl Round {
    fn new(mut jobs: Vec<Job>) -> Self {
        let mut ids = HashSet::default();
        let echoes = jobs.extract_if(.., |job| job.visit.id.is_some_and(|id| !ids.insert(id))).collect();
        jobs.sort_by_key(|job| job.day);
        Self { waiting: jobs.into(), echoes, verdicts: HashMap::default() }
    }

    fn drop_withdrawn(&mut self, queue: &Queue) {
        if self.waiting.iter().any(|job| job.ticket.is_withdrawn()) {
            let (withdrawn, kept): (VecDeque<_>, _) = self.waiting.drain(..).partition(|job| job.ticket.is_withdrawn());
            self.waiting = kept;
            queue.settle(withdrawn.into_iter().map(|job| (job, Outcome::Pending)));
        }
    }

    fn settle(&mut self, queue: &Queue, site: &Site, jobs: impl ExactSizeIterator<Item = (Job, Verdict)>, again: bool) {
        queue.metrics.count_events(&site.id, if again { "duplicate" } else { "counted" }, jobs.len());
        queue.settle(jobs.map(|(job, verdict)| {
            if let Some(id) = job.visit.id.filter(|_| !self.echoes.is_empty()) {
                self.verdicts.insert(id, verdict);
            }
            (job, if again { Outcome::Duplicate(verdict) } else { Outcome::Counted(verdict) })
        }));
    }

    fn settle_echoes(mut self, queue: &Queue, site: &Site) -> Vec<Job> {
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for job in std::mem::take(&mut self.echoes) {
            match job.visit.id.and_then(|id| self.verdicts.get(&id)) {
                Some(verdict) => known.push((job, *verdict)),
                None => unknown.push(job),
            }
        }
        self.settle(queue, site, known.into_iter(), true);
        unknown
    }
}
