pub mod api;
pub mod contract;
pub mod load;
pub mod program;
pub mod proxy;
pub mod redis;
pub mod service;

use std::time::{Duration, Instant};

pub const SECRET: &str = "a-secret-for-the-tests-0123456789";
pub const ADMIN: &str = "an-admin-token-for-the-tests";
pub const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
pub const DAY: i64 = 86_400;

/// Waits for something that another process does in its own time.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn instant(text: &str) -> i64 {
    text.parse::<jiff::Timestamp>().unwrap().as_second()
}

/// Asserts that a JSON object has these members, whatever else it has.
#[macro_export]
macro_rules! assert_has {
    ($actual:expr, $expected:tt) => {{
        let (actual, expected) = (&$actual, serde_json::json!($expected));
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(actual.get(name), Some(value), "{name} in {actual}");
        }
    }};
}
