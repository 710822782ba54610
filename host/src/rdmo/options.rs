//! The command line.

use std::net::{IpAddr, ToSocketAddrs};

use clap::error::ErrorKind::ArgumentConflict;
use clap::{CommandFactory, value_parser};
use rdmo::Network;

use super::job::Job;
use crate::program::{self, Common};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Owns the memory, and checks what arrives
    Server,
    /// Appends and scatters
    Client,
    /// Runs workers for servers that name it with --worker, until it is interrupted
    Worker,
}

/// Remote append, scatter and flush through an offload worker.
///
/// By default one client appends, flushes, scatters and flushes, as NVIDIA's RDMO application does.
/// --clients, --records and --size make it a load test. The server checks every byte.
#[derive(Debug, clap::Parser)]
#[command(name = "dpa-rdmo", version, disable_version_flag = true)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("60")))]
pub struct Options {
    /// The party that this process is [default: all three]
    #[arg(short, long)]
    pub mode: Option<Mode>,
    /// Where a client finds the server
    #[arg(short, long, value_name = "HOST", default_value = "localhost")]
    pub server_name: String,
    /// The InfiniBand name of the server's device [default: the first]
    #[arg(short, long, value_name = "NAME")]
    pub device: Option<String>,
    /// The TCP port [default: 18515, for a worker 18516, and any without a mode]
    #[arg(short, long)]
    port: Option<u16>,
    /// Where a server or a worker listens. Whoever reaches it is trusted
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    pub bind: IpAddr,
    /// How many clients the server expects, or a client process runs [default: 1]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u8).range(1..))]
    clients: Option<u8>,
    /// How many records each client appends [default: 100000]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u64).range(1..1 << 32))]
    pub records: Option<u64>,
    /// The bytes in a record, 16 MiB at most [default: 64]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u64).range(1..=rdmo::MAX_DATA as u64))]
    pub size: Option<u64>,
    /// Has the server use the workers of a `--mode worker`, and not start its own
    #[arg(long, value_name = "HOST:PORT")]
    pub worker: Option<String>,
    /// Shares the worker that has this id with other servers
    #[arg(long, value_name = "ID", value_parser = value_parser!(u64).range(..u64::MAX))]
    pub worker_id: Option<u64>,
    /// The server's id at a shared worker
    #[arg(long, value_name = "ID", default_value_t = 0)]
    pub target_id: u64,
    #[command(flatten)]
    pub common: Common,
}

impl Options {
    pub fn parse() -> Self {
        let options: Self = program::parse(&[]);
        let is_for_server =
            options.worker.is_some() || options.worker_id.is_some() || options.target_id != 0;
        let misplaced = match options.mode {
            Some(Mode::Client | Mode::Worker) if is_for_server => {
                "--worker, --worker-id and --target-id are for the server"
            }
            Some(Mode::Worker) if options.job() != Job::Reference => {
                "--clients, --records and --size are not for a worker"
            }
            _ => return options,
        };
        Self::command().error(ArgumentConflict, misplaced).exit()
    }

    pub fn port(&self) -> u16 {
        self.port
            .unwrap_or(self.mode.map_or(0, |mode| if mode == Mode::Worker { 18516 } else { 18515 }))
    }

    /// The network that reaches both a peer at `address` and the worker.
    pub fn network_to(&self, address: IpAddr) -> Network {
        if address.to_canonical().is_loopback() && !self.worker_is_remote() {
            Network::Loopback
        } else {
            Network::Any
        }
    }

    /// Whether the worker is on a card, or on another machine.
    fn worker_is_remote(&self) -> bool {
        let is_loopback = |address: &String| {
            address
                .to_socket_addrs()
                .is_ok_and(|mut all| all.all(|resolved| resolved.ip().is_loopback()))
        };
        !doca::emu::is_emulated() || !self.worker.as_ref().is_none_or(is_loopback)
    }

    pub fn clients(&self) -> u8 {
        self.clients.unwrap_or(1)
    }

    pub fn job(&self) -> Job {
        match (self.clients, self.records, self.size) {
            (None, None, None) => Job::Reference,
            (_, records, size) => {
                Job::Load { records: records.unwrap_or(100_000), size: size.unwrap_or(64) as usize }
            }
        }
    }
}
