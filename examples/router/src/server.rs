//! The host's part of the router: it admits and removes clients, and sees none of their messages.

use std::time::Duration;

use anyhow::Result;
use doca::{
    Access, Buffer, Channel, ConnectionId, Device, Dpa, DpaRdma, ErrorKind, Lend, Meeting, Offer,
    Peer, RdmaOptions, SyncEvent, Thread,
};
use kernels::{APP, BUFFERS, Command, Counters, MESSAGE_SIZE, ROUTE, Router, SLOTS};

use crate::LIMIT;

/// How often the server looks for clients that have left.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How long one client may keep the server from admitting others.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

pub struct Server {
    meeting: Meeting,
    thread: Thread<Router>,
    rdma: DpaRdma,
    command: Buffer<Command>,
    issued: SyncEvent,
    applied: SyncEvent,
    counters: Buffer<Counters>,
    clients: [Option<Peer<ConnectionId>>; SLOTS],
    /// Addresses count from 1.
    last_address: u32,
}

impl Server {
    pub fn start(device: &Device, meeting: Meeting) -> Result<Self> {
        let dpa = Dpa::new(device, APP)?;
        let thread = dpa.thread(ROUTE, ())?;
        // Each buffer is in one receive or one send, and so has at most one completion.
        let depth = BUFFERS as u32;
        let completion = thread.completion(2 * depth)?;
        let options = RdmaOptions::default().connections(SLOTS as u16).access(Access::LOCAL);
        let rdma = completion.rdma(options.receive_depth(depth).send_depth(depth))?;
        let buffers = dpa.alloc::<u8>(BUFFERS * MESSAGE_SIZE)?.register(Access::LOCAL)?;
        let (command, counters) = (dpa.alloc(1)?, dpa.alloc(1)?);
        let (issued, applied) = (dpa.event_for_kernels()?, dpa.event_for_host()?);
        thread.run(&Router {
            context: dpa.handle(),
            completion: thread.lend(&completion),
            rdma: thread.lend(&rdma),
            buffers: thread.lend(&buffers),
            command: thread.lend(&command).at(0),
            issued: thread.lend(&issued),
            applied: thread.lend(&applied),
            counters: thread.lend(&counters).at(0),
        })?;
        let clients = Default::default();
        Ok(Self {
            meeting,
            thread,
            rdma,
            command,
            issued,
            applied,
            counters,
            clients,
            last_address: 0,
        })
    }

    /// Removes the clients that have left, and waits a moment for a new one.
    pub fn step(&mut self) -> Result<()> {
        for slot in 0..SLOTS {
            if let Some(client) = self.clients[slot].take_if(|client| client.has_left()) {
                self.remove(slot, client.connection)?;
            }
        }
        // With no free slot, new clients wait in the listening socket's backlog.
        let Some(slot) = self.clients.iter().position(Option::is_none) else {
            std::thread::sleep(POLL_INTERVAL);
            return Ok(());
        };
        match self.meeting.open(POLL_INTERVAL) {
            Ok(channel) => self.admit(slot, channel),
            Err(error) if error.kind() == ErrorKind::Timeout => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn admit(&mut self, slot: usize, channel: Channel) -> Result<()> {
        let mut client = match self.rdma.meet_on(channel, &Offer::default(), HANDSHAKE_LIMIT) {
            Ok(client) => client,
            Err(error) if error.kind() == ErrorKind::Fault => return Err(error.into()),
            // One bad client must not end the service.
            Err(error) => {
                eprintln!("server: a client could not join: {error}");
                return Ok(());
            }
        };
        self.last_address += 1;
        self.tell(Command::JOIN, slot, client.connection)?;
        // The client sends nothing before it has its address. If it has gone, the next step sees that.
        client.channel.send(&self.last_address.to_le_bytes(), HANDSHAKE_LIMIT).ok();
        self.clients[slot] = Some(client);
        Ok(())
    }

    fn remove(&mut self, slot: usize, connection: ConnectionId) -> Result<()> {
        self.tell(Command::LEAVE, slot, connection)?;
        self.rdma.disconnect(connection)?;
        self.tell(Command::REMOVE, slot, connection)
    }

    /// Gives the thread a command, and waits until it has been carried out.
    fn tell(&self, kind: u32, slot: usize, connection: ConnectionId) -> Result<()> {
        let (slot, address) = (slot as u32, self.last_address);
        self.command.write(0, &[Command { kind, slot, address, connection }])?;
        let before = self.issued.add(1)?;
        self.thread.wake()?;
        self.applied.wait_gt(before, LIMIT)?;
        Ok(())
    }

    pub fn client_count(&self) -> usize {
        self.rdma.connection_count()
    }

    pub fn counters(&self) -> Result<Counters> {
        Ok(self.counters.to_vec()?[0])
    }
}
