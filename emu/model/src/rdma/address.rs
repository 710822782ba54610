//! The addresses of the connection manager.

use std::ffi::CString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::{RdmaLibrary, RdmaSettings};
use crate::base::prelude::*;
use crate::device::Core;
use crate::fabric;

/// How an address is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressKind {
    /// As `127.0.0.1`.
    Ipv4 = 0,
    /// As `::1`.
    Ipv6 = 1,
    /// As in RoCE, a GID is an IPv6 address, or an IPv4 address mapped to one.
    Gid = 2,
}

/// Where a peer listens.
pub struct Address {
    /// How it was written.
    pub kind: AddressKind,
    /// What was written.
    pub text: CString,
    /// What that means.
    pub socket: SocketAddr,
}

objects!(Address = "RDMA address");

/// One of the GIDs by which this process can be reached.
pub fn gid(index: u32) -> Result<[u8; 16]> {
    require!(InvalidValue, index < RdmaSettings::GIDS, "there is no GID {index}")?;
    let own = fabric::own_addresses()?;
    Ok(match own[index as usize % own.len()] {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
        IpAddr::V6(ip) => ip.octets(),
    })
}

impl RdmaLibrary {
    pub fn address_create(
        &mut self,
        _: &mut Core,
        kind: AddressKind,
        text: &str,
        port: u16,
    ) -> Result<Id<Address>> {
        let (ip, name) = match kind {
            AddressKind::Ipv4 => (text.parse::<Ipv4Addr>().map(IpAddr::V4), "IPv4 address"),
            AddressKind::Ipv6 => (text.parse().map(IpAddr::V6), "IPv6 address"),
            AddressKind::Gid => (text.parse().map(|ip: Ipv6Addr| ip.to_canonical()), "GID"),
        };
        let ip = ip.map_err(|_| error!(InvalidValue, "`{text}` is no {name}"))?;
        let (text, socket) = (CString::new(text).unwrap_or_default(), (ip, port).into());
        self.addresses.insert((Address { kind, text, socket }, Users::default()))
    }

    pub fn address(&self, id: Id<Address>) -> Result<&Address> {
        self.addresses.get(id).map(|(address, _)| address)
    }

    pub fn address_destroy(&mut self, _: &mut Core, id: Id<Address>) -> Result<()> {
        let (_, users) = self.addresses.get(id)?;
        require!(BadState, users.len() == 0, "a connection to {id} is still being made")?;
        self.addresses.remove(id).map(drop)
    }
}
