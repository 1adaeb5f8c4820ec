//! The parsers, on bytes in memory, for fuzzing.

use super::read::{self, Hints, Line};
use crate::domain::calendar::Zone;

fn zone() -> Zone {
    Zone::parse("America/Santiago").expect("the zones are bundled")
}

/// Finds the format and reads every line, whether of a log, a table or JSON.
pub fn logs(data: &[u8]) {
    let _ = read::read(data, &Hints::default(), &zone(), &mut |_, line| {
        if let Line::Request(request, server) = line {
            let _ = (request.reason_to_leave_out(), request.event(), server.client(request));
        }
        Ok(())
    });
}

pub fn dates(data: &[u8]) {
    read::dates::read(&String::from_utf8_lossy(data), &zone());
}
