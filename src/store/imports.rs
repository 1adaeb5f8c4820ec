//! Reads import marks.
