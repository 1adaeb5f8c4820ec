//! `uvcount doctor`

use super::{Failure, Output, print, table};
use crate::deployment::Deployment;
use crate::doctor::{Facts, Level};
use crate::domain::clock::Clock;

pub async fn run(deployment: Deployment) -> Output {
    // An evicting Redis is one of the things to report on.
    let connected = Deployment { allow_eviction: true, ..deployment }.connect(&Clock::System).await?;
    let snapshot = connected.sites.snapshot();
    let facts = Facts::gather(&connected.store, &snapshot.sorted_sites(), Clock::System.now()).await?;
    let findings = facts.findings();

    let lines = findings.iter().map(|(check, finding)| {
        let level = match finding.level {
            Level::Fine => "ok",
            Level::Note => "note",
            Level::Problem => "PROBLEM",
        };
        [level, check, &finding.text].map(String::from)
    });
    let sizes = facts.sites.iter().flat_map(|found| {
        found.census.kinds.iter().map(|(kind, (keys, bytes))| {
            let kilobytes = bytes.map_or("unknown".to_owned(), |bytes| bytes.div_ceil(1000).to_string());
            [found.site.id.to_string(), kind.to_string(), keys.to_string(), kilobytes]
        })
    });
    let heading = ["SITE", "KIND", "KEYS", "KB"].map(String::from);
    print(&format!("{}\n{}", table(lines), table([heading].into_iter().chain(sizes))))?;

    match findings.iter().filter(|(_, finding)| finding.level == Level::Problem).count() {
        0 => Ok(String::new()),
        1 => Err(Failure::Problems("1 thing".to_owned())),
        count => Err(Failure::Problems(format!("{count} things"))),
    }
}
