use serde_json::Value;

use crate::support::program::Program;
use crate::support::redis::Redis;

fn line<'a>(report: &'a str, check: &str) -> &'a str {
    report.lines().find(|line| line.split_once(' ').is_some_and(|(_, rest)| rest.trim().starts_with(check))).unwrap()
}

#[tokio::test]
async fn a_sound_deployment_passes_and_shows_where_its_memory_goes() {
    let folder = tempfile::tempdir().unwrap();
    let program = Program::private(folder.path());
    program.serve().await.visits(0..3000, Value::Null).await;
    let report = program.run("doctor").await;
    assert!(
        line(&report, "persistence").starts_with("ok") && line(&report, "estimates").contains("over 1 exact"),
        "{report}"
    );
    let kilobytes: u32 = line(&report, "history").rsplit(' ').next().unwrap().parse().unwrap();
    assert!((42..66).contains(&kilobytes), "{report}");
}

#[tokio::test]
async fn each_thing_that_is_wrong_is_named_with_what_to_change() {
    let redis = Redis::standalone("hash-max-listpack-entries 16");
    let (node, program) = (&redis.nodes[0], Program::on(&redis.url));
    program.serve().await.visits(0..3000, Value::Null).await;
    let key = |kind: &str| redis.keys("uv").into_keys().find(|key| key.contains(kind)).unwrap();
    node.run::<()>(&format!("PERSIST {}", key("}:day:")));
    node.run::<()>(&format!("DEL {}", key(":hll:all")));
    let stall = "local function now() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end local began = now() while now() - began < 3e5 do end";
    redis::cmd("EVAL").arg(stall).arg(0).exec(&mut node.connect()).unwrap();
    node.run::<()>("CONFIG SET maxmemory-policy allkeys-lru");

    let (passed, report, errors) = program.outcome("doctor").await;
    assert!(!passed && errors.contains("6 things"), "{report}{errors}");
    for (check, words) in [
        ("eviction", "noeviction"),
        ("persistence", "appendonly yes"),
        ("slow log", "SLOWLOG"),
        ("listpacks", "hash-max-listpack-entries"),
        ("deadlines", ":day:"),
        ("estimates", "evicted or deleted"),
    ] {
        assert!(line(&report, check).starts_with("PROBLEM") && line(&report, check).contains(words), "{report}");
    }

    node.run::<()>("CONFIG SET maxmemory-policy noeviction maxmemory 1");
    node.run::<()>("ACL SETUSER default -config -slowlog -memory");
    let (_, report, _) = program.outcome("doctor").await;
    for (check, words) in
        [("writes", "OOM"), ("memory", "raise it"), ("listpacks", "not compact"), ("slow log", "blocked")]
    {
        assert!(line(&report, check).contains(words), "{report}");
    }
}
