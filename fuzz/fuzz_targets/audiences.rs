//! An expression that is accepted can be evaluated, and is never true of someone who matches none of its terms.
#![no_main]

use uvcount::domain::audience::Expression;
use uvcount::domain::calendar::Day;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(expression) = Expression::parse(&String::from_utf8_lossy(data), Day(20_820)) {
        assert!(!expression.holds(0));
        // One visitor at a time agrees with 64 at once.
        let terms = data.iter().fold(0_u64, |terms, byte| terms.rotate_left(7) ^ u64::from(*byte));
        assert_eq!(expression.holds(terms), expression.evaluate(|term| terms >> term & 1) == 1);
    }
});
