//! Times requests and short commands, and checks every answer.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Plan;
use crate::report::{self, Table};
use crate::rig::{Reply, Rig};

pub const REPEATS: u32 = 21;
/// A case is not repeated once it has taken this long.
const ENOUGH: Duration = Duration::from_millis(400);

/// What an answer must be. Places in JSON are pointers.
pub enum Check<'a> {
    Is(&'a str, Value),
    /// An estimate of this figure.
    Near(&'a str, usize),
    /// What a member of each item of a list adds up to.
    Sum(&'a str, &'a str, usize),
    Items(&'a str, usize),
    Lines(usize),
    Has(&'a str),
}

pub fn is(pointer: &str, value: impl Into<Value>) -> Check<'_> {
    Check::Is(pointer, value.into())
}

impl Check<'_> {
    fn assert(&self, text: &str, json: &Value) {
        let at = |pointer: &str| json.pointer(pointer).unwrap_or_else(|| panic!("no {pointer} in {text:.300}"));
        let figure = |value: &Value| value.as_u64().unwrap() as usize;
        let items = |pointer: &str| at(pointer).as_array().unwrap().iter();
        match self {
            Self::Is(pointer, value) => assert_eq!(at(pointer), value, "{pointer}"),
            Self::Near(pointer, truth) => {
                assert!(figure(at(pointer)).abs_diff(*truth) <= 2 + truth / 30, "{} is not near {truth}", at(pointer))
            }
            Self::Sum(list, member, sum) => {
                assert_eq!(items(list).map(|item| figure(&item[member])).sum::<usize>(), *sum)
            }
            Self::Items(list, length) => assert_eq!(items(list).len(), *length, "{list}"),
            Self::Lines(lines) => assert_eq!(text.lines().count(), *lines, "{text:.300}"),
            Self::Has(part) => assert!(text.contains(part), "no {part} in {text:.300}"),
        }
    }
}

/// Returns the time that the answer took.
pub fn checked(reply: Reply, checks: &[Check]) -> Duration {
    let json = serde_json::from_str(&reply.text).unwrap_or_default();
    checks.iter().for_each(|check| check.assert(&reply.text, &json));
    reply.took
}

/// Fills one column of a table.
pub struct Stopwatch<'a> {
    pub rig: &'a Rig,
    pub plan: &'a Plan,
    pub table: &'a mut Table,
    pub column: &'a str,
}

impl Stopwatch<'_> {
    /// Enters the median of a case, which is given the number of its repeat and returns the time that counts.
    pub async fn time(&mut self, row: &str, mut case: impl AsyncFnMut(u32) -> Duration) {
        if !self.plan.wants(row) {
            return;
        }
        self.rig.redis.longest_call();
        let repeats = async {
            let (began, mut times) = (Instant::now(), Vec::new());
            for repeat in (0..REPEATS).take_while(|repeat| *repeat == 0 || began.elapsed() < ENOUGH) {
                times.push(case(repeat).await);
            }
            report::time(report::median(&mut times))
        };
        let median = report::attempt(&format!("{row}, {}", self.column), repeats).await;
        self.table.set(row, self.column, median.as_deref().unwrap_or("failed"));
        self.table.note_call(row, self.rig.redis.longest_call());
    }

    pub async fn send(&mut self, row: &str, [method, route, body]: [&str; 3], checks: &[Check<'_>]) {
        let rig = self.rig;
        self.time(row, async |_| checked(rig.send(method, route, body).await, checks)).await;
    }

    pub async fn get(&mut self, route: &str, checks: &[Check<'_>]) {
        self.send(&format!("`{route}`"), ["GET", route, ""], checks).await;
    }

    /// `{n}` in the line is the number of the repeat.
    pub async fn command(&mut self, line: &str, checks: &[Check<'_>]) {
        let rig = self.rig;
        let run = async |repeat: u32| {
            let finished = rig.command(&line.replace("{n}", &repeat.to_string())).await;
            checked(Reply { text: finished.output, took: finished.took }, checks)
        };
        self.time(&format!("`uvcount {}`", line.replace("{n}", "")), run).await;
    }
}
