//! No file makes the readers of logs, tables and JSON panic or hang.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| uvcount::transfer::import::fuzz::logs(data));
