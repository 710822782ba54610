//! The command line. Its flags are those of DOCA's RDMA samples.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use clap::{CommandFactory, ValueEnum, value_parser};
use doca::Address;

use crate::program::{self, Common};

const LOCAL: &str = "/tmp/local_connection_desc_path.txt";
const REMOTE: &str = "/tmp/remote_connection_desc_path.txt";
const GREETING: &str = "Hi DOCA RDMA!";
const MAX_STRING_LEN: usize = 255;

const SPELLINGS: [(&str, &str); 8] = [
    ("-ld", "--local-descriptor-path"),
    ("-re", "--remote-descriptor-path"),
    ("-tt", "--transport-type"),
    ("-cm", "--use-rdma-cm"),
    ("-lp", "--listen-port"),
    ("-sa", "--server-addr"),
    ("-sat", "--server-addr-type"),
    ("-nc", "--num-connections"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// Send a message to the responder
    Send,
    /// Send a message and a 32-bit number
    SendImm,
    /// Write into the responder's memory
    Write,
    /// Write, and tell the responder with a 32-bit number
    WriteImm,
    /// Read the responder's memory
    Read,
    /// Add to a word of the responder's, atomically
    FetchAdd,
    /// Compare and swap a word of the responder's, atomically
    CmpSwap,
    /// Set and read the responder's sync event
    SyncEvent,
}

impl Operation {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    /// Whether the operation acts on one 64-bit value, and not on a buffer.
    pub fn is_64_bit(self) -> bool {
        matches!(self, Self::FetchAdd | Self::CmpSwap | Self::SyncEvent)
    }

    pub fn is_send(self) -> bool {
        matches!(self, Self::Send | Self::SendImm)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Requester,
    Responder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Transport {
    Rc,
    Dc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum AddressType {
    #[value(alias = "ip4")]
    Ipv4,
    #[value(alias = "ip6")]
    Ipv6,
    Gid,
}

/// Runs one kind of RDMA operation between a requester and a responder, or measures it.
#[derive(Clone, Debug, clap::Parser)]
#[command(name = "dpa-rdma", version, disable_version_flag = true)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("60")))]
pub struct Options {
    /// What the requester does
    pub operation: Operation,
    /// The end that this process is [default: both]
    #[arg(long)]
    pub role: Option<Role>,
    /// The device's InfiniBand name [default: the first]
    #[arg(short, long, value_name = "NAME")]
    pub device: Option<String>,
    /// (-ld) Where to write this side's descriptor [default: /tmp/local_connection_desc_path.txt;
    /// the responder swaps this default with the next]
    #[arg(long, value_name = "FILE")]
    local_descriptor_path: Option<PathBuf>,
    /// (-re) Where to read the peer's descriptor [default: /tmp/remote_connection_desc_path.txt]
    #[arg(long, value_name = "FILE")]
    remote_descriptor_path: Option<PathBuf>,
    /// Where the responder writes the descriptor of its memory or sync event
    #[arg(
        short = 'm',
        long,
        value_name = "FILE",
        default_value = "/tmp/remote_resource_desc_path.txt"
    )]
    pub remote_resource_descriptor_path: PathBuf,
    /// The GID index for RDMA
    #[arg(short, long, value_name = "INDEX")]
    pub gid_index: Option<u32>,
    /// (-tt) The transport. DC connects by files only
    #[arg(long, value_name = "TYPE", default_value = "rc", ignore_case = true)]
    pub transport_type: Transport,
    /// (-cm) Connect through the connection manager. The side without --server-addr listens
    #[arg(long)]
    pub use_rdma_cm: bool,
    /// (-lp) The connection manager's port
    #[arg(long, value_name = "PORT", default_value_t = 13579, value_parser = value_parser!(u16).range(1..))]
    pub listen_port: u16,
    /// (-sa) The address of the side that listens
    #[arg(long, value_name = "ADDRESS", requires = "use_rdma_cm")]
    server_addr: Option<IpAddr>,
    /// (-sat) What kind of address that is [default: ipv4, or ipv6 if it is written as one]
    #[arg(long, value_name = "TYPE", ignore_case = true)]
    server_addr_type: Option<AddressType>,
    /// (-nc) How many connections, up to 8. With this flag, connection files end in -0000, -0001...
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=8))]
    num_connections: Option<u16>,
    /// What to send
    #[arg(short, long, value_name = "TEXT", default_value = GREETING, value_parser = string)]
    send_string: String,
    /// What the responder offers to be read
    #[arg(short, long, value_name = "TEXT", default_value = GREETING, value_parser = string)]
    read_string: String,
    /// What to write
    #[arg(short, long, value_name = "TEXT", default_value = GREETING, value_parser = string)]
    write_string: String,
    /// Measure with operations of this size, up to 1 GiB. Give both sides the same
    /// [default with --iterations: 65536]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u64).range(..=1 << 30))]
    pub size: Option<u64>,
    /// Measure with this many operations on each connection, once for latency and once for
    /// bandwidth [default with --size: 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=10_000_000))]
    pub iterations: Option<u64>,
    #[command(flatten)]
    pub common: Common,
}

