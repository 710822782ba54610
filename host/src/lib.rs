//! The programs of dpa-rs. This library exists for them and their tests, and is not a stable API.
#![forbid(unsafe_code)]
#![doc(hidden)]

mod deadline;
pub mod doctor;
pub mod inspect;
pub mod new;
pub mod ping_pong;
pub mod profile;
pub mod program;
pub mod rdma;
pub mod rdmo;
pub mod sdk;
pub mod test;
