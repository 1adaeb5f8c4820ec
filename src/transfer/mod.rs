//! Brings data in from files, and takes it out.

pub mod backup;
pub mod import;
