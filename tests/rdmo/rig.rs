//! A target with its worker, and ways to find and measure processes.

use std::fs;

use doca::Device;
use doca::urom::Service;
use rdmo::{Admission, Endpoint, Error, Initiator, Options, Reason, Target};

use crate::support::{PATIENCE, eventually};

/// Values of `UCX_TLS`, and the transport that each gives.
pub const TRANSPORTS: [(&str, &str); 2] = [("tcp", "tcp"), ("posix,cma", "posix")];

pub fn options() -> Options {
    let mut options = Options::default();
    options.timeout = PATIENCE;
    options
}

pub fn service() -> Service {
    Service::open(&Device::first().unwrap()).unwrap()
}

pub fn target() -> Target {
    Target::new(&service(), &options()).unwrap()
}

pub fn shared_target(service: &Service, id: u64) -> rdmo::Result<Target> {
    let mut options = options();
    (options.worker_id, options.target_id) = (Some(7), id);
    Target::new(service, &options)
}

pub fn join(target: &Target) -> (Admission, Initiator) {
    let endpoint = Endpoint::new(&options()).unwrap();
    (target.admit(endpoint.address()).unwrap(), endpoint.connect(target.worker_address()).unwrap())
}

/// Flushes, expects a refusal, and recovers from it.
#[track_caller]
pub fn refusal(initiator: &mut Initiator) -> (u64, Reason) {
    let Err(Error::Refused { request, reason, .. }) = initiator.flush() else {
        panic!("nothing was refused")
    };
    assert!(initiator.flush().is_err(), "a second flush has succeeded");
    initiator.recover().unwrap();
    (request, reason)
}

pub fn children(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> =
        threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).map(|it| it.parse().unwrap()).collect()
}

/// The service that `process` has started, and the worker of that.
pub fn helpers(process: u32) -> (u32, u32) {
    eventually("a worker runs", || {
        children(process).into_iter().find_map(|it| Some((it, *children(it).first()?)))
    })
}

pub fn has_ended(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |it| it.contains(") Z "))
}
