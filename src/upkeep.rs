//! Chores that any instance may do: folding what is left of journals, forgetting old visitors, applying
//! changed retentions, and removing deleted sites.
//!
//! Each goes in small steps that are safe to repeat, so one that is cut short is simply taken up again. A lease on
//! the site keeps instances from doing the same work at once, and from deleting what a restore is still loading.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::domain::clock::Clock;
use crate::domain::site::Site;
use crate::identity::random_name;
use crate::ingest::fold::fold;
use crate::sites::Sites;
use crate::store::{Destination, Result, Store, StoreError};

const INTERVAL: Duration = Duration::from_secs(30);
const LEASE: Duration = Duration::from_secs(30);

pub struct Upkeep {
    store: Arc<Store>,
    sites: Arc<Sites>,
    clock: Clock,
    /// Held through a pass.
    lease_holder: Mutex<String>,
}

/// What a site's upkeep has caught up with.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Mark {
    version: u32,
    day: i32,
}

impl Upkeep {
    pub fn new(store: Arc<Store>, sites: Arc<Sites>, clock: Clock) -> Self {
        Self { store, sites, clock, lease_holder: Mutex::new(random_name()) }
    }

    /// Does chores as they fall due, for as long as it is polled.
    pub async fn run(&self) {
        loop {
            let _ = tokio::time::timeout(INTERVAL, self.sites.changed.notified()).await;
            if let Err(error) = self.pass().await {
                tracing::warn!("upkeep will be tried again: {error}");
            }
        }
    }

    /// Does whatever is due. A site whose chores fail holds up no other.
    pub async fn pass(&self) -> Result<()> {
        let mut outcome = self.purge_retired().await;
        let holder = self.lease_holder.lock().await;
        let marks = self.store.upkeep_marks::<Mark>().await?;
        for site in self.sites.snapshot().sites.values() {
            let due = Mark { version: site.version, day: site.zone().day_of(self.clock.now()).0 };
            let done = marks.of(site).copied().unwrap_or(Mark { version: 1, day: i32::MIN });
            if due.version > done.version || due.day > done.day {
                match self.leased(site, &holder, Some(due), self.tend(site, due.version > done.version)).await {
                    // The change brings a pass of its own.
                    Err(StoreError::SiteChanged) => {}
                    tended => outcome = outcome.and(tended),
                }
            }
        }
        outcome
    }

    /// Deletes the keys of removed sites, and of restores that were given up.
    pub async fn purge_retired(&self) -> Result<()> {
        let (holder, mut outcome) = (self.lease_holder.lock().await, Ok(()));
        for site in self.store.retired_sites().await? {
            outcome = outcome.and(self.leased(&site, &holder, None, self.purge(&site)).await);
        }
        outcome
    }

    async fn tend(&self, site: &Site, settings_changed: bool) -> Result<()> {
        for shard in self.store.shards(site) {
            let to = Destination { site, shard: &shard, now: self.clock.now() };
            fold(&self.store, &to).await?;
            if settings_changed {
                self.store.retime(&to).await?;
            }
            self.store.sweep(&to).await?;
        }
        Ok(())
    }

    async fn purge(&self, site: &Site) -> Result<()> {
        // A restore may have put it in view since the list was read. It cannot once this lease is held.
        if !self.store.is_retired(site).await? {
            return Ok(());
        }
        self.store.close(site).await?;
        for shard in self.store.shards(site) {
            self.store.purge(&Destination { site, shard: &shard, now: self.clock.now() }).await?;
        }
        self.store.forget_retired(site).await
    }

    async fn leased(
        &self,
        site: &Site,
        holder: &str,
        mark: Option<Mark>,
        chore: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let hold = || self.store.hold_lease(site, holder, LEASE.as_secs());
        if !hold().await? {
            return Ok(());
        }
        let keep_holding = async {
            loop {
                tokio::time::sleep(LEASE / 3).await;
                // A lost lease costs no more than work done twice.
                let _ = hold().await;
            }
        };
        let outcome = tokio::select! {
            outcome = chore => outcome,
            never = keep_holding => never,
        };
        self.store.return_lease(site, holder, mark.filter(|_| outcome.is_ok()).as_ref()).await?;
        outcome
    }
}
