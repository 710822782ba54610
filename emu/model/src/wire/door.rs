//! The TCP ports where this process answers.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use socket2::SockRef;

use super::handshake;
use crate::ErrorKind::{BadConfig, BadState, InUse, InvalidValue, OperatingSystem};
use crate::{Result, os, settings};

/// When more callers than this have not finished their handshake, the oldest is hung up on.
const MOST_STRANGERS: usize = 64;

/// A port that is open until this is dropped.
pub(crate) struct Door {
    listeners: Vec<Arc<TcpListener>>,
    /// Where peers should call.
    pub address: SocketAddr,
}

/// The addresses of the interface that `DPA_EMU_NET` names, IPv4 first.
fn outer_addresses() -> Result<Vec<IpAddr>> {
    let Some(name) = settings()?.net().and_then(|list| list.split(',').next()) else {
        return Ok(Vec::new());
    };
    let all = if_addrs::get_if_addrs().map_err(|error| OperatingSystem.because(error))?;
    let usable =
        all.iter().filter(|it| it.name == name && !(it.is_link_local() && it.ip().is_ipv6()));
    let mut found: Vec<_> = usable.map(|it| it.ip()).collect();
    found.sort();
    require!(
        BadConfig,
        !found.is_empty(),
        "DPA_EMU_NET names `{name}`, which is no interface with an IP address"
    )
    .map(|()| found)
}

/// Those, and then loopback.
pub(crate) fn own_addresses() -> Result<Vec<IpAddr>> {
    let mut addresses = outer_addresses()?;
    for loopback in [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()] {
        if !addresses.contains(&loopback) {
            addresses.push(loopback);
        }
    }
    Ok(addresses)
}

fn answer(listener: &TcpListener) {
    let mut strangers = VecDeque::<Weak<TcpStream>>::new();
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
        strangers.retain(|stranger| stranger.strong_count() > 0);
        if strangers.len() >= MOST_STRANGERS
            && let Some(oldest) = strangers.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.shutdown(Shutdown::Both).ok();
        }
        strangers.push_back(Arc::downgrade(&stream));
        // Without a thread the caller is hung up on, which it reports.
        os::spawn("dpa-emu-link".into(), move || handshake::answer(stream)).ok();
    }
}

impl Door {
    /// Opens `port` on loopback and on the interface of `DPA_EMU_NET`. With 0, it opens any one port.
    pub fn open(port: u16) -> Result<Self> {
        let addresses = own_addresses()?;
        let mut door = Self { listeners: Vec::new(), address: (addresses[0], port).into() };
        for &ip in addresses.iter().take(if port == 0 { 1 } else { usize::MAX }) {
            match TcpListener::bind((ip, port))
                .and_then(|it| Ok((it.local_addr()?.port(), Arc::new(it))))
            {
                Ok((port, listener)) => {
                    door.address.set_port(port);
                    door.listeners.push(listener.clone());
                    os::spawn("dpa-emu-door".into(), move || answer(&listener))?;
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    return Err(InUse.because(format!("port {port} is in use")));
                }
                // IPv6 may be turned off.
                Err(_) if ip.is_ipv6() && !door.listeners.is_empty() => {}
                Err(error) => {
                    return Err(OperatingSystem.because(format!("cannot listen on {ip}: {error}")));
                }
            }
        }
        Ok(door)
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        for listener in &self.listeners {
            // This ends the thread's `accept`.
            SockRef::from(&**listener).shutdown(Shutdown::Both).ok();
        }
    }
}

/// Lets other machines connect by the interface that has `address`, unless `DPA_EMU_NET` has chosen.
pub fn open_to(address: &str) -> Result<()> {
    let ip: IpAddr = address
        .parse()
        .map_err(|_| InvalidValue.because(format!("`{address}` is no IP address")))?;
    let (settings, ip) = (settings()?, ip.to_canonical());
    if ip.is_loopback() || settings.net().is_some() {
        return Ok(());
    }
    let all = if_addrs::get_if_addrs().map_err(|error| OperatingSystem.because(error))?;
    let interface = all.into_iter().find(|it| it.ip() == ip);
    let name =
        interface.ok_or_else(|| InvalidValue.because(format!("no interface has {ip}")))?.name;
    crate::with(|state| {
        BadState.unless(
            !state.wire.has_opened(),
            "the network must be chosen before anything is exported or connected",
        )?;
        settings.choose_net(name);
        Ok(())
    })
}
