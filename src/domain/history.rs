//! Reads a visitor's history record, as `migrations-lua/lib/history.lua` and `weeks.lua` write it. Questions about all
//! visitors decode records here, where that does not hold up Redis.

use super::calendar::Day;

const SHIFT: i32 = 16_384;

/// The record's days, latest first.
pub fn days(record: &[u8]) -> impl Iterator<Item = Day> {
    let (last, tokens) = record
        .split_first_chunk()
        .map_or((None, record), |(last, tokens)| (Some(i32::from(u16::from_be_bytes(*last)) - SHIFT), tokens));
    let weeks = tokens.iter().scan(last.unwrap_or(0).div_euclid(7), |week, token| {
        let (own, is_skip) = (*week, *token >= 128);
        *week -= if is_skip { i32::from(*token) - 127 } else { 1 };
        Some((own, if is_skip { 0 } else { *token }))
    });
    let days = weeks
        .flat_map(|(week, bits)| (0..7).rev().filter(move |day| bits >> day & 1 == 1).map(move |day| week * 7 + day));
    last.filter(|_| tokens.is_empty()).into_iter().chain(days).map(Day)
}
