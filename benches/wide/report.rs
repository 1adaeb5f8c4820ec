//! Tables on standard output, and failed cases on standard error.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::FutureExt;

static FAILED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Runs a case. One that fails gives no figure and fails the run, but does not cost the cases after it.
pub async fn attempt<T>(name: &str, case: impl Future<Output = T>) -> Option<T> {
    let outcome = AssertUnwindSafe(case).catch_unwind().await.ok();
    if outcome.is_none() {
        FAILED.lock().unwrap().push(name.to_owned());
    }
    outcome
}

pub fn verdict() -> ExitCode {
    let failed = FAILED.lock().unwrap();
    failed.iter().for_each(|name| eprintln!("Failed: {name}"));
    if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Rows and columns stand in the order of their first use. Printed when dropped, so also after a failure.
pub struct Table {
    title: String,
    rows: Vec<String>,
    columns: Vec<String>,
    cells: HashMap<(usize, usize), String>,
    /// By row; it makes the last column.
    longest_calls: HashMap<usize, Duration>,
}

impl Table {
    pub fn new(title: impl ToString) -> Self {
        let (cells, longest_calls) = Default::default();
        Self { title: title.to_string(), rows: vec![], columns: vec![], cells, longest_calls }
    }

    pub fn set(&mut self, row: &str, column: &str, value: impl ToString) {
        self.cells.insert((place(&mut self.rows, row), place(&mut self.columns, column)), value.to_string());
    }

    pub fn note_call(&mut self, row: &str, call: Duration) {
        let longest = self.longest_calls.entry(place(&mut self.rows, row)).or_default();
        *longest = call.max(*longest);
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        if self.rows.is_empty() {
            return;
        }
        for (row, call) in std::mem::take(&mut self.longest_calls) {
            self.set(&self.rows[row].clone(), "Longest Redis call", redis_call(call));
        }
        println!("| {} | {} |\n|---|{}", self.title, self.columns.join(" | "), "---|".repeat(self.columns.len()));
        for (row, name) in self.rows.iter().enumerate() {
            let cells = (0..self.columns.len()).map(|column| self.cells.get(&(row, column)).map_or("", String::as_str));
            println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
        }
        println!();
    }
}

fn place(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    })
}

/// The item that this share of the others does not exceed.
pub fn quantile<T, K: PartialOrd>(items: &mut [T], share: f64, key: impl Fn(&T) -> K) -> &T {
    items.sort_by(|one, other| key(one).partial_cmp(&key(other)).unwrap());
    &items[((items.len() - 1) as f64 * share).round() as usize]
}

pub fn median(times: &mut [Duration]) -> Duration {
    *quantile(times, 0.5, |time| *time)
}

/// Three significant digits, or the whole number with commas.
pub fn number(value: impl Into<f64>) -> String {
    match value.into() {
        value @ 999.5.. => format!("{},{:03}", count(value.round() as u32 / 1000), value.round() as u32 % 1000),
        value @ 99.95.. => format!("{value:.0}"),
        value @ 9.995.. => format!("{value:.1}"),
        value => format!("{value:.2}"),
    }
}

pub fn count(value: u32) -> String {
    if value < 1000 { value.to_string() } else { number(value) }
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{} s", number(seconds)),
        seconds @ 0.001.. => format!("{} ms", number(seconds * 1e3)),
        seconds => format!("{} µs", number(seconds * 1e6)),
    }
}

pub fn redis_call(call: Duration) -> String {
    if call.is_zero() { "< 1 ms".to_owned() } else { time(call) }
}

pub fn megabytes(bytes: f64) -> String {
    format!("{} MB", number(bytes / 1e6))
}
