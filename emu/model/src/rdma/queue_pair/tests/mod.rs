//! Tests of the queue pair: two of them, joined by wires of encoded frames, with no device around them.

#[cfg(test)]
mod cases;
mod model;
mod rig;

pub use model::fuzz_queue_pair;
