//! The host's client of a service.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::process::Child;

use crate::channel::{Channel, Event, IO_TIMEOUT, PluginInfo, Request, Start};
use crate::role::{self, Role};
use crate::service::EXIT_TIMEOUT;

enum Location {
    Local { process: Child, control: Channel },
    Remote(Vec<SocketAddr>),
}

/// A client of a running UROM service. A local service exits when this is dropped, or when the host
/// dies.
#[doc(alias = "doca_urom_service")]
pub struct Service {
    location: Location,
    plugins: Vec<PluginInfo>,
}

impl Service {
    /// Starts a service for this process alone. UCX in its workers uses the network `devices`.
    pub fn local(devices: &str) -> io::Result<Self> {
        let (process, control) = role::spawn(&Role::Service { devices: devices.into() }, &[])?;
        Self::connect(Location::Local { process, control })
    }

    /// Connects to the service at `host:port`.
    pub fn remote(address: &str) -> io::Result<Self> {
        Self::connect(Location::Remote(address.to_socket_addrs()?.collect()))
    }

    fn connect(location: Location) -> io::Result<Self> {
        let mut service = Self { location, plugins: Vec::new() };
        let Event::Plugins(plugins) =
            service.send_request(&Request::Plugins)?.event(Some(IO_TIMEOUT))?
        else {
            return Err(io::Error::other("the service does not list its plugins"));
        };
        service.plugins = plugins;
        Ok(service)
    }

    /// Opens a new channel to the service, and sends `request` on it.
    fn send_request(&self, request: &Request) -> io::Result<Channel> {
        let channel = match &self.location {
            Location::Local { control, .. } => {
                let (ours, theirs) = Channel::pair()?;
                control.send_channel(&theirs)?;
                ours
            }
            Location::Remote(addresses) => {
                let mut stream = Err(io::ErrorKind::NotFound.into());
                for address in addresses {
                    stream = TcpStream::connect_timeout(address, IO_TIMEOUT);
                    if stream.is_ok() {
                        break;
                    }
                }
                Channel::new(stream?.into())?
            }
        };
        channel.send(request).map(|()| channel)
    }

    /// The plugins that the service offers.
    pub fn plugins(&self) -> &[PluginInfo] {
        &self.plugins
    }

    /// Starts or joins a worker, and returns a channel to it once it is ready for commands.
    pub fn start(&self, start: Start) -> io::Result<Channel> {
        self.start_in_group(start, 0)
    }

    /// The IDs of the running workers of a group, in ascending order.
    pub fn workers_of(&self, group: u32) -> io::Result<Vec<u64>> {
        self.send_request(&Request::Group(group))?.receive(Some(IO_TIMEOUT))
    }

    /// As [`start`](Self::start). A new worker belongs to `group`.
    pub fn start_in_group(&self, start: Start, group: u32) -> io::Result<Channel> {
        let request =
            if group == 0 { Request::Worker(start) } else { Request::WorkerOfGroup(start, group) };
        let channel = self.send_request(&request)?;
        match channel.event(Some(4 * IO_TIMEOUT))? {
            Event::Started => Ok(channel),
            Event::Refused(why) => Err(io::Error::other(why)),
            _ => Err(io::Error::other("the service has sent an unexpected message")),
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Location::Local { process, control } = &mut self.location {
            control.cut();
            role::reap(process, 2 * EXIT_TIMEOUT);
        }
    }
}
