//! Stores one lane's jobs: whatever is waiting, with no timer, oldest day first.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::{HashMap, HashSet};

use super::queue::{Job, Lane, Queue};
use super::sender::{Sender, Sent};
use super::ticket::Outcome;
use crate::domain::site::Site;
use crate::domain::visit::{EventId, Verdict};

/// The jobs taken from the lane at one time.
#[derive(Default)]
struct Round {
    waiting: VecDeque<Job>,
    /// Jobs whose event ID is also that of an earlier job.
    echoes: Vec<Job>,
    /// The verdicts of event IDs, kept only while there are echoes.
    verdicts: HashMap<EventId, Verdict>,
}

/// Runs for as long as the lane has work, and then leaves the sender with it.
pub(super) async fn run(mut sender: Box<Sender>, queue: Arc<Queue>, lane: Arc<Lane>) {
    loop {
        let mut jobs = lane.gather(&queue).await;
        if jobs.is_empty() && !sender.tidy().await {
            match lane.rest(sender) {
                Some(returned) => sender = returned,
                None => return,
            }
        }
        while !jobs.is_empty() {
            jobs = Round::new(jobs).store(&mut sender, &queue).await;
        }
    }
}

impl Round {
    fn new(mut jobs: Vec<Job>) -> Self {
        let mut ids = HashSet::default();
        let echoes = jobs.extract_if(.., |job| job.visit.id.is_some_and(|id| !ids.insert(id))).collect();
        jobs.sort_by_key(|job| job.day);
        Self { waiting: jobs.into(), echoes, verdicts: HashMap::default() }
    }

    /// Returns the echoes whose original was withdrawn, which are now events in their own right.
    async fn store(mut self, sender: &mut Sender, queue: &Arc<Queue>) -> Vec<Job> {
        self.drop_withdrawn(queue);
        while let Some(day) = self.waiting.front().map(|job| job.day) {
            let batch = sender.batch(day, self.waiting.iter().take_while(|job| job.day == day).map(|job| &job.visit));
            match sender.send(&batch.write).await {
                Sent::Stored(verdicts) => {
                    queue.shared.metrics.write_events.observe(batch.visits() as f64);
                    let mut waiting = std::mem::take(&mut self.waiting);
                    self.settle(
                        queue,
                        &sender.site,
                        waiting.drain(..batch.visits()).zip(batch.judge(&verdicts)),
                        false,
                    );
                    self.waiting = waiting;
                    sender.tidy().await;
                }
                Sent::Known(verdicts) => {
                    let (mut verdicts, mut known) = (verdicts.into_iter().rev(), Vec::new());
                    for job in self.waiting.drain(..batch.visits()).rev().collect::<Vec<_>>() {
                        match job.visit.id.and_then(|_| verdicts.next().flatten()) {
                            Some(verdict) => known.push((job, verdict)),
                            None => self.waiting.push_front(job),
                        }
                    }
                    self.settle(queue, &sender.site, known.into_iter(), true);
                }
                Sent::Void => self.drop_withdrawn(queue),
                Sent::Ended(next) => {
                    let jobs = self.waiting.drain(..).chain(self.echoes.drain(..)).collect();
                    queue.hand_over(jobs, &sender.site, next.as_ref());
                }
                Sent::MarkTaken | Sent::DayExpired => unreachable!("only an import's write has a mark"),
            }
        }
        // With nothing left to send, only a new write can tell whether Redis is back.
        sender.is_failing.store(false, Ordering::Relaxed);
        self.settle_echoes(queue, &sender.site)
    }

    fn drop_withdrawn(&mut self, queue: &Queue) {
        if self.waiting.iter().any(|job| job.ticket.is_withdrawn()) {
            let (withdrawn, kept): (VecDeque<_>, _) = self.waiting.drain(..).partition(|job| job.ticket.is_withdrawn());
            self.waiting = kept;
            queue.settle(withdrawn.into_iter().map(|job| (job, Outcome::Pending)));
        }
    }

    fn settle(&mut self, queue: &Queue, site: &Site, jobs: impl ExactSizeIterator<Item = (Job, Verdict)>, again: bool) {
        queue.shared.metrics.count_events(&site.id, if again { "duplicate" } else { "counted" }, jobs.len());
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
