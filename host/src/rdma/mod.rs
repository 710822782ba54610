//! `dpa-rdma`: one kind of RDMA operation between a requester and a responder.

mod files;
mod link;
mod measure;
mod options;
mod plan;
mod report;
mod requester;
mod responder;

use std::process::ExitCode;
use std::sync::OnceLock;

use doca::Device;

use crate::patience::Patience;
use crate::program::Failure;
use files::Board;
use link::Link;
use options::{Options, Role};
use plan::Plan;
use report::{Findings, Report};

/// The whole program.
pub fn main() -> ExitCode {
    let options = Options::parse();
    options.common.start();
    let mut report = Report::new(&options);
    if let Err(failure) = run(&options, &mut report) {
        report.error = Some(failure.to_string());
    }
    options.common.conclude(&report, report.error.as_deref())
}

fn run(options: &Options, report: &mut Report) -> Result<(), Failure> {
    let device = options.device.as_deref().map_or_else(Device::first, Device::open)?;
    report.device = Some(device.name().into());
    let first_failure = OnceLock::new();
    let patience =
        Patience { timeout: options.common.timeout, first_failure: Some(&first_failure) };
    let board = if options.role.is_some() { Board::files() } else { Board::memory() };
    let plan = Plan::new(options);
    let note = |failure: Failure| drop(first_failure.set(failure.to_string()));
    let side = |role| {
        let mut link = Link::new(&device, options, role, &board, patience).map_err(note).ok()?;
        let findings = match role {
            Role::Requester => requester::run(&mut link, &plan),
            Role::Responder => responder::run(&mut link, &plan),
        };
        // The cause is noted before the link closes, which fails the other side too.
        findings.map_err(note).ok()
    };
    let findings: [Option<Findings>; 2] = match options.role {
        Some(role) => [side(role), None],
        None => std::thread::scope(|scope| {
            let responder = scope.spawn(|| side(Role::Responder));
            [side(Role::Requester), responder.join().expect("the responder does not panic")]
        }),
    };
    findings.into_iter().flatten().for_each(|findings| report.add(findings));
    first_failure.into_inner().map_or(Ok(()), |why| Err(Failure::Run(why)))
}
