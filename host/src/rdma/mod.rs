//! `dpa-rdma`: one kind of RDMA operation between a requester and a responder.

mod files;
mod link;
mod measure;
mod options;
mod patience;
mod plan;
mod report;
mod requester;
mod responder;

use std::process::ExitCode;
use std::sync::OnceLock;

use doca::Device;

use crate::program::{self, Failure, Format};
use files::Board;
use link::Link;
use options::{Options, Role};
use patience::Patience;
use report::{Findings, Report};

/// The whole program.
pub fn main() -> ExitCode {
    let options = Options::parse();
    options.common.start();
    let mut report = Report::new(&options);
    if let Err(failure) = run(&options, &mut report) {
        report.error = Some(failure.to_string());
    }
    let result = match options.common.format {
        Format::Json => serde_json::to_string(&report).ok(),
        Format::Text => report.error.is_none().then(|| report.to_string()),
    };
    program::finish(result, report.error.as_deref())
}

fn run(options: &Options, report: &mut Report) -> Result<(), Failure> {
    let device = options.device.as_deref().map_or_else(Device::first, Device::open)?;
    report.device = Some(device.name().into());
    let first_failure = OnceLock::new();
    let patience = Patience { timeout: options.common.timeout, first_failure: &first_failure };
    let board = if options.role.is_some() { Board::files() } else { Board::memory() };
    let side = |role| {
        let link = Link::new(&device, options, role, &board, patience);
        let findings = link.and_then(|mut link| {
            let findings = match role {
                Role::Requester => requester::run(&mut link, options),
                Role::Responder => responder::run(&mut link, options),
            };
            // The cause is noted before the link closes, which fails the other side too.
            findings.inspect_err(|failure| drop(first_failure.set(failure.to_string())))
        });
        findings.inspect_err(|failure| drop(first_failure.set(failure.to_string()))).ok()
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
