//! Runs the server with many client processes, kills every tenth, and checks that nothing leaks.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doca::{Device, Meeting};
use kernels::SLOTS;

use crate::LIMIT;
use crate::server::Server;

/// The echo client joins first, and so has the first address.
const ECHO: &str = "1";
const MESSAGES: u64 = 40;
/// More than the free slots, so that some clients always wait for one.
const RUNNING_AT_ONCE: usize = SLOTS + 1;

/// A process of this program, which is killed on drop.
struct Process(Child);

impl Process {
    fn start(arguments: &[&str]) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        Ok(Self(command.args(arguments).stdout(Stdio::null()).spawn()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// What the server's process holds.
struct Usage {
    /// Resident memory, without the pages of the program's own file.
    memory_kib: u64,
    descriptors: usize,
    /// `None` on a card.
    device_objects: Option<usize>,
}

impl Usage {
    fn now() -> Result<Self> {
        let status = std::fs::read_to_string("/proc/self/status")?;
        let kib = |field: &str| -> Result<u64> {
            let (_, rest) = status.split_once(field).context("no figure of memory")?;
            Ok(rest.split_whitespace().next().unwrap_or_default().parse()?)
        };
        Ok(Self {
            memory_kib: kib("RssAnon:")? + kib("RssShmem:")?,
            descriptors: std::fs::read_dir("/proc/self/fd")?.count(),
            device_objects: doca::emu::live_objects(),
        })
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} KiB of memory, {} descriptors", self.memory_kib, self.descriptors)?;
        self.device_objects.map_or(Ok(()), |count| write!(f, ", {count} device objects"))
    }
}

struct Demo {
    server: Server,
    address: String,
    started: usize,
    killed: usize,
    /// How long the latest surviving client ran. A victim is killed within twice that.
    lifetime: Duration,
}

impl Demo {
    /// Serves until `count` clients are connected, and for long enough to see that stay so.
    fn settle(&mut self, count: usize) -> Result<()> {
        let (start, mut since) = (Instant::now(), Instant::now());
        while since.elapsed() < Duration::from_millis(300) {
            ensure!(start.elapsed() < LIMIT, "the server does not have {count} clients");
            self.server.step()?;
            if self.server.client_count() != count {
                since = Instant::now();
            }
        }
        Ok(())
    }

    /// Serves until `total` clients have been started in all, and have ended.
    fn serve(&mut self, total: usize) -> Result<Usage> {
        let mut running = Vec::new();
        while self.started < total || !running.is_empty() {
            while self.started < total && running.len() < RUNNING_AT_ONCE {
                self.started += 1;
                let kill_after = self
                    .started
                    .is_multiple_of(10)
                    .then(|| self.lifetime.mul_f64(2.0 * fastrand::f64()));
                // A victim goes on until it is killed.
                let messages = kill_after.map_or(MESSAGES, |_| u64::MAX).to_string();
                let process = Process::start(&["client", &self.address, ECHO, &messages])?;
                running.push((process, Instant::now(), kill_after));
            }
            self.server.step()?;
            for index in (0..running.len()).rev() {
                let (process, start, kill_after) = &mut running[index];
                if let Some(status) = process.0.try_wait()? {
                    ensure!(status.success(), "a client has failed: {status}");
                    self.lifetime = start.elapsed();
                } else if kill_after.is_some_and(|time| start.elapsed() >= time) {
                    self.killed += 1;
                } else {
                    continue;
                }
                running.swap_remove(index);
            }
        }
        self.settle(1)?;
        Usage::now()
    }
}

pub fn run(clients: usize) -> Result<()> {
    let meeting = Meeting::host("127.0.0.1:0")?;
    let address = meeting.address()?.to_string();
    let server = Server::start(&Device::first_with_dpa()?, meeting)?;
    let _echo = Process::start(&["echo", &address])?;
    let mut demo =
        Demo { server, address, started: 0, killed: 0, lifetime: Duration::from_millis(100) };
    demo.settle(1)?;

    let warm_up = clients.min(20).max(clients / 10);
    let before = demo.serve(warm_up)?;
    let after = demo.serve(clients)?;
    let (survivors, counters) = (clients - demo.killed, demo.server.counters()?);
    println!(
        "{SLOTS} slots served {clients} clients: {} were killed, and {survivors} checked every reply",
        demo.killed
    );
    println!("{counters:?}\nafter {warm_up} clients: {before}\nafter {clients} clients: {after}");
    ensure!(counters.delivered >= 2 * MESSAGES * survivors as u64, "messages are missing");
    let count = |usage: Usage| (usage.descriptors, usage.device_objects);
    ensure!(count(after) == count(before), "the server leaks");
    Ok(())
}
