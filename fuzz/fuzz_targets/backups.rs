//! Reads the input as a file, as the blocks of a file, and as the records of a block.
//!
//! The last two get a right head and checksum, so that only the parser can refuse them.
#![no_main]

use uvcount::transfer::backup::{Fault, inspect};

fn file_of(blocks: &[u8]) -> Vec<u8> {
    let body = [&b"uvcount backup\n\0\x01\0\0\0\x01\0\0\0"[..], &[0; 40], blocks, &[0; 4]].concat();
    [&body[..], blake3::hash(&body).as_bytes(), &[0; 16]].concat()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = inspect(data);
    let _ = inspect(&file_of(data)[..]);

    let block = lz4_flex::block::compress_prepend_size(data);
    match inspect(&file_of(&[&(block.len() as u32).to_le_bytes(), &block[..]].concat())[..]) {
        Ok(_) => {}
        Err(Fault::Damaged(cause)) => assert!(!cause.contains("checksum"), "{cause}"),
        Err(fault) => panic!("the records were not reached: {fault}"),
    }
});
