//! A host's hold on a service.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::process::Child;

use crate::channel::{Channel, Event, Listed, PATIENCE, Start, Wish};
use crate::role::{self, Role};
use crate::service::GRACE;

enum Place {
    Local { process: Child, door: Channel },
    Remote(Vec<SocketAddr>),
}

/// A service that answers. A local one ends when this is dropped, or when the host dies.
pub struct Service {
    place: Place,
    plugins: Vec<Listed>,
}

impl Service {
    /// Starts one for this process alone. Its workers have UCX use the network `devices`.
    pub fn local(devices: &str) -> io::Result<Self> {
        let (process, door) = role::spawn(&Role::Service { devices: devices.into() }, &[])?;
        Self::greet(Place::Local { process, door })
    }

    /// Finds the one at `host:port`.
    pub fn remote(address: &str) -> io::Result<Self> {
        Self::greet(Place::Remote(address.to_socket_addrs()?.collect()))
    }

    fn greet(place: Place) -> io::Result<Self> {
        let mut service = Self { place, plugins: Vec::new() };
        let Event::Plugins(plugins) = service.ask(&Wish::Plugins)?.event(Some(PATIENCE))? else {
            return Err(io::Error::other("it does not list its plugins"));
        };
        service.plugins = plugins;
        Ok(service)
    }

    fn ask(&self, wish: &Wish) -> io::Result<Channel> {
        let channel = match &self.place {
            Place::Local { door, .. } => {
                Channel::pair().and_then(|(ours, its)| door.hand_over(&its).map(|()| ours))?
            }
            Place::Remote(addresses) => {
                let dial = |before: io::Result<_>, it| {
                    before.or_else(|_| TcpStream::connect_timeout(it, PATIENCE))
                };
                Channel::new(
                    addresses.iter().fold(Err(io::ErrorKind::NotFound.into()), dial)?.into(),
                )?
            }
        };
        channel.send(wish).map(|()| channel)
    }

    /// What it offers.
    pub fn plugins(&self) -> &[Listed] {
        &self.plugins
    }

    /// Waits until a worker takes commands on a new channel.
    pub fn start(&self, start: Start) -> io::Result<Channel> {
        let channel = self.ask(&Wish::Worker(start))?;
        match channel.event(Some(4 * PATIENCE))? {
            Event::Started => Ok(channel),
            Event::Refused(why) => Err(io::Error::other(why)),
            _ => Err(io::Error::other("it answers out of turn")),
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Place::Local { process, door } = &mut self.place {
            door.cut();
            role::reap(process, 2 * GRACE);
        }
    }
}
