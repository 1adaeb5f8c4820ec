//! uvcount counts unique visitors in Redis.
//!
//! A module imports only from the groups below its own. A visit travels `http → ingest → store`, and a question
//! `http → query → store`.
//!
//! | Group | Modules |
//! |---|---|
//! | Commands | `cli` |
//! | Wiring | [`server`] |
//! | Interfaces and chores | `http`, `upkeep`, `doctor` |
//! | Counting and reading | `ingest`, `query`, `visitors` |
//! | Registry | `sites` |
//! | Redis | `store`, `private_redis` |
//! | Helpers | `identity`, `classify`, `metrics` |
//! | Words | [`domain`] |

pub mod cli;

pub mod server;

mod doctor;
mod http;
mod upkeep;

mod ingest;
mod query;
mod visitors;

mod sites;

mod private_redis;
mod store;

mod classify;
mod identity;
mod metrics;

pub mod domain;
