//! Feeds any bytes to the parsers of RDMO's messages, and to the check of a UCX address.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    rdmo_wire::exercise(bytes);
    dpa_ucx::check_address(bytes, None).ok();
});
