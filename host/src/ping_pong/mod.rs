//! `dpa-ping-pong`

mod monitor;
mod options;
mod peer;
mod report;
mod setup;

use std::process::ExitCode;

use doca::{Device, Dpa};
pub use options::Options;
use peer::Peer;
pub use report::Report;
use setup::Pair;

use crate::program::{self, Failure};

/// The `main` function of the program.
pub fn main() -> ExitCode {
    let options: Options =
        program::parse(&[("-pf_dev", "--device"), ("-rdma_dev", "--rdma-device")]);
    options.common.start();
    if options.list_devices {
        return program::list_devices(options.common.format);
    }
    let report = run(&options);
    options.common.conclude(&report, report.error.as_deref())
}

/// Runs the ping-pong. A failure is in the report, with what had been done by then.
pub fn run(options: &Options) -> Report {
    let mut report = Report::new(options);
    if let Err(failure) = try_run(options, &mut report) {
        report.errors = report.errors.max(1);
        report.error = Some(failure.to_string());
    }
    report
}

fn open(options: &Options, report: &mut Report) -> doca::Result<Dpa> {
    let device = options.device.as_deref().map_or_else(Device::first_with_dpa, Device::open)?;
    report.device = Some(device.name().into());
    let dpa = Dpa::new(&device, dpa_kernels::APP)?;
    match options.rdma_device.as_deref().filter(|name| *name != device.name()) {
        Some(name) => dpa.extend(&Device::open(name)?),
        None => Ok(dpa),
    }
}

fn try_run(options: &Options, report: &mut Report) -> Result<(), Failure> {
    let dpa = open(options, report)?;
    let mut peer = Peer::connect(options)?;
    let pair = |number| match &mut peer {
        Some(peer) => Pair::with_peer(&dpa, options, number, peer),
        None => Ok(Pair::new(&dpa, options, number)?),
    };
    let pairs = (0..options.pairs).map(pair).collect::<Result<Vec<_>, _>>()?;
    let outcome = monitor::run(&dpa, &pairs, peer.as_mut(), options, report);
    // Stop all threads before any connection is closed, or those still running would get error
    // completions.
    let stopped = pairs.iter().flat_map(Pair::sides).try_for_each(|side| side.thread.stop());
    let elapsed = outcome?;
    stopped?;
    Ok(report.add_timing(&dpa, &pairs, elapsed)?)
}
