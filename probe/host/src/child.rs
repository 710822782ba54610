//! Runs one experiment in a process of its own, within a time limit.

use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use dpa_profile::Timings;
use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::experiments::{self, Experiment, Needs, Run, pci};
use crate::rig::{Rig, describe};

/// Begins the line with the answer. A card prints its kernels' logs on the same stream.
const ANSWER: &str = "dpa-probe answer: ";
/// The id of the child that plays the host for an experiment across PCI.
const HELPER: &str = "pci-helper";

/// Only `detail` may hold names or addresses, and it is not stored.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Seen(String),
    Timed(Timings),
    NotAsked(String),
    /// The experiment could not be set up.
    Failed {
        summary: String,
        detail: String,
    },
}

/// A child process, which is killed on drop.
struct Running(Child);

impl Running {
    /// Returns `None` if it has not ended within `seconds`.
    fn wait(&mut self, seconds: u32) -> io::Result<Option<ExitStatus>> {
        let start = Instant::now();
        loop {
            match self.0.try_wait()? {
                None if start.elapsed().as_secs() < seconds.into() => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                status => return Ok(status),
            }
        }
    }
}

impl Drop for Running {
    /// One that hangs in the driver may not die, so that wait has a limit too.
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.wait(5)).ok();
    }
}

fn command(options: &Options, id: &str) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["probe", "--child", id, "--timeout", &options.timeout.to_string()]);
    let gid_index = options.gid_index.map(|index| index.to_string());
    for (flag, value) in [
        ("device", &options.device),
        ("rdma-device", &options.rdma_device),
        ("gid-index", &gid_index),
    ] {
        command.args(value.iter().map(|value| format!("--{flag}={value}")));
    }
    let log = if options.only.is_empty() { Stdio::null() } else { Stdio::inherit() };
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    Ok(command)
}

fn try_run(options: &Options, experiment: &Experiment) -> io::Result<Answer> {
    let (mut asker, mut helper) = (command(options, experiment.id)?, command(options, HELPER)?);
    let mut _helper = None;
    if experiment.needs == Needs::OtherSide && doca::emu::is_emulated() {
        let card = format!("probe-{}", std::process::id());
        asker.env("DPA_EMU_SIDE", "dpu").env("DPA_EMU_CARD", &card);
        _helper =
            Some(Running(helper.env("DPA_EMU_SIDE", "host").env("DPA_EMU_CARD", card).spawn()?));
    }
    let (mut output, mut bytes) = (tempfile::tempfile()?, Vec::new());
    let status = Running(asker.stdout(output.try_clone()?).spawn()?).wait(options.timeout)?;
    output.rewind().and_then(|()| output.read_to_end(&mut bytes))?;
    let printed = String::from_utf8_lossy(&bytes);
    let answer =
        printed.lines().find_map(|line| serde_json::from_str(line.split_once(ANSWER)?.1).ok());
    Ok(answer.unwrap_or_else(|| match status {
        None => Answer::Seen(format!("no answer in {} s", options.timeout)),
        Some(status) if status.signal() == Some(Signal::SEGV.as_raw()) => {
            Answer::Seen("the process crashes".into())
        }
        Some(status) => Answer::Seen(format!("the process ends early ({status})")),
    }))
}

pub fn run(options: &Options, experiment: &Experiment) -> Answer {
    try_run(options, experiment).unwrap_or_else(|error| Answer::Failed {
        summary: "its process could not be run".into(),
        detail: error.to_string(),
    })
}

/// Serves `--pci-helper`. Each experiment ends its helper, so each gets a new one.
pub fn keep_helping(options: &Options) -> Result<(), String> {
    options.open_device().map_err(|error| error.to_string())?;
    let mut has_helped = false;
    loop {
        let helper = command(options, HELPER).and_then(|mut helper| helper.spawn());
        let status =
            helper.and_then(|helper| Running(helper).wait(options.timeout.saturating_mul(2)));
        match status.map_err(|error| format!("cannot start a helper: {error}"))? {
            Some(status) if status.success() || status.signal() == Some(Signal::KILL.as_raw()) => {
                has_helped = true
            }
            _ if has_helped => return Ok(()),
            _ => {
                return Err(format!(
                    "no probe on the DPU has asked for help in {} s",
                    options.timeout
                ));
            }
        }
    }
}

/// The first answer counts. So one that is announced before the teardown survives a hang in that.
pub fn announce(answer: &Answer) {
    println!("{ANSWER}{}", serde_json::json!(answer));
}

/// The child's side.
pub fn main(options: &Options, id: &str) -> ! {
    // Some experiments crash on purpose.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    let rig = Rig(options.clone());
    if id == HELPER {
        std::process::exit(pci::help(&rig).is_err().into());
    }
    let answer = match experiments::all().find(|experiment| experiment.id == id).map(|it| it.run) {
        Some(Run::Ask(ask)) => ask(&rig).map(Answer::Seen),
        Some(Run::AskIfPossible(ask)) => ask(&rig),
        Some(Run::Time(time)) => time(&rig).map(Answer::Timed),
        Some(Run::Cannot(why)) => Ok(Answer::NotAsked(why.into())),
        None => Ok(Answer::NotAsked("there is no such experiment".into())),
    };
    let failed = |error| Answer::Failed { summary: describe(&error), detail: error.to_string() };
    announce(&answer.unwrap_or_else(failed));
    std::process::exit(0)
}
