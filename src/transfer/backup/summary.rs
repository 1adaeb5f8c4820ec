//! What a backup wrote, or a restore loaded.

use serde::Serialize;

use crate::domain::site::{Site, SiteId};
use crate::store::archive::Entry;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// When the backup began, in RFC 3339.
    pub created: String,
    pub bytes: u64,
    pub sites: Vec<SiteSummary>,
    pub tokens: usize,
    /// The longest that a backup held a shard's writes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest_pause_ms: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct SiteSummary {
    pub id: SiteId,
    #[serde(flatten)]
    pub count: Count,
}

impl SiteSummary {
    pub(super) fn new(site: &Site, count: Count) -> Self {
        Self { id: site.id.clone(), count }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Count {
    pub keys: u64,
    pub has_data: bool,
    #[serde(skip)]
    last_key: String,
}

impl Count {
    pub(super) fn note(&mut self, entry: &Entry) {
        // A large hash has several entries in a row, and an empty shard has only its State.
        self.keys += u64::from(entry.name() != self.last_key || entry.is_state());
        entry.name().clone_into(&mut self.last_key);
        self.has_data = self.has_data || entry.is_data();
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.keys += other.keys;
        self.has_data |= other.has_data;
    }
}
