//! The settings of a party.

use std::time::Duration;

use dpa_ucx::{Config, Worker};
use rdmo_wire::{Address, KEEPALIVE, Mark};

use crate::Result;

/// Where a party's UCX listens and connects, beside shared memory. `UCX_NET_DEVICES` overrides it.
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
    /// Where its peers may be.
    pub network: Network,
    /// How long a wait lasts in which the worker says nothing. It is 10 seconds by default.
    pub timeout: Duration,
    /// For a target: the id of the worker to start or to share. Without one it has its own.
    pub worker_id: Option<u64>,
    /// For a target: its id, which no other target of the worker may have. NVIDIA's client needs 0.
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
    /// A UCX worker, and its marked address.
    pub(crate) fn ucx(&self) -> Result<(Worker, Vec<u8>)> {
        let is_confined = match self.network {
            Network::Loopback => !is_network_chosen(),
            Network::Any => false,
        };
        let devices = is_confined.then(|| "lo".into());
        let ucx = Worker::new(&Config {
            devices,
            remote_memory: true,
            rendezvous: false,
            keepalive: Some(KEEPALIVE),
        })?;
        ucx.warning().inspect(|text| log::warn!("{text}"));
        let mark = Some(Mark { release: ucx.release(), target: 0 });
        let address = Address { ucx: &ucx.address(false)?, mark }.to_bytes();
        Ok((ucx, address))
    }
}
