//! Rules that sort visitors' text into kinds. Nothing here does I/O.

pub mod agent;
