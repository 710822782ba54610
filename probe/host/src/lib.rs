//! `cargo dpa probe`: asks a device each thing that dpa-rs assumes, and times what the profiler needs.
//!
//! Each experiment runs in a child process, so that a fault, a crash or a hang costs one answer. This
//! library exists for that command, and is not a stable API.
#![doc(hidden)]

#[macro_use]
mod raw;

mod child;
mod experiments;
mod report;
mod rig;
mod timing;

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use doca::Device;

use self::child::Answer;
use self::experiments::{Experiment, Needs};
use self::report::Report;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The physical function for the DPA context [default: the first with a DPA]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// A scalable function for RDMA, through an extended context. A DPU needs one
    #[arg(long, value_name = "NAME")]
    rdma_device: Option<String>,
    /// The GID for RDMA
    #[arg(long, value_name = "INDEX")]
    gid_index: Option<u32>,
    /// Also run the experiments that could disturb other users of the card
    #[arg(long)]
    disruptive: bool,
    /// On a DPU: also run the experiments that need `--pci-helper` on the server
    #[arg(long, conflicts_with = "pci_helper")]
    across_pci: bool,
    /// On a server: play the host for a probe on the DPU, until that has been silent for `--timeout`
    #[arg(long)]
    pci_helper: bool,
    /// Run only the experiments with these ids, and show what they log
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = known_id)]
    only: Vec<String>,
    /// The time limit of each experiment
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The file for the results. It holds no host names or addresses
    #[arg(short, long, value_name = "FILE", default_value = "dpa-probe.json")]
    output: PathBuf,
    /// Be the child process of this experiment
    #[arg(long, hide = true)]
    child: Option<String>,
}

fn known_id(id: &str) -> Result<String, String> {
    let ids = Vec::from_iter(experiments::all().map(|experiment| experiment.id));
    let found = ids.iter().find(|known| known.eq_ignore_ascii_case(id));
    found.map(|&id| id.into()).ok_or_else(|| format!("the ids are {}", ids.join(", ")))
}

impl Options {
    fn open_device(&self) -> doca::Result<Device> {
        self.device.as_deref().map_or_else(Device::first_with_dpa, Device::open)
    }

    fn ask(&self, experiment: &Experiment) -> Answer {
        match experiment.needs {
            Needs::WholeCard if !self.disruptive => {
                Answer::NotAsked("it needs --disruptive".into())
            }
            Needs::OtherSide if !self.across_pci && !doca::emu::is_emulated() => {
                Answer::NotAsked("it needs --across-pci".into())
            }
            _ => child::run(self, experiment),
        }
    }
}

fn probe(options: &Options) -> Result<Report, String> {
    let device = options.open_device().map_err(|error| error.to_string())?;
    options
        .rdma_device
        .as_deref()
        .map(Device::open)
        .transpose()
        .map_err(|error| error.to_string())?;
    let cannot_write = |error| format!("cannot write {}: {error}", options.output.display());
    // An earlier file is kept until there is a new answer.
    std::fs::File::options()
        .append(true)
        .create(true)
        .open(&options.output)
        .map_err(cannot_write)?;
    let mut report = Report::new(device.name());
    drop(device);
    let is_wanted =
        |it: &&Experiment| options.only.is_empty() || options.only.iter().any(|id| id == it.id);
    let wanted = Vec::from_iter(experiments::all().filter(is_wanted));
    let show_progress = |text: &str| {
        if std::io::stderr().is_terminal() {
            write!(std::io::stderr(), "\r\x1b[K{text}").ok();
        }
    };
    for (number, experiment) in (1..).zip(&wanted) {
        show_progress(&format!("{number} of {}: {}", wanted.len(), experiment.id));
        report.add(experiment, options.ask(experiment));
        std::fs::write(&options.output, format!("{:#}\n", report.to_json()))
            .map_err(cannot_write)?;
    }
    show_progress("");
    Ok(report)
}

/// Returns what to print, and why to fail after that.
pub fn run(options: &Options, is_json: bool) -> (Option<String>, Option<String>) {
    if let Some(id) = &options.child {
        child::main(options, id);
    }
    if options.pci_helper {
        return (None, child::keep_helping(options).err());
    }
    match probe(options) {
        Ok(report) if is_json => (Some(report.to_json().to_string()), report.failure()),
        Ok(report) => (Some(report.to_text(&options.output)), report.failure()),
        Err(why) => (None, Some(why)),
    }
}
