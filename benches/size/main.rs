//! Memory in Redis and the time that reads take, through the built program's HTTP API.
//!
//! An argument chooses one part: `visitors`, `top`, `year` or `junk`. `UVCOUNT_TEST_SERVER` chooses the Redis.

mod breakdowns;
mod rig;
#[path = "../../tests/service/support/mod.rs"]
#[allow(dead_code)]
mod support;
mod visitors;

#[tokio::main]
async fn main() {
    let chosen = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let wants = |part: &str| chosen.as_ref().is_none_or(|chosen| chosen == part);
    if wants("visitors") {
        visitors::run().await;
    }
    if wants("top") {
        breakdowns::top().await;
    }
    if wants("year") {
        breakdowns::year().await;
    }
    if wants("junk") {
        breakdowns::junk().await;
    }
}
