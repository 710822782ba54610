//! Feeds any bytes to the parsers of descriptors, greetings and frames.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| dpa_emu::fuzz_parsers(bytes));
