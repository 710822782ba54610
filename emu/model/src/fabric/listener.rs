//! The TCP ports where this process listens.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use if_addrs::Interface;
use socket2::SockRef;

use super::{handshake, lock_owner};
use crate::base::prelude::*;

/// When more TCP connections than this have not finished their handshake, the oldest is closed.
const MOST_PENDING_HANDSHAKES: usize = 64;

/// A port that is open until this is dropped.
pub struct Listener {
    sockets: Vec<Arc<TcpListener>>,
    /// Where peers should connect.
    pub address: SocketAddr,
}

fn interfaces() -> Result<Vec<Interface>> {
    if_addrs::get_if_addrs().map_err(|error| OperatingSystem.because(error))
}

/// The addresses of the interface that `DPA_EMU_NET` names, IPv4 first, and then those of loopback.
pub fn own_addresses() -> Result<Vec<IpAddr>> {
    let mut addresses = Vec::new();
    if let Some(name) = settings()?.net().and_then(|list| list.split(',').next()) {
        let is_usable = |net: &Interface| !(net.is_link_local() && net.ip().is_ipv6());
        let named = interfaces()?.into_iter().filter(|net| net.name == name);
        addresses.extend(named.filter(is_usable).map(|net| net.ip()));
        addresses.sort();
        let why =
            format_args!("DPA_EMU_NET names `{name}`, which is no interface with an IP address");
        BadConfig.unless(!addresses.is_empty(), why)?;
    }
    for loopback in [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()] {
        if !addresses.contains(&loopback) {
            addresses.push(loopback);
        }
    }
    Ok(addresses)
}

fn accept_all(listener: &TcpListener) {
    let mut pending = VecDeque::<Weak<TcpStream>>::new();
    loop {
        let stream = match listener.accept() {
            Ok((stream, _)) => Arc::new(stream),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            // Out of descriptors, perhaps.
            Err(_) => {
                std::thread::sleep(Duration::from_millis(10));
                continue;
            }
        };
        pending.retain(|stream| stream.strong_count() > 0);
        if pending.len() >= MOST_PENDING_HANDSHAKES
            && let Some(oldest) = pending.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.shutdown(Shutdown::Both).ok();
        }
        pending.push_back(Arc::downgrade(&stream));
        // Without a thread the socket is closed, which the client reports.
        os::spawn("dpa-emu-link".into(), move || handshake::serve(stream)).ok();
    }
}

impl Listener {
    /// Opens `port` on loopback and on the interface of `DPA_EMU_NET`. With 0, it opens any one port.
    pub fn open(port: u16) -> Result<Self> {
        let addresses = own_addresses()?;
        let mut listener = Self { sockets: Vec::new(), address: (addresses[0], port).into() };
        for &ip in addresses.iter().take(if port == 0 { 1 } else { usize::MAX }) {
            let refuse = |error: io::Error| match error.kind() {
                io::ErrorKind::AddrInUse => error!(InUse, "port {port} is in use"),
                _ => error!(OperatingSystem, "cannot listen on {ip}: {error}"),
            };
            // IPv6 may be turned off.
            let is_optional = ip.is_ipv6() && !listener.sockets.is_empty();
            let socket = match TcpListener::bind((ip, port)) {
                Err(error) if is_optional && error.kind() != io::ErrorKind::AddrInUse => continue,
                bound => Arc::new(bound.map_err(refuse)?),
            };
            listener.address.set_port(socket.local_addr().map_err(refuse)?.port());
            listener.sockets.push(socket.clone());
            os::spawn("dpa-emu-accept".into(), move || accept_all(&socket))?;
        }
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        for listener in &self.sockets {
            // This ends the thread's `accept`.
            SockRef::from(&**listener).shutdown(Shutdown::Both).ok();
        }
    }
}

/// Lets other machines connect by the interface that has `address`, unless `DPA_EMU_NET` has chosen.
pub fn open_to(address: &str) -> Result<()> {
    let refuse = |_| error!(InvalidValue, "`{address}` is no IP address");
    let ip = address.parse::<IpAddr>().map_err(refuse)?.to_canonical();
    let settings = settings()?;
    if ip.is_loopback() || settings.net().is_some() {
        return Ok(());
    }
    let interface = interfaces()?.into_iter().find(|net| net.ip() == ip);
    let name = interface.ok_or_else(|| error!(InvalidValue, "no interface has {ip}"))?.name;
    let mut owner = lock_owner();
    let is_unused = owner.fabric().listener.is_none() && owner.fabric().wake_fd.is_none();
    BadState
        .unless(is_unused, "the network must be chosen before anything is exported or connected")?;
    settings.choose_net(name);
    Ok(())
}
