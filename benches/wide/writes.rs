//! How fast each kind of write is, beside the recipe.

use std::io::Write;
use std::time::{Duration, Instant};

use crate::contender::{Round, Setup};
use crate::load::Connection;
use crate::recipe::Front;
use crate::report::{self, Table};
use crate::traffic::{Route, Twist};
use crate::{Plan, process};

/// A name, and the number of connections.
type Case = (&'static str, Setup, usize);

const BATCHES: Route = Route::Events(1000);
const NGINX: Setup = Setup::Recipe(Front::Nginx, 1);
const BEACONS: Setup = Setup::Uvcount(Route::Beacon, Twist::None);

const CASES: [Case; 22] = [
    ("The recipe behind nginx", NGINX, 128),
    ("The recipe behind nginx, two workers", Setup::Recipe(Front::Nginx, 2), 128),
    ("The recipe behind webdis", Setup::Recipe(Front::Webdis, 1), 128),
    ("The recipe behind webdis, two workers", Setup::Recipe(Front::Webdis, 2), 128),
    ("Beacons", BEACONS, 128),
    ("Beacons without IDs", Setup::Uvcount(Route::Beacon, Twist::NoIds), 128),
    ("Beacons with a page and a referrer", Setup::Uvcount(Route::Beacon, Twist::Pages), 128),
    ("Beacons with `keep_ids`", Setup::Uvcount(Route::Beacon, Twist::KeepIds), 128),
    ("Beacons to 1,000 sites", Setup::Uvcount(Route::Beacon, Twist::ManySites), 128),
    ("Beacons, all first visits", Setup::Uvcount(Route::Beacon, Twist::FirstVisits), 128),
    ("Pixels", Setup::Uvcount(Route::Pixel, Twist::None), 128),
    ("Single events with an `id`", Setup::Uvcount(Route::Events(1), Twist::EventIds), 128),
    ("Single late events", Setup::Uvcount(Route::Events(1), Twist::Late), 128),
    ("Batches", Setup::Uvcount(BATCHES, Twist::None), 4),
    ("Batches with pages and referrers", Setup::Uvcount(BATCHES, Twist::Pages), 4),
    ("Batches with `id`s", Setup::Uvcount(BATCHES, Twist::EventIds), 4),
    ("Batches, all first visits", Setup::Uvcount(BATCHES, Twist::FirstVisits), 4),
    ("Batches of late events", Setup::Uvcount(BATCHES, Twist::Late), 4),
    ("The recipe behind nginx, one connection", NGINX, 1),
    ("Beacons, one connection", BEACONS, 1),
    ("The recipe behind nginx, 1,000 connections", NGINX, 1000),
    ("Beacons, 1,000 connections", BEACONS, 1000),
];

/// Takes the cases in turn, each round on a fresh Redis. Gives each one's median round, with the longest call of any.
async fn race(plan: &Plan, cases: &[Case]) -> Vec<(Case, Round)> {
    let mut results = Vec::from_iter(cases.iter().map(|case| (*case, Vec::new())));
    for _ in 0..plan.rounds {
        for ((name, setup, connections), rounds) in &mut results {
            let round = async {
                let (contender, mut traffic) = setup.start().await;
                let round = Round::run(contender.target(), &mut traffic, *connections, plan.round).await;
                contender.audit(&traffic).await;
                round
            };
            rounds.extend(report::attempt(name, round).await);
        }
    }
    let median = |(case, mut rounds): (Case, Vec<Round>)| {
        let longest_call = rounds.iter().map(|round| round.longest_call).max()?;
        Some((case, Round { longest_call, ..*report::quantile(&mut rounds, 0.5, |round| round.rate) }))
    };
    results.into_iter().filter_map(median).collect()
}

pub async fn rates(plan: &Plan) {
    // A batch is held against the recipe at its best, which takes one event a request.
    let baseline_connections = |connections: usize| if connections == 4 { 128 } else { connections };
    let chosen = || CASES.iter().filter(|(name, ..)| plan.wants(name));
    let is_run = |(name, setup, connections): &Case| {
        let is_baseline_of = |(.., theirs): &Case| baseline_connections(*theirs) == *connections;
        plan.wants(name) || matches!(setup, Setup::Recipe(..)) && chosen().any(is_baseline_of)
    };
    let results = race(plan, &Vec::from_iter(CASES.into_iter().filter(is_run))).await;

    let mut table = Table::new("Load");
    for ((name, _, connections), round) in &results {
        round.enter(&mut table, name);
        for (column, front) in [("Rate against nginx", Front::Nginx), ("Against webdis", Front::Webdis)] {
            let baselines = results.iter().filter(|((_, setup, theirs), _)| {
                matches!(setup, Setup::Recipe(other, _) if *other == front)
                    && *theirs == baseline_connections(*connections)
            });
            if let Some(best) = baselines.map(|(_, round)| round).max_by(|one, other| one.rate.total_cmp(&other.rate)) {
                table.set(name, column, report::number(round.rate / best.rate));
                if front == Front::Webdis {
                    table.set(
                        name,
                        "CPU against webdis",
                        report::number(round.cpu.total().div_duration_f64(best.cpu.total())),
                    );
                }
            }
        }
    }
}

pub async fn fsync(plan: &Plan) {
    let cases = [("`everysec`", Setup::Private("everysec"), 128), ("`always`", Setup::Private("always"), 128)];
    let results = race(plan, &cases).await;
    let mut table = Table::new(format!("The private Redis, where an fsync takes {}", report::time(fsync_time())));
    for ((name, ..), round) in &results {
        round.enter(&mut table, name);
        table.set(name, "Rate against `everysec`", report::number(round.rate / results[0].1.rate));
    }
}

/// The median for appending 4 KiB, on the disk that the private Redis uses here.
fn fsync_time() -> Duration {
    let mut file = tempfile::tempfile().unwrap();
    let append = |_| {
        let began = Instant::now();
        file.write_all(&[1; 4096]).and_then(|()| file.sync_data()).unwrap();
        began.elapsed()
    };
    report::median(&mut Vec::from_iter((0..201).map(append)))
}

/// The servers take turns, with a pause before each request. Then they are left alone.
pub async fn idle(plan: &Plan) {
    const PAUSE: Duration = Duration::from_millis(2);
    let cases = [
        ("The recipe behind nginx", NGINX),
        ("uvcount", BEACONS),
        ("uvcount, private Redis", Setup::Private("always")),
    ];
    let mut servers = Vec::new();
    for (name, setup) in cases {
        let (contender, traffic) = setup.start().await;
        servers.push((name, Connection::open(contender.target().address).await, contender, traffic, Vec::new()));
    }
    let began = Instant::now();
    while began.elapsed() < plan.round * 3 {
        for (_, connection, _, traffic, times) in &mut servers {
            tokio::time::sleep(PAUSE).await;
            let (request, began) = (traffic.request(), Instant::now());
            assert!(tokio::time::timeout(Duration::from_secs(10), connection.exchange(&request)).await.unwrap());
            times.push(began.elapsed());
        }
    }
    let (before, rest) =
        (Vec::from_iter(servers.iter().map(|server| process::cpu(server.2.target().pid))), plan.round * 5);
    tokio::time::sleep(rest).await;

    let (mut table, baseline) = (Table::new("One beacon at a time"), report::median(&mut servers[0].4));
    for ((name, _, contender, traffic, mut times), before) in servers.into_iter().zip(before) {
        let (pid, median) = (contender.target().pid, report::median(&mut times));
        let (cpu, memory) = (process::cpu(pid) - before, process::memory(pid));
        table.note_call(name, contender.target().redis.longest_call());
        contender.audit(&traffic).await;
        table.set(name, "Median", report::time(median));
        table.set(name, "Against nginx", report::number(median.div_duration_f64(baseline)));
        table.set(name, "99th percentile", report::time(*report::quantile(&mut times, 0.99, |time| *time)));
        if name != cases[0].0 {
            table.set(name, "Idle memory", report::megabytes(memory));
            table.set(name, "Idle CPU", format!("{:.1}%", 100.0 * cpu.div_duration_f64(rest)));
        }
    }
}
