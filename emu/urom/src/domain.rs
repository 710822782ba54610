//! Domains: what workers know of each other, and how a host tells them.

use std::collections::BTreeMap;
use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::channel::{Channel, Command, Event, IO_TIMEOUT, Start};
use crate::host::Service;

/// In a [`Command`], this stands for the worker itself. No plugin has it as its ID.
pub(crate) const WORKER_ITSELF: u64 = 0;
/// What fits in a frame, which writes each byte as a number.
const LONGEST_REQUEST: usize = 60_000;

/// A buffer of a host's that the domain's workers may use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DomainBuffer {
    /// Where it is in the host.
    pub address: u64,
    /// Its length.
    pub len: u64,
    /// UCX's packed memory handle.
    pub handle: Vec<u8>,
    /// UCX's packed remote key.
    pub key: Vec<u8>,
}

/// One worker of a domain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    id: u64,
    /// By the plugin's name, since each service numbers its plugins itself.
    addresses: BTreeMap<String, Vec<u8>>,
    buffers: Vec<DomainBuffer>,
}

impl Member {
    /// The bytes that a host gives to the others.
    pub fn pack(members: &[Self]) -> io::Result<Vec<u8>> {
        Ok(serde_json::to_vec(members)?)
    }

    /// Undoes [`pack`](Self::pack).
    pub fn unpack(bytes: &[u8]) -> io::Result<Vec<Self>> {
        Ok(serde_json::from_slice(bytes)?)
    }
}

/// What a host asks of a worker itself.
#[derive(Serialize, Deserialize)]
pub(crate) enum WorkerRequest {
    /// The answer is the address of each plugin that has one, by the plugin's ID.
    Addresses,
    Address {
        member: u64,
        plugin: u64,
        address: Vec<u8>,
    },
    Buffer {
        member: u64,
        index: i32,
        buffer: DomainBuffer,
    },
}

fn ask<T: DeserializeOwned>(channel: &Channel, request: &WorkerRequest) -> io::Result<T> {
    let payload = serde_json::to_vec(request)?;
    if payload.len() > LONGEST_REQUEST {
        return Err(io::Error::other("an address or a key is too long"));
    }
    channel.command(&Command { plugin: WORKER_ITSELF, context: 1, payload })?;
    match channel.event(Some(IO_TIMEOUT))? {
        Event::Notified { status: 0, payload: Some(payload), .. } => {
            Ok(serde_json::from_slice(&payload)?)
        }
        _ => Err(io::Error::other("the worker is of a release without domains")),
    }
}

impl Service {
    /// Describes the running worker that `worker` names, as the member `id` of a domain.
    pub fn describe_member(
        &self,
        worker: Start,
        id: u64,
        buffers: Vec<DomainBuffer>,
    ) -> io::Result<Member> {
        let mut by_id: BTreeMap<u64, Vec<u8>> =
            ask(&self.start(worker)?, &WorkerRequest::Addresses)?;
        let named = self
            .plugins()
            .iter()
            .filter_map(|plugin| Some((plugin.name.clone(), by_id.remove(&plugin.id)?)));
        Ok(Member { id, addresses: named.collect(), buffers })
    }

    /// Lets the plugins of a running worker look `members` up.
    pub fn introduce(&self, worker: Start, members: &[Member]) -> io::Result<()> {
        let channel = self.start(worker)?;
        for &Member { id: member, ref addresses, ref buffers } in members {
            for plugin in self.plugins() {
                if let Some(address) = addresses.get(&plugin.name).cloned() {
                    ask::<()>(
                        &channel,
                        &WorkerRequest::Address { member, plugin: plugin.id, address },
                    )?;
                }
            }
            for (index, buffer) in (0..).zip(buffers.iter().cloned()) {
                ask::<()>(&channel, &WorkerRequest::Buffer { member, index, buffer })?;
            }
        }
        Ok(())
    }
}
