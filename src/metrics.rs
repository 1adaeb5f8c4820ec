//! The instruments. No label takes its value from a visitor's input.

use std::sync::Mutex;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
    exponential_buckets,
};

use crate::domain::site::SiteId;

pub struct Metrics {
    registry: Registry,
    events: IntCounterVec,
    visitors_today: Mutex<IntGaugeVec>,
    pub queue_events: IntGauge,
    pub write_seconds: Histogram,
    pub write_events: Histogram,
    pub write_retries: IntCounter,
    pub read_seconds: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        Self::declare().expect("the instruments are well formed")
    }

    fn declare() -> prometheus::Result<Self> {
        let registry = Registry::new();
        fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
            registry.register(Box::new(collector.clone()))?;
            Ok(collector)
        }
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("uvcount");
        let histogram = |name: &str, help: &str, buckets: Vec<f64>| {
            add(&registry, Histogram::with_opts(HistogramOpts::from(opts(name, help)).buckets(buckets))?)
        };
        let gauge = |name: &str, help: &str| add(&registry, IntGauge::with_opts(opts(name, help))?);
        let seconds = exponential_buckets(0.000_125, 2.0, 15)?;

        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::new(
            std::process::id() as _,
            "uvcount",
        )))?;
        let events = opts("events_total", "Events, by what became of them.");
        let visitors = opts("visitors_today", "The site's visitors today; the same on every instance.");
        let retries = opts("write_retries_total", "Writes that failed and were sent again.");
        Ok(Self {
            events: add(&registry, IntCounterVec::new(events, &["site", "outcome"])?)?,
            visitors_today: Mutex::new(add(&registry, IntGaugeVec::new(visitors, &["site"])?)?),
            queue_events: gauge("queue_events", "Events that this instance holds and Redis does not yet.")?,
            write_seconds: histogram("write_seconds", "How long a write to Redis took.", seconds.clone())?,
            write_events: histogram("write_events", "Events stored by one write.", exponential_buckets(1.0, 2.0, 12)?)?,
            write_retries: add(&registry, IntCounter::with_opts(retries)?)?,
            read_seconds: histogram("read_seconds", "How long a question took to answer.", seconds)?,
            registry,
        })
    }

    /// `outcome` is `counted`, `duplicate`, a reason for leaving an event out, or an error's code.
    pub fn count_events(&self, site: &SiteId, outcome: &'static str, events: usize) {
        if events > 0 {
            self.events.with_label_values(&[site.as_str(), outcome]).inc_by(events as u64);
        }
    }

    pub fn render(&self, visitors_today: &[(String, u64)]) -> String {
        // Held to the end, so that another scrape cannot empty the gauges in between.
        let gauges = self.visitors_today.lock().expect("no holder panics");
        gauges.reset();
        for (site, visitors) in visitors_today {
            gauges.with_label_values(&[site]).set(*visitors as i64);
        }
        TextEncoder::new().encode_to_string(&self.registry.gather()).expect("the instruments are well formed")
    }
}
