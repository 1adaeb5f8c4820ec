//! A visitor's entry in a day's list, as `migrations-lua/lib/list.lua` keeps it.

use super::visit::SealedId;

#[derive(Debug, Clone)]
pub struct ListEntry {
    /// Seconds since the day began.
    pub first: u32,
    pub last: u32,
    pub id: SealedId,
}

impl ListEntry {
    pub fn encode(&self) -> Vec<u8> {
        [&self.first.to_be_bytes()[1..], &self.last.to_be_bytes()[1..], &self.id.0].concat()
    }

    pub fn decode(stored: &[u8]) -> Option<Self> {
        let (first, last, id) = (Self::first_of(stored)?, Self::first_of(stored.get(3..)?)?, &stored[6..]);
        Some(Self { first, last, id: SealedId(id.into()) })
    }

    /// An encoded entry's `first`.
    pub fn first_of(stored: &[u8]) -> Option<u32> {
        stored.first_chunk().map(|&[high, middle, low]| u32::from_be_bytes([0, high, middle, low]))
    }
}
