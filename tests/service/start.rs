//! What stops the start, and what the message says to do.

use std::io::{BufRead, BufReader, Write};

use crate::support::SECRET;
use crate::support::program::Program;
use crate::support::redis::{Node, Redis, free_port};

#[tokio::test]
async fn data_is_opened_only_with_its_secret_and_by_a_release_that_knows_its_format() {
    let redis = Redis::standalone("");
    let program = Program::on(&redis.url);
    program.run("site list").await;
    let other = program.env("UVCOUNT_SECRET", "another-secret-0123456789");
    other.fails("serve", "written with another secret").await;
    other.env("UVCOUNT_PREFIX", "other").run("site list").await;

    let file = redis.nodes[0].folder.join("secret");
    std::fs::write(&file, format!("\u{feff}{SECRET}\r\n")).unwrap();
    program.env("UVCOUNT_SECRET", "").env("UVCOUNT_SECRET_FILE", file.to_str().unwrap()).run("site list").await;

    redis.nodes[0].run::<()>("HINCRBY uv:{registry}:meta format 1");
    program.fails("serve", "upgrade uvcount").await;
}

#[tokio::test]
async fn a_bad_setting_is_named() {
    let redis = Redis::standalone("");
    let taken = format!("127.0.0.1:{}", redis.nodes[0].port);
    for (name, value, words) in [
        ("UVCOUNT_SECRET", "", "UVCOUNT_SECRET is required"),
        ("UVCOUNT_SECRET", "short", "16 characters"),
        ("UVCOUNT_REDIS_URL", "localhost:6379", "must look like redis://"),
        ("UVCOUNT_PREFIX", "{uv}", "UVCOUNT_PREFIX"),
        ("UVCOUNT_TIMEZONE", "Mars", "IANA"),
        ("UVCOUNT_TRUSTED_PROXIES", "10.0.0.0/8,proxy", "\"proxy\" is not an address"),
        ("UVCOUNT_LISTEN", &taken, "set UVCOUNT_LISTEN"),
    ] {
        Program::on(&redis.url).env(name, value).fails("serve", words).await;
    }
}

#[tokio::test]
async fn a_redis_that_cannot_be_reached_is_named_without_its_password() {
    let locked = Node::start("requirepass right");
    for port in [free_port(), locked.port] {
        let message =
            Program::on(&format!("redis://:hunter2@127.0.0.1:{port}")).fails("serve", "UVCOUNT_REDIS_URL").await;
        assert!(message.contains(&port.to_string()) && !message.contains("hunter2"), "{message}");
    }
    Program::on(&format!("redis://:right@127.0.0.1:{}/3", locked.port)).run("site list").await;
}

#[tokio::test]
async fn an_evicting_redis_is_refused_unless_that_is_accepted() {
    let redis = Redis::standalone("maxmemory 100mb\nmaxmemory-policy volatile-lru");
    Program::on(&redis.url).fails("serve", "maxmemory-policy to noeviction").await;
    Program::on(&redis.url).env("UVCOUNT_ALLOW_EVICTION", "1").run("site list").await;
}

#[tokio::test]
async fn a_clusters_node_is_not_taken_for_a_whole_redis() {
    Program::on(&Node::start("cluster-enabled yes").url()).fails("serve", "redis+cluster://").await;
}

/// No package manager at hand has Redis 6, so this stands in for the one reply that is read before the refusal.
#[tokio::test]
async fn a_redis_before_7_is_refused() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
        for _ in lines.filter(|line| line.starts_with('*')) {
            stream.write_all(b"$22\r\nredis_version:6.2.14\r\n\r\n").unwrap();
        }
    });
    Program::on(&url).fails("serve", "version 6.2.14; upgrade").await;
}
