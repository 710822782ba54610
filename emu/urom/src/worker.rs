//! A worker process: it passes commands to its plugins, and their notifications back.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use dpa_abi::bindings as c;
use rustix::process::{Signal, getpid, kill_process, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::channel::{Channel, Command, Event};
use crate::domain::{WORKER_ITSELF, WorkerRequest};
use crate::lookup;
use crate::plugin::{Notification, Plugin, Source};
use crate::service::EXIT_TIMEOUT;

/// How many CPUs a service offers: those of a BlueField-3, spread over those of the machine.
pub const CPUS: usize = 16;
/// How often the plugins' `progress` is called while a command is unanswered.
const BUSY_POLL_INTERVAL: Duration = Duration::from_micros(50);
/// How often `progress` is called at other times, unless every plugin is self-driven.
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// What the reader threads report to the main loop. The number identifies a host's channel.
enum Input {
    Opened(u64, Arc<Channel>),
    Command(u64, Command),
    Closed(u64),
    End,
}

/// Receives the hosts' channels over `control`, and starts a reader thread for each.
fn accept_channels(control: &Channel, inputs: &SyncSender<Input>) {
    for (number, channel) in
        (0..).zip(std::iter::from_fn(|| control.receive_channel().map(Arc::new)))
    {
        inputs.send(Input::Opened(number, channel.clone())).ok();
        let sender = inputs.clone();
        let reader = std::thread::Builder::new().spawn(move || {
            while let Ok(command) = channel.receive(None) {
                if sender.send(Input::Command(number, command)).is_err() {
                    break;
                }
            }
            sender.send(Input::Closed(number)).ok();
        });
        if reader.is_err() {
            inputs.send(Input::Closed(number)).ok();
        }
    }
    // The plugins get time to close their connections, but one that hangs must not outlive the
    // service.
    std::thread::Builder::new()
        .spawn(|| {
            std::thread::sleep(EXIT_TIMEOUT);
            kill_process(getpid(), Signal::KILL)
        })
        .ok();
    inputs.send(Input::End).ok();
}

fn open(sources: &[(u64, Source)], cpus: &[usize]) -> Result<BTreeMap<u64, Plugin>, String> {
    if !cpus.is_empty() {
        let allowed = sched_getaffinity(None).unwrap_or_default();
        let allowed = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)));
        let mut set = CpuSet::new();
        for &cpu in cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU) {
            let needs_stand_in = cpu < CPUS && !allowed.is_empty() && !allowed.contains(&cpu);
            set.set(if needs_stand_in { allowed[cpu % allowed.len()] } else { cpu });
        }
        sched_setaffinity(None, &set)
            .map_err(|error| format!("it cannot run on the CPUs {cpus:?}: {error}"))?;
    }
    let open = |(id, source): &(u64, Source)| {
        Plugin::open(*id, source)
            .map(|plugin| (*id, plugin))
            .map_err(|why| format!("the plugin {id:#x} cannot open: {why}"))
    };
    sources.iter().map(open).collect()
}

/// Serves a command that is for the worker itself, and gives the payload of the answer.
fn answer(plugins: &mut BTreeMap<u64, Plugin>, request: &[u8]) -> serde_json::Result<Vec<u8>> {
    match serde_json::from_slice(request)? {
        WorkerRequest::Addresses => {
            let addresses =
                plugins.iter_mut().filter_map(|(id, plugin)| Some((id, plugin.address()?)));
            return serde_json::to_vec(&BTreeMap::from_iter(addresses));
        }
        WorkerRequest::Address { member, plugin, address } => {
            lookup::add_address(member, plugin, address)
        }
        WorkerRequest::Buffer { member, index, buffer } => {
            lookup::add_buffer(member, index, buffer)
        }
    }
    serde_json::to_vec(&())
}

pub(crate) fn run(control: Channel, sources: &[(u64, Source)], cpus: &[usize]) -> io::Result<()> {
    // Nothing reads the control channel until the plugins are open, so die with the service.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // Declared before the plugins, so that the channels are dropped after them.
    let mut channels = BTreeMap::new();
    let mut plugins = match open(sources, cpus) {
        Ok(plugins) => plugins,
        Err(why) => {
            return control
                .receive_channel()
                .map_or(Ok(()), |channel| channel.send(&Event::Refused(why)));
        }
    };
    let control = Arc::new(control);
    let (sender, inputs) = sync_channel(64);
    let reader = control.clone();
    std::thread::Builder::new().spawn(move || accept_channels(&reader, &sender))?;
    set_parent_process_death_signal(None)?;
    // The channel and context of each command that has had no notification yet.
    let mut unanswered = BTreeSet::new();
    let mut notifications = Vec::new();
    loop {
        let timeout = if !unanswered.is_empty() {
            BUSY_POLL_INTERVAL
        } else if plugins.values().all(|plugin| plugin.is_self_driven) {
            Duration::MAX
        } else {
            IDLE_POLL_INTERVAL
        };
        match inputs.recv_timeout(timeout) {
            Ok(Input::Opened(number, channel)) => {
                channel.send(&Event::Started).ok();
                channels.insert(number, channel);
            }
            Ok(Input::Command(channel, Command { plugin: WORKER_ITSELF, context, payload })) => {
                unanswered.insert((channel, context));
                let payload = answer(&mut plugins, &payload).ok();
                let status =
                    if payload.is_some() { c::DOCA_SUCCESS } else { c::DOCA_ERROR_NOT_FOUND };
                notifications.push(Notification { channel, context, status, payload });
            }
            Ok(Input::Command(channel, command)) => {
                let context = command.context;
                unanswered.insert((channel, context));
                let status = match plugins.get_mut(&command.plugin) {
                    Some(plugin) => plugin.command(channel, &command),
                    None => c::DOCA_ERROR_NOT_FOUND,
                };
                if status != c::DOCA_SUCCESS {
                    notifications.push(Notification { channel, context, status, payload: None });
                }
            }
            Ok(Input::Closed(number)) => {
                unanswered.retain(|&(channel, _)| channel != number);
                for (&id, plugin) in plugins.iter_mut().filter(|(_, plugin)| plugin.is_self_driven)
                {
                    plugin
                        .command(number, &Command { plugin: id, context: 0, payload: Vec::new() });
                    unanswered.insert((number, 0));
                }
                // The host waits for the channel to close, so keep it open until the plugins have
                // answered the empty command.
                if !unanswered.contains(&(number, 0)) {
                    channels.remove(&number);
                }
                // The service counts the channels, since only it knows of one that is still being
                // passed to this worker.
                control.send(&()).ok();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Input::End) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        notifications.extend(plugins.values_mut().flat_map(Plugin::progress));
        for Notification { channel, context, status, payload } in notifications.drain(..) {
            match channels.get(&channel).filter(|_| unanswered.remove(&(channel, context))) {
                Some(_) if context == 0 => drop(channels.remove(&channel)),
                Some(host) => drop(host.send(&Event::Notified { context, status, payload })),
                None => {}
            }
        }
    }
}
