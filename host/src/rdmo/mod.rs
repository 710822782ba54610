//! `dpa-rdmo`: clients append to a server's memory through a worker, and the server checks each byte.

mod client;
mod exchange;
mod job;
mod options;
mod report;
mod server;

use std::net::{SocketAddr, TcpListener};
use std::process::ExitCode;
use std::sync::OnceLock;

use options::{Mode, Options};

use report::Report;

use crate::deadline::Deadline;
use crate::program::{Failure, finish, interrupted, print_to_stderr};

/// The first failure of the server or of a client in this process. The others then stop too.
static FIRST_FAILURE: OnceLock<String> = OnceLock::new();

/// The `main` function of the program.
pub fn main() -> ExitCode {
    let options: &'static Options = Box::leak(Options::parse().into());
    options.common.start();
    if options.mode == Some(Mode::Worker) {
        return finish(
            None,
            run_worker_service(options).err().map(|failure| failure.to_string()).as_deref(),
        );
    }
    let mut report = Report::new(options);
    if let Err(failure) = run(options, &mut report) {
        report.error = Some(failure.to_string());
    }
    options.common.conclude(&report, report.error.as_deref())
}

fn listen(options: &Options) -> Result<(TcpListener, SocketAddr), Failure> {
    let wanted = SocketAddr::new(options.bind, options.port());
    let bind = || -> std::io::Result<_> {
        let listener = TcpListener::bind(wanted)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        Ok((listener, address))
    };
    let (listener, address) =
        bind().map_err(|error| Failure::Run(format!("cannot listen at {wanted}: {error}")))?;
    if options.mode.is_some() {
        print_to_stderr(&format!("listening at {address}"));
    }
    Ok((listener, address))
}

fn run_worker_service(options: &Options) -> Result<(), Failure> {
    let devices = if options.bind.to_canonical().is_loopback() { "lo" } else { "all" };
    dpa_ucx::version().map_err(rdmo::Error::from)?;
    dpa_urom::serve(&listen(options)?.0, devices, interrupted)
        .map_err(|error| Failure::Run(error.to_string()))
}

fn run(options: &'static Options, report: &mut Report) -> Result<(), Failure> {
    let deadline =
        Deadline { timeout: options.common.timeout, first_failure: Some(&FIRST_FAILURE) };
    let start_clients = |host: String, port| client::start(options, host, port, deadline);
    if options.mode == Some(Mode::Client) {
        return start_clients(options.server_name.clone(), options.port()).finish(report);
    }
    let mut server = server::Server::new(options, report)?;
    let (listener, address) = listen(options)?;
    let clients =
        options.mode.is_none().then(|| start_clients(address.ip().to_string(), address.port()));
    let served = server.run(&listener, deadline, report);
    if let Err(failure) = &served {
        FIRST_FAILURE.set(failure.to_string()).ok();
    }
    drop((listener, server));
    clients.map_or(served, |clients| clients.finish(report))
}
