//! Counts the visits in access logs and tables.

#[derive(Debug, thiserror::Error)]
pub enum Error {}
