//! A period that is accepted runs forwards, and means the same when it is written out in dates.
#![no_main]

use uvcount::domain::calendar::Day;
use uvcount::domain::period::Period;

const TODAY: Day = Day(20_820);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(period @ Period::Days(days)) = Period::parse(&String::from_utf8_lossy(data), TODAY) {
        assert!(days.count() > 0);
        // The last week of 9998 ends in a year that cannot be written.
        if days.to.date().year() < 9999 {
            assert_eq!(Period::parse(&format!("{}..{}", days.from, days.to), TODAY), Ok(period));
        }
    }
});
