//! The settings of an initiator or a target.

use std::time::Duration;

use dpa_ucx::{Config, Worker};
use rdmo_wire::{Address, KEEPALIVE, Mark};

use crate::Result;

/// The network devices on which UCX listens and connects, in addition to shared memory.
/// `UCX_NET_DEVICES` overrides this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Network {
    /// Only this machine.
    #[default]
    Loopback,
    /// Every interface and RDMA device. A worker on a card, or on another machine, needs this.
    Any,
}

/// The settings of an initiator or a target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where the peers may be.
    pub network: Network,
    /// How long a call waits without any response from the worker. The default is 10 seconds.
    pub timeout: Duration,
    /// For a target: the ID of the worker to start or to share. With `None`, the target gets a
    /// worker of its own.
    pub worker_id: Option<u64>,
    /// For a target: its ID, which must be unique among the worker's targets. NVIDIA's client needs
    /// 0.
    pub target_id: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            network: Network::Loopback,
            timeout: Duration::from_secs(10),
            worker_id: None,
            target_id: 0,
        }
    }
}

pub(crate) fn is_network_chosen() -> bool {
    std::env::var_os("UCX_NET_DEVICES").is_some()
}

impl Options {
    /// Creates a UCX worker, and returns it with its marked address.
    pub(crate) fn ucx(&self) -> Result<(Worker, Vec<u8>)> {
        let is_loopback_only = match self.network {
            Network::Loopback => !is_network_chosen(),
            Network::Any => false,
        };
        let devices = is_loopback_only.then(|| "lo".into());
        let ucx = Worker::new(&Config {
            devices,
            remote_memory: true,
            rendezvous: false,
            keepalive: Some(KEEPALIVE),
        })?;
        if let Some(warning) = ucx.warning() {
            log::warn!("{warning}");
        }
        let mark = Some(Mark { release: ucx.ucx_version(), target: 0 });
        let address = Address { ucx: &ucx.address(false)?, mark }.to_bytes();
        Ok((ucx, address))
    }
}
