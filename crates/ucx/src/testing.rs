//! What the unit tests share.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::{Config, EndpointOptions, Peer, Worker};

pub fn config() -> Config {
    Config { devices: Some("lo".into()), remote_memory: true, ..Config::default() }
}

/// Two workers, and the first one's TCP connection to the second.
pub fn connected_pair() -> (Worker, Worker, Peer) {
    let [mut initiator, target] = [(); 2].map(|()| Worker::new(&config()).unwrap());
    let options = EndpointOptions { err_handling: false, reply_ep: false };
    // SAFETY: the address is a live worker's.
    let peer =
        unsafe { initiator.create_endpoint(&target.address(true).unwrap(), options) }.unwrap();
    (initiator, target, peer)
}

/// Calls `poll` until it gives a value.
#[track_caller]
pub fn eventually<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(30), "the wait has timed out");
    }
}

/// Runs the test `name` alone in a child process, with `variables` added to its environment.
#[track_caller]
pub fn run_in_child(name: &str, variables: &[(&str, &str)]) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", name, "--include-ignored", "--test-threads=1"])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{variables:?}: {output:?}");
}
