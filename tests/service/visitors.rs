//! Lists, tags, audiences and erasure. `model` holds them against sets.

mod erasure;
mod lists;
mod tags;

use serde_json::{Value, json};

use crate::support::service::Service;

async fn keeping_ids() -> Service<'static> {
    let service = Service::start().await;
    assert_eq!(service.configure(json!({"keep_ids": true})).await["visitor_days"], 35);
    service
}

fn ids(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["id"].as_str().unwrap()).collect()
}

async fn audience(service: &Service<'_>, q: &str) -> Value {
    service.read(&format!("audience?q={q}")).await["visitors"].take()
}
