//! The command line.

use clap::value_parser;

use crate::program::Common;

/// The language of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Rust,
    C,
}

/// What a thread does between messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// It sleeps until its completion queue wakes it
    Event,
    /// It polls, and yields only now and then, for the watchdog
    Poll,
}

/// Two DPA threads, ping and pong, exchange RDMA messages with the host out of the data path.
#[derive(Clone, Debug, clap::Parser)]
#[command(name = "dpa-ping-pong", version, disable_version_flag = true)]
pub struct Options {
    /// The physical function for the DPA context; also -pf_dev [default: the first with a DPA]
    #[arg(long, visible_alias = "pf-device", value_name = "NAME")]
    pub device: Option<String>,
    /// A scalable function for RDMA, through an extended context; also -rdma_dev
    #[arg(long, value_name = "NAME")]
    pub rdma_device: Option<String>,
    /// The GID for RDMA
    #[arg(short, long, value_name = "INDEX")]
    pub gid_index: Option<u32>,
    /// The round trips of each pair
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u64).range(1..=1 << 56))]
    pub iterations: u64,
    /// The bytes of each message, up to 1048576
    #[arg(long, value_name = "BYTES", default_value_t = 8, value_parser = value_parser!(u64).range(1..=1 << 20))]
    pub size: u64,
    /// How many pairs of threads run at once, up to 64
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..=64))]
    pub pairs: u64,
    /// The language of the kernel
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    pub kernel: Language,
    /// What a thread does between messages
    #[arg(long, value_enum, default_value_t = Mode::Event)]
    pub mode: Mode,
    /// Be pong, and wait here for a ping on another machine
    #[arg(long, value_name = "ADDR:PORT", value_parser = address, conflicts_with = "connect")]
    pub listen: Option<String>,
    /// Be ping, and connect to the pong that listens there
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    pub connect: Option<String>,
    /// List the devices, and exit
    #[arg(long)]
    pub list_devices: bool,
    #[arg(long, hide = true, value_parser = no_resource_files)]
    dpa_resources: Option<String>,
    #[arg(long, hide = true, value_parser = no_resource_files)]
    dpa_app_key: Option<String>,
    /// The flags that all the programs share.
    #[command(flatten)]
    pub common: Common,
}

fn no_resource_files(_: &str) -> Result<String, &'static str> {
    Err("FlexIO's resource files are not read here, and the threads run on any execution unit")
}

fn address(text: &str) -> Result<String, &'static str> {
    let is_valid = text
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    is_valid
        .then(|| text.into())
        .ok_or("it must be an address and a port, such as 127.0.0.1:7000 or [::1]:7000")
}
