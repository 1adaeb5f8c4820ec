//! No text makes the reader of dates panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| uvcount::transfer::import::fuzz::dates(data));
