//! The service process. It starts a worker for a host, or passes the host's channel to a running
//! worker. A worker exits when its last channel closes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};

use crate::channel::{Channel, Event, IO_TIMEOUT, PluginInfo, Request, Start};
use crate::plugin::{self, Source};
use crate::role::{self, Role};

/// The limit on a service's workers and pending connections together, and on one worker's channels.
const MAX_CONNECTIONS: usize = 256;
/// How long a worker has to exit before it is killed.
pub(crate) const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// The variables that a remote host may set. Most others would let it run arbitrary code here.
const REMOTE_VARIABLES: [&str; 3] = ["UCX_LOG_LEVEL", "UCX_NET_DEVICES", "UCX_TLS"];

struct RunningWorker {
    id: Option<u64>,
    group: u32,
    plugins: u64,
    control: Arc<Channel>,
    channels: usize,
}

struct Service {
    plugins: Vec<(PluginInfo, Source)>,
    /// The workers' default for `UCX_NET_DEVICES`.
    devices: String,
    is_local: bool,
    /// The running workers by process ID, or `None` once the service is shutting down.
    workers: Mutex<Option<BTreeMap<u32, RunningWorker>>>,
    /// The number of threads in `handle_connection`.
    connections: AtomicUsize,
}

impl Service {
    fn check(&self, start: &Start) -> Result<(), String> {
        let known = self.plugins.iter().fold(0, |mask, (info, _)| mask | info.id);
        if start.plugins & !known != 0 {
            return Err(format!("the service has no plugins {:#x}", start.plugins & !known));
        }
        let is_allowed = |name: &str| self.is_local || REMOTE_VARIABLES.contains(&name);
        match start.variables.iter().find(|(name, _)| !is_allowed(name)) {
            Some((name, _)) => Err(format!(
                "over the network only {} may be set, not {name}",
                REMOTE_VARIABLES.join(", ")
            )),
            None => Ok(()),
        }
    }

    /// Takes `channel` and passes it to the worker that `start` asks for. If that starts a new
    /// worker, this returns only after the worker has exited.
    fn assign_worker(
        &self,
        channel: &mut Option<Channel>,
        mut start: Start,
        group: u32,
    ) -> io::Result<()> {
        self.check(&start).map_err(io::Error::other)?;
        let mut guard = self.workers.lock();
        let workers = guard.as_mut().ok_or_else(|| io::Error::other("the service is ending"))?;
        let mut pass_to = |control: &Channel| match channel.take() {
            Some(channel) => control.send_channel(&channel),
            None => Ok(()),
        };
        if let Some(running) =
            workers.values_mut().find(|worker| worker.id.is_some() && worker.id == start.id)
        {
            if start.plugins & !running.plugins != 0 || running.channels >= MAX_CONNECTIONS {
                return Err(io::Error::other(
                    "the worker with that id lacks one of the plugins, or is full",
                ));
            }
            return pass_to(&running.control).map(|()| running.channels += 1);
        }
        if std::env::var_os("UCX_NET_DEVICES").is_none() {
            start.variables.insert(0, ("UCX_NET_DEVICES".into(), self.devices.clone()));
        }
        let plugins = self.plugins.iter().filter(|(info, _)| info.id & start.plugins != 0);
        let plugins = plugins.map(|(info, source)| (info.id, source.clone())).collect();
        let (mut child, control) =
            role::spawn(&Role::Worker { plugins, cpus: start.cpus }, &start.variables)?;
        let control = Arc::new(control);
        let process = child.id();
        let mut is_reachable = pass_to(&control).is_ok();
        workers.insert(
            process,
            RunningWorker {
                id: start.id,
                group,
                plugins: start.plugins,
                control: control.clone(),
                channels: 1,
            },
        );
        drop(guard);
        // The worker sends one empty frame for each channel that closes.
        loop {
            is_reachable = is_reachable && control.receive::<()>(None).is_ok();
            let mut guard = self.workers.lock();
            let Some(workers) = guard.as_mut() else { break };
            let Some(worker) = workers.get_mut(&process) else { break };
            worker.channels = if is_reachable { worker.channels - 1 } else { 0 };
            if worker.channels == 0 {
                workers.remove(&process);
                break;
            }
        }
        control.finish();
        // Reap promptly: to UCX, a zombie process still looks alive.
        role::reap(&mut child, EXIT_TIMEOUT);
        Ok(())
    }

    fn handle_connection(&self, channel: Channel) -> io::Result<()> {
        let (start, group) = match channel.receive(Some(IO_TIMEOUT))? {
            Request::Plugins => {
                let plugins = self.plugins.iter().map(|(info, _)| info.clone()).collect();
                return channel.send(&Event::Plugins(plugins));
            }
            Request::Group(group) => return channel.send(&self.workers_of(group)),
            Request::Worker(start) => (start, 0),
            Request::WorkerOfGroup(start, group) => (start, group),
        };
        let mut channel = Some(channel);
        match (self.assign_worker(&mut channel, start, group), channel) {
            (Err(error), Some(channel)) => channel.send(&Event::Refused(error.to_string())),
            _ => Ok(()),
        }
    }

    fn workers_of(&self, group: u32) -> BTreeSet<u64> {
        let workers = self.workers.lock();
        let all = workers.iter().flat_map(BTreeMap::values);
        all.filter(|worker| worker.group == group).filter_map(|worker| worker.id).collect()
    }

    fn run(devices: String, is_local: bool, channels: impl Iterator<Item = Channel>) {
        let workers = Mutex::new(Some(BTreeMap::new()));
        let connections = AtomicUsize::new(0);
        let service = &Self { plugins: plugin::find(), devices, is_local, workers, connections };
        std::thread::scope(|scope| {
            for channel in channels.filter(|_| service.connections.load(Relaxed) < MAX_CONNECTIONS)
            {
                service.connections.fetch_add(1, Relaxed);
                let handle = move || {
                    if let Err(error) = service.handle_connection(channel) {
                        crate::warn(format_args!("a connection is dropped: {error}"));
                    }
                    service.connections.fetch_sub(1, Relaxed);
                };
                if std::thread::Builder::new().spawn_scoped(scope, handle).is_err() {
                    service.connections.fetch_sub(1, Relaxed);
                }
            }
            let workers = service.workers.lock().take().unwrap_or_default();
            for worker in workers.into_values() {
                worker.control.cut();
            }
        });
    }
}

/// Serves the one host that has started this process.
pub(crate) fn serve_locally(control: &Channel, devices: String) {
    Service::run(devices, true, std::iter::from_fn(|| control.receive_channel()));
}

/// Runs a service for every host that connects, until `stop` returns true. UCX in its workers uses
/// the network `devices`.
///
/// The service trusts its hosts: each can make a worker read and write memory wherever UCX reaches.
pub fn serve(listener: &TcpListener, devices: &str, stop: impl Fn() -> bool) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let poll_interval = Duration::from_millis(100).try_into().ok();
    let accept = || {
        poll(&mut [PollFd::new(listener, PollFlags::IN)], poll_interval.as_ref()).ok();
        Channel::new(listener.accept().ok()?.0.into()).ok()
    };
    Service::run(devices.into(), false, std::iter::from_fn(|| (!stop()).then(accept)).flatten());
    Ok(())
}
