//! A worker process: it passes commands to its plugins, and their notifications back.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use dpa_abi::bindings as c;
use rustix::process::{Signal, getpid, kill_process, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::channel::{Channel, Command, Event};
use crate::plugin::{Notification, Plugin, Source};
use crate::service::GRACE;

/// How often plugins get a turn while a command is open, and otherwise if they need any.
const TICKS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(1));

enum Input {
    Opened(u64, Arc<Channel>),
    Command(u64, Command),
    Closed(u64),
    End,
}

/// Reads each channel that comes through the door, on a thread of its own.
fn read(door: &Channel, inputs: &SyncSender<Input>) {
    for (number, channel) in (0..).zip(std::iter::from_fn(|| door.take_over().map(Arc::new))) {
        inputs.send(Input::Opened(number, channel.clone())).ok();
        let its = inputs.clone();
        let reader = std::thread::Builder::new().spawn(move || {
            while channel.receive(None).is_ok_and(|it| its.send(Input::Command(number, it)).is_ok())
            {
            }
            its.send(Input::Closed(number)).ok();
        });
        if reader.is_err() {
            inputs.send(Input::Closed(number)).ok();
        }
    }
    // The plugins may say goodbye to their peers, but one that hangs is not to outlive the service.
    std::thread::Builder::new()
        .spawn(|| {
            std::thread::sleep(GRACE);
            kill_process(getpid(), Signal::KILL)
        })
        .ok();
    inputs.send(Input::End).ok();
}

fn open(sources: &[(u64, Source)], cpus: &[usize]) -> Result<BTreeMap<u64, Plugin>, String> {
    if !cpus.is_empty() {
        let mut set = CpuSet::new();
        cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU).for_each(|&cpu| set.set(cpu));
        sched_setaffinity(None, &set)
            .map_err(|error| format!("it cannot run on the CPUs {cpus:?}: {error}"))?;
    }
    let open = |(id, source): &(u64, Source)| {
        Plugin::open(source)
            .map(|it| (*id, it))
            .map_err(|why| format!("the plugin {id:#x} cannot open: {why}"))
    };
    sources.iter().map(open).collect()
}

pub(crate) fn run(door: Channel, sources: &[(u64, Source)], cpus: &[usize]) -> io::Result<()> {
    // Nobody watches the door until the plugins are open.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // Before the plugins, so that they close after those.
    let mut channels = BTreeMap::new();
    let mut plugins = match open(sources, cpus) {
        Ok(plugins) => plugins,
        Err(why) => return door.take_over().map_or(Ok(()), |it| it.send(&Event::Refused(why))),
    };
    let (door, (sender, inputs)) = (Arc::new(door), sync_channel(64));
    let its = door.clone();
    std::thread::Builder::new().spawn(move || read(&its, &sender))?;
    set_parent_process_death_signal(None)?;
    let mut unanswered = BTreeSet::new();
    let mut notifications = Vec::new();
    loop {
        let tick = match plugins.values().all(|plugin| plugin.is_self_driven) {
            _ if !unanswered.is_empty() => TICKS.0,
            false => TICKS.1,
            true => Duration::MAX,
        };
        match inputs.recv_timeout(tick) {
            Ok(Input::Opened(number, channel)) => {
                channel.send(&Event::Started).ok();
                channels.insert(number, channel);
            }
            Ok(Input::Command(channel, command)) => {
                let (plugin, context) = (plugins.get_mut(&command.plugin), command.context);
                unanswered.insert((channel, context));
                match plugin.map_or(c::DOCA_ERROR_NOT_FOUND, |it| it.command(channel, &command)) {
                    c::DOCA_SUCCESS => {}
                    status => {
                        notifications.push(Notification { channel, context, status, payload: None })
                    }
                }
            }
            Ok(Input::Closed(number)) => {
                unanswered.retain(|it| it.0 != number);
                for (&id, plugin) in plugins.iter_mut().filter(|it| it.1.is_self_driven) {
                    plugin
                        .command(number, &Command { plugin: id, context: 0, payload: Vec::new() });
                    unanswered.insert((number, 0));
                }
                // The host waits for the channel to close, and so until the plugins have let go of it.
                if !unanswered.contains(&(number, 0)) {
                    channels.remove(&number);
                }
                // The service counts, since only it knows of a channel that is on its way here.
                door.send(&()).ok();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Input::End) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        notifications.extend(plugins.values_mut().flat_map(Plugin::progress));
        for Notification { channel, context, status, payload } in notifications.drain(..) {
            match channels.get(&channel).filter(|_| unanswered.remove(&(channel, context))) {
                Some(_) if context == 0 => drop(channels.remove(&channel)),
                Some(to) => drop(to.send(&Event::Notified { context, status, payload })),
                None => {}
            }
        }
    }
}
