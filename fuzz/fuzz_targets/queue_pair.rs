//! Runs two queue pairs through any sequence of posts, deliveries, damaged frames and lost peers.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| dpa_emu::fuzz_queue_pair(bytes));
