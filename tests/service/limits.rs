//! Clients that are slow, many or oversized, against the real process.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::assert_has;
use crate::events::gzip;
use crate::support::program::{Instance, Program};
use crate::support::redis::Redis;
use crate::support::service::Service;

const BEACON: &str = "POST /v1/sites/default/beacon HTTP/1.1\r\n";

async fn open(address: &str, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    // The server may have closed it already, to make room.
    let _ = stream.write_all(bytes.as_bytes()).await;
    stream
}

/// What the server says before it closes.
async fn last_words(mut stream: TcpStream) -> String {
    let mut words = String::new();
    tokio::time::timeout(Duration::from_secs(40), stream.read_to_string(&mut words)).await.unwrap().unwrap();
    words
}

fn peak_megabytes(instance: &Instance) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", instance.process.id())).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() * 1024 / 1_000_000
}

#[tokio::test]
async fn a_header_or_body_that_stalls_or_is_too_large_is_cut_off() {
    let service = Service::start().await;
    let requests = [
        format!("{BEACON}X-Slow"),
        format!("{BEACON}Content-Length: 20\r\n\r\n{{"),
        format!("{BEACON}Cookie: {}\r\n\r\n", "x".repeat(100_000)),
        format!("{BEACON}Transfer-Encoding: chunked\r\n\r\n20000\r\n{}", " ".repeat(0x20000)),
    ];
    let replies =
        join_all(requests.iter().map(async |request| last_words(open(&service.address, request).await).await)).await;
    let statuses: Vec<&str> = replies.iter().map(|reply| reply.split(' ').nth(1).unwrap_or("closed")).collect();
    assert_eq!(statuses, ["closed", "408", "431", "413"]);
    // A client that sends all of its body before it reads still gets the reason.
    service.post_events(vec![b' '; 40 << 20]).await.refused(413, "too_large", "16 MiB");
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_slow_connections_and_gzip_bombs_neither_fill_memory_nor_lock_others_out() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let redis = Redis::standalone("");
    let instance = Program::on(&redis.url).serve().await;
    let stalls = [
        format!("{BEACON}Cookie: {}", "x".repeat(32_000)),
        format!("{BEACON}Cookie: {}\r\nContent-Length: 65000\r\n\r\n{}", "x".repeat(30_000), " ".repeat(64_000)),
        format!("{BEACON}Content-Length: 65000\r\n\r\n{}", " ".repeat(2000)),
    ];
    let mut slow = Vec::new();
    for number in 0..10_000 {
        slow.push(open(&instance.address, &stalls[number / 3400]).await);
        if number % 500 == 0 {
            let newcomer = crate::support::api::Api::new(instance.address.clone());
            newcomer.beacon(json!({"visitor": number})).await.expect(204);
            newcomer.visits(0..1000, Value::Null).await;
        }
    }
    let bomb = gzip(&vec![b' '; 1 << 20]).repeat(1000);
    for reply in join_all((0..6).map(|_| instance.post_events(bomb.clone()))).await {
        reply.refused(413, "too_large", "inflated");
    }
    assert_has!(instance.uv("all").await, {"views": 20_020});
    println!("peak memory: {} MB", peak_megabytes(&instance));
    assert!(peak_megabytes(&instance) < 256);
}

#[tokio::test]
async fn unknown_site_names_cost_redis_no_call_each() {
    let redis = Redis::standalone("");
    let instance = Program::on(&redis.url).serve().await;
    let commands =
        || redis.nodes[0].run::<redis::InfoDict>("INFO stats").get::<u32>("total_commands_processed").unwrap();
    let before = commands();
    let beacon = async |number| instance.send("POST", &format!("/v1/sites/site{number}/beacon"), "").await.expect(404);
    join_all((0..1000).map(beacon)).await;
    assert!(commands() - before < 300, "{} commands", commands() - before);
    assert!(!instance.get("/metrics").await.text.contains("site1"));
}
