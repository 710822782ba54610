//! `dpa-rdma`: one kind of RDMA operation between a requester and a responder.

mod descriptors;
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

use crate::deadline::Deadline;
use crate::program::Failure;
use descriptors::DescriptorStore;
use link::Link;
use options::{Options, Role};
use plan::Plan;
use report::{Report, Results};

/// The `main` function of the program.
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
    let deadline =
        Deadline { timeout: options.common.timeout, first_failure: Some(&first_failure) };
    let store = if options.role.is_some() {
        DescriptorStore::Files
    } else {
        DescriptorStore::Memory(Default::default())
    };
    let plan = Plan::new(options);
    let record_failure = |failure: Failure| drop(first_failure.set(failure.to_string()));
    let side = |role| {
        let mut link =
            Link::new(&device, options, role, &store, deadline).map_err(record_failure).ok()?;
        let results = match role {
            Role::Requester => requester::run(&mut link, &plan),
            Role::Responder => responder::run(&mut link, &plan),
        };
        // The cause is recorded before the link closes, which fails the other side too.
        results.map_err(record_failure).ok()
    };
    let results: Vec<Results> = match options.role {
        Some(role) => Vec::from_iter(side(role)),
        None => std::thread::scope(|scope| {
            let responder =
                std::thread::Builder::new().spawn_scoped(scope, || side(Role::Responder));
            let Ok(responder) =
                responder.map_err(|error| record_failure(Failure::no_thread(&error)))
            else {
                return Vec::new();
            };
            let requester = side(Role::Requester);
            let responder = responder.join().expect("the responder does not panic");
            requester.into_iter().chain(responder).collect()
        }),
    };
    for results in results {
        report.add(results);
    }
    first_failure.into_inner().map_or(Ok(()), |why| Err(Failure::Run(why)))
}
