//! The figures that a scrape reads from Redis.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::{Subject, accuracy};
use crate::domain::calendar::Days;
use crate::metrics::{Gauge, Reading};
use crate::sites::Sites;
use crate::store::Store;

/// Well inside a scrape's timeout, so that the queue can still be watched while Redis is silent.
const PATIENCE: Duration = Duration::from_secs(4);

pub async fn read(store: &Store, sites: &Sites, now: i64) -> Vec<Reading> {
    let site_readings =
        stream::iter(sites.snapshot().sites.values().cloned().collect::<Vec<_>>()).map(|site| async move {
            let today = Days::single(site.zone().day_of(now));
            let Ok(days) = accuracy::compare(Subject { store, site: &site, now }, today).await else { return vec![] };
            let label = || Some(site.id.to_string());
            let error = days.first().map(|today| (Gauge::EstimateError, label(), today.error()));
            let visitors = days.first().map_or(0, |today| today.exact);
            [(Gauge::VisitorsToday, label(), visitors as f64)].into_iter().chain(error).collect()
        });
    let site_readings = site_readings.buffer_unordered(4).take_until(tokio::time::sleep(PATIENCE)).concat();
    let (mut readings, servers, probe) = tokio::join!(site_readings, store.primaries(), store.probe_writes());

    readings.push((Gauge::RedisUp, None, f64::from(probe.is_ok())));
    for server in servers.unwrap_or_default() {
        let figures = [(Gauge::RedisMemory, server.memory), (Gauge::RedisKeys, server.keys)].into_iter();
        let figures = figures.chain(server.max_memory.map(|limit| (Gauge::RedisMaxMemory, limit)));
        readings.extend(figures.map(|(gauge, figure)| (gauge, Some(server.name.clone()), figure as f64)));
    }
    readings
}
