//! Everything that is stored, to and from one file.

#[derive(Debug, thiserror::Error)]
pub enum Error {}
