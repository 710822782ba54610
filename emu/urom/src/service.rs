//! A service: it starts a worker for a host, or hands the host to one that runs. A worker ends with
//! its last channel.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};

use crate::channel::{Channel, Event, Listed, PATIENCE, Start, Wish};
use crate::plugin::{self, Source};
use crate::role::{self, Role};

/// Of workers and callers together, and of the channels of one worker.
const MOST: usize = 256;
/// How long a worker has to end by itself.
pub(crate) const GRACE: Duration = Duration::from_secs(1);
/// What a host on the network may set. Most others would let it run any code here.
const HARMLESS: [&str; 3] = ["UCX_LOG_LEVEL", "UCX_NET_DEVICES", "UCX_TLS"];

struct Running {
    id: Option<u64>,
    plugins: u64,
    door: Arc<Channel>,
    channels: usize,
}

struct Service {
    plugins: Vec<(Listed, Source)>,
    /// What UCX may use in a worker, unless a variable says so.
    devices: String,
    is_local: bool,
    /// By process id, or nothing once the service is ending.
    workers: Mutex<Option<BTreeMap<u32, Running>>>,
    callers: AtomicUsize,
}

impl Service {
    fn check(&self, start: &Start) -> Result<(), String> {
        let known = self.plugins.iter().fold(0, |all, it| all | it.0.id);
        if start.plugins & !known != 0 {
            return Err(format!("the service has no plugins {:#x}", start.plugins & !known));
        }
        match start.variables.iter().find(|it| !self.is_local && !HARMLESS.contains(&&it.0[..])) {
            Some((name, _)) => {
                Err(format!("over the network only {} may be set, not {name}", HARMLESS.join(", ")))
            }
            None => Ok(()),
        }
    }

    /// If it starts a worker, it returns once that has ended.
    fn provide(&self, channel: &mut Option<Channel>, mut start: Start) -> io::Result<()> {
        self.check(&start).map_err(io::Error::other)?;
        let mut guard = self.workers.lock();
        let workers = guard.as_mut().ok_or_else(|| io::Error::other("the service is ending"))?;
        let mut hand_to = |door: &Channel| channel.take().map_or(Ok(()), |it| door.hand_over(&it));
        if let Some(running) = workers.values_mut().find(|it| it.id.is_some() && it.id == start.id)
        {
            if start.plugins & !running.plugins != 0 || running.channels >= MOST {
                return Err(io::Error::other(
                    "the worker with that id lacks one of the plugins, or is full",
                ));
            }
            return hand_to(&running.door).map(|()| running.channels += 1);
        }
        if std::env::var_os("UCX_NET_DEVICES").is_none() {
            start.variables.insert(0, ("UCX_NET_DEVICES".into(), self.devices.clone()));
        }
        let plugins = self.plugins.iter().filter(|it| it.0.id & start.plugins != 0);
        let plugins = plugins.map(|(listed, source)| (listed.id, source.clone())).collect();
        let (mut child, door) =
            role::spawn(&Role::Worker { plugins, cpus: start.cpus }, &start.variables)?;
        let (door, process) = (Arc::new(door), child.id());
        let mut is_used = hand_to(&door).is_ok();
        workers.insert(
            process,
            Running { id: start.id, plugins: start.plugins, door: door.clone(), channels: 1 },
        );
        drop(guard);
        loop {
            is_used = is_used && door.receive::<()>(None).is_ok();
            let mut guard = self.workers.lock();
            let Some(workers) = guard.as_mut() else { break };
            workers
                .entry(process)
                .and_modify(|it| it.channels = if is_used { it.channels - 1 } else { 0 });
            if workers.extract_if(process..=process, |_, it| it.channels == 0).count() > 0 {
                break;
            }
        }
        door.finish();
        // At once, since UCX takes a process that has not been reaped for alive.
        role::reap(&mut child, GRACE);
        Ok(())
    }

    fn attend(&self, channel: Channel) -> io::Result<()> {
        match channel.receive(Some(PATIENCE))? {
            Wish::Plugins => {
                channel.send(&Event::Plugins(self.plugins.iter().map(|it| it.0.clone()).collect()))
            }
            Wish::Worker(start) => {
                let mut channel = Some(channel);
                let refusal = self
                    .provide(&mut channel, start)
                    .err()
                    .map(|error| Event::Refused(error.to_string()));
                channel.zip(refusal).map_or(Ok(()), |(channel, refusal)| channel.send(&refusal))
            }
        }
    }

    fn run(devices: String, is_local: bool, channels: impl Iterator<Item = Channel>) {
        let (workers, callers) = (Mutex::new(Some(BTreeMap::new())), AtomicUsize::new(0));
        let service = &Self { plugins: plugin::find(), devices, is_local, workers, callers };
        std::thread::scope(|scope| {
            for channel in channels.filter(|_| service.callers.load(Relaxed) < MOST) {
                service.callers.fetch_add(1, Relaxed);
                let attend = move || {
                    if let Err(error) = service.attend(channel) {
                        crate::warn(format_args!("a caller is turned away: {error}"));
                    }
                    service.callers.fetch_sub(1, Relaxed);
                };
                if std::thread::Builder::new().spawn_scoped(scope, attend).is_err() {
                    service.callers.fetch_sub(1, Relaxed);
                }
            }
            service.workers.lock().take().into_iter().flatten().for_each(|(_, it)| it.door.cut());
        });
    }
}

/// Serves the one host that has started this process.
pub(crate) fn serve_locally(door: &Channel, devices: String) {
    Service::run(devices, true, std::iter::from_fn(|| door.take_over()));
}

/// Serves whoever connects, until `stop` says so. Its workers have UCX use the network `devices`.
///
/// It trusts its callers: each can have a worker read and write memory wherever UCX reaches.
pub fn serve(listener: &TcpListener, devices: &str, stop: impl Fn() -> bool) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let look = Duration::from_millis(100).try_into().ok();
    let accept = || {
        poll(&mut [PollFd::new(listener, PollFlags::IN)], look.as_ref()).ok();
        Channel::new(listener.accept().ok()?.0.into()).ok()
    };
    Service::run(devices.into(), false, std::iter::from_fn(|| (!stop()).then(accept)).flatten());
    Ok(())
}
