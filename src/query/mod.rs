//! The read path: a file for each question, which plans its reads and shapes its answer.

pub mod accuracy;
mod count;
pub mod gauges;
mod ledger;
pub mod online;
pub mod series;
pub mod uv;

use crate::domain::site::Site;
use crate::store::Store;

/// What a question is asked of.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub store: &'a Store,
    pub site: &'a Site,
    pub now: i64,
}