/// The files through which one connection is made.
pub struct DescriptorPaths {
    /// Where this side writes its descriptor.
    pub local: PathBuf,
    /// Where this side reads the peer's.
    pub remote: PathBuf,
}

fn string(text: &str) -> Result<String, String> {
    let fits = text.len() <= MAX_STRING_LEN;
    fits.then(|| text.into())
        .ok_or(format!("it is at most {MAX_STRING_LEN} bytes; --size moves more"))
}

impl Options {
    /// Exits with a usage error if the flags are wrong.
    pub fn parse() -> Self {
        let options: Self = program::parse(&SPELLINGS);
        if let Some(why) = options.conflict() {
            Self::command().error(clap::error::ErrorKind::ArgumentConflict, why).exit();
        }
        options
    }

    fn conflict(&self) -> Option<&'static str> {
        let wants_ipv4 = self.server_addr_type.map(|kind| kind == AddressType::Ipv4);
        let by_files = self.role.filter(|_| !self.use_rdma_cm).map(|role| self.paths(role, 0));
        Some(if self.use_rdma_cm && self.transport_type == Transport::Dc {
            "DC connects by files, not through the connection manager"
        } else if self.operation.is_64_bit() && self.size.is_some_and(|size| size != 8) {
            "atomics and sync events have a --size of 8"
        } else if self.server_addr.zip(wants_ipv4).is_some_and(|(ip, v4)| ip.is_ipv4() != v4) {
            "--server-addr is not of the kind that --server-addr-type names"
        } else if by_files.is_some_and(|DescriptorPaths { local, remote }| {
            local == remote || [local, remote].contains(&self.remote_resource_descriptor_path)
        }) {
            "the local, remote and resource descriptors need three different paths"
        } else {
            return None;
        })
    }

    pub fn connections(&self) -> usize {
        self.num_connections.map_or(1, usize::from)
    }

    pub fn text(&self) -> &str {
        match self.operation {
            Operation::Read => &self.read_string,
            Operation::Write | Operation::WriteImm => &self.write_string,
            _ => &self.send_string,
        }
    }

    /// The descriptor files of `role` for the connection with this number.
    pub fn paths(&self, role: Role, connection: usize) -> DescriptorPaths {
        let (local, remote) =
            if role == Role::Responder { (REMOTE, LOCAL) } else { (LOCAL, REMOTE) };
        let path = |given: &Option<PathBuf>, default: &str| {
            // Two ends in one process write no file, and use the defaults as names.
            let mut path = given.clone().filter(|_| self.role.is_some()).unwrap_or(default.into());
            if self.num_connections.is_some() {
                path.as_mut_os_string().push(format!("-{connection:04}"));
            }
            path
        };
        DescriptorPaths {
            local: path(&self.local_descriptor_path, local),
            remote: path(&self.remote_descriptor_path, remote),
        }
    }

    /// The address that `role` connects to, or `None` if it listens.
    pub fn server(&self, role: Role) -> Option<Address> {
        let loopback = match self.server_addr_type {
            None | Some(AddressType::Ipv4) => Ipv4Addr::LOCALHOST.into(),
            Some(_) => Ipv6Addr::LOCALHOST.into(),
        };
        let ip = match self.role {
            Some(_) => self.server_addr?,
            None => (role == Role::Requester).then(|| self.server_addr.unwrap_or(loopback))?,
        };
        Some(match (ip, self.server_addr_type) {
            (IpAddr::V6(gid), Some(AddressType::Gid)) => Address::Gid(gid, self.listen_port),
            _ => SocketAddr::new(ip, self.listen_port).into(),
        })
    }
}
