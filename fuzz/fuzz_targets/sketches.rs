//! A sketch that is accepted can be estimated, and keeps its registers through both encodings.
#![no_main]

use uvcount::domain::sketch::Sketch;

fn read(stored: &[u8]) -> Option<Sketch> {
    let mut sketch = Sketch::default();
    sketch.merge(stored).ok().map(|()| sketch)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // Few inputs have a dense sketch's exact length by chance.
    let dense: Vec<u8> =
        b"HYLL\0\0\0\0\0\0\0\0\0\0\0\0".iter().chain(data.iter().cycle().take(12_288)).copied().collect();
    for stored in [data, &dense] {
        let (sketch, rewritten) = (read(stored), Sketch::rewrite(stored).ok());
        assert_eq!(rewritten.is_some(), sketch.as_ref().is_some_and(Sketch::is_possible));
        let Some(sketch) = sketch else { continue };
        sketch.estimate();
        for encoded in rewritten.into_iter().chain([sketch.encode()]) {
            assert_eq!(read(&encoded).expect("it was just encoded").encode(), sketch.encode());
        }
    }
});
