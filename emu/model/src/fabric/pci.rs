//! The PCI bus: links between the processes that share a card, whichever side each is on.
//!
//! A link is a Unix socket in the abstract namespace, so a process that is killed leaves nothing behind, and
//! its peers learn of its death at once. Such a socket has no permissions, so both ends check the other's user.
//!
//! Each end first sends its version, as one byte. Frames follow, each after its length as two bytes. An
//! empty frame says that the sender is closing the link on purpose.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use rustix::event::{Timespec, epoll};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use super::{Fabric, aborted};
use crate::base::prelude::*;

const VERSION: u8 = 1;
const BACKLOG: i32 = 1024;
/// The most that one poll reads from one link.
const READ_LEN: usize = 64 << 10;

/// Whom the events of a link go to: a library's number, and a handle that means something to that library.
#[derive(Clone, Copy)]
pub struct PciOwner {
    pub library: u8,
    pub object: u64,
}

/// What has happened on a link.
pub enum PciEvent {
    /// The owner's listener has accepted this link. It has the same owner until that is changed.
    Accepted,
    Frame(Bytes),
    /// The link was [backed up](PciBus::is_backed_up), and its socket has now taken all that was sent.
    Drained,
    /// The link no longer exists. There is an error unless the peer has closed it on purpose.
    Closed(Option<Error>),
}

/// A link, or a listener.
pub struct PciLink {
    socket: OwnedFd,
    /// `None` once it has been closed, and only waits to be rid of its outbox.
    owner: Option<PciOwner>,
    is_listener: bool,
    has_version: bool,
    /// What has been read, and is no whole frame yet.
    inbox: BytesMut,
    /// What the socket has had no room for.
    outbox: BytesMut,
    awaits_room: bool,
    /// A write has failed, since the peer has gone. Its last frames can still be read.
    is_broken: bool,
}

objects!(PciLink = "PCI link");

#[derive(Default)]
pub struct PciBus {
    links: Table<PciLink>,
    /// An epoll descriptor of all sockets.
    ready: Option<OwnedFd>,
    /// What a poll reads into.
    scratch: Vec<u8>,
    /// Closed to turn a process away when no file descriptor is free. It would keep its listener readable.
    spare: Option<OwnedFd>,
}

fn address(name: &str) -> Result<SocketAddrUnix> {
    let (user, card) = (rustix::process::geteuid().as_raw(), &settings()?.card);
    SocketAddrUnix::new_abstract_name(format!("dpa-emu/{user}/{card}/{name}").as_bytes())
        .map_err(os_error)
}

fn os_error(error: impl Into<io::Error>) -> Error {
    error!(OperatingSystem, "cannot make a link over PCI: {}", error.into())
}

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

fn new_socket() -> Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None).map_err(os_error)
}

fn is_same_user(socket: impl AsFd) -> bool {
    net::sockopt::socket_peercred(socket).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}

/// Takes the next whole frame from the start of `inbox`.
pub fn take_frame(inbox: &mut BytesMut) -> Option<Bytes> {
    let len = usize::from((&inbox[..]).try_get_u16_le().ok()?);
    (inbox.len() >= 2 + len).then(|| inbox.split_to(2 + len).freeze().split_off(2))
}

impl PciLink {
    /// Writes as much of the outbox as the socket takes.
    fn flush(&mut self, id: Id<Self>, ready: &OwnedFd) {
        match net::send(&self.socket, &self.outbox, SendFlags::NOSIGNAL) {
            Ok(count) => self.outbox.advance(count),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => (self.outbox, self.is_broken) = (BytesMut::new(), true),
        }
        if self.awaits_room == self.outbox.is_empty() {
            self.awaits_room = !self.awaits_room;
            let mut flags = epoll::EventFlags::IN;
            flags.set(epoll::EventFlags::OUT, self.awaits_room);
            epoll::modify(ready, &self.socket, epoll::EventData::new_u64(id.raw()), flags).ok();
        }
    }

    /// Gives `deliver` each frame that has arrived. Returns how the link has ended, if it has.
    fn read(
        &mut self,
        scratch: &mut [u8],
        mut deliver: impl FnMut(Bytes),
    ) -> Option<Option<Error>> {
        match net::recv(&self.socket, &mut *scratch, RecvFlags::empty()) {
            Ok((count @ 1.., _)) => self.inbox.put_slice(&scratch[..count]),
            Err(Errno::AGAIN | Errno::INTR) => return None,
            _ => {
                return Some(Some(aborted(
                    "the peer's process has died, or has ended without stopping its side",
                )));
            }
        }
        if !std::mem::replace(&mut self.has_version, true)
            && let version = self.inbox.get_u8()
            && version != VERSION
        {
            let why = format_args!(
                "the peer is of another release of dpa-rs: its version is {version}, not {VERSION}"
            );
            return Some(Some(aborted(why)));
        }
        while let Some(frame) = take_frame(&mut self.inbox) {
            if frame.is_empty() {
                return Some(None);
            }
            deliver(frame);
        }
        None
    }
}

impl PciBus {
    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        self.links.len() > 0
    }

    /// Whether any link has frames that its socket has not taken.
    pub(super) fn is_sending(&self) -> bool {
        self.links.iter().any(|(_, link)| !link.outbox.is_empty())
    }

    /// Whether this link has, or has dropped any because its peer has gone.
    pub fn is_backed_up(&self, id: Id<PciLink>) -> bool {
        self.links.find(id).is_some_and(|link| link.awaits_room || link.is_broken)
    }

    fn insert(
        &mut self,
        socket: OwnedFd,
        owner: PciOwner,
        is_listener: bool,
    ) -> Result<Id<PciLink>> {
        let (id, ready) = (
            self.links.next_id(),
            self.ready.as_ref().ok_or_else(|| aborted("the bus is closed"))?,
        );
        epoll::add(ready, &socket, epoll::EventData::new_u64(id.raw()), epoll::EventFlags::IN)
            .map_err(os_error)?;
        let (inbox, outbox, owner) = (BytesMut::new(), BytesMut::new(), Some(owner));
        let mut link = PciLink {
            socket,
            owner,
            is_listener,
            has_version: false,
            inbox,
            outbox,
            awaits_room: false,
            is_broken: false,
        };
        if !is_listener {
            link.outbox.put_u8(VERSION);
            link.flush(id, ready);
        }
        self.links.insert(link)
    }

    fn remove(&mut self, id: Id<PciLink>) {
        if let Some((link, ready)) = self.links.remove(id).ok().zip(self.ready.as_ref()) {
            // A forked child may hold the descriptor open, so closing it is not enough.
            epoll::delete(ready, &link.socket).ok();
            net::shutdown(&link.socket, net::Shutdown::Both).ok();
        }
    }

    pub fn set_owner(&mut self, id: Id<PciLink>, object: u64) {
        if let Some(owner) = self.links.find_mut(id).and_then(|link| link.owner.as_mut()) {
            owner.object = object;
        }
    }

    /// Sends the frame that `write` appends, of less than 64 KiB. A link that has closed drops it.
    pub fn send(&mut self, id: Id<PciLink>, write: impl FnOnce(&mut BytesMut)) {
        let link = self.links.find_mut(id).filter(|link| link.owner.is_some());
        let Some((link, ready)) = link.zip(self.ready.as_ref()) else { return };
        let start = link.outbox.len();
        link.outbox.put_u16_le(0);
        write(&mut link.outbox);
        let len =
            u16::try_from(link.outbox.len() - start - 2).expect("a frame has less than 64 KiB");
        link.outbox[start..start + 2].copy_from_slice(&len.to_le_bytes());
        if !link.awaits_room {
            link.flush(id, ready);
        }
    }

    /// Closes a listener, or a link once the peer has been given all that was sent. It has no more events.
    pub fn close(&mut self, id: Id<PciLink>) {
        if self.links.find(id).is_some_and(|link| !link.is_listener) {
            self.send(id, |_| {});
        }
        match self.links.find_mut(id) {
            Some(link) if link.awaits_room => link.owner = None,
            _ => self.remove(id),
        }
    }

    /// Adds to `events` what has happened since the last poll. It never blocks.
    pub fn poll(&mut self, events: &mut Vec<(PciOwner, Id<PciLink>, PciEvent)>) {
        let Some(ready) = &self.ready else { return };
        let mut room = [const { std::mem::MaybeUninit::uninit() }; 32];
        let Ok((found, _)) = epoll::wait(ready, &mut room, Some(&Timespec::default())) else {
            return;
        };
        for id in found.iter().map(|event| Id::from_raw({ event.data }.u64())) {
            self.serve(id, events);
        }
    }

    fn serve(&mut self, id: Id<PciLink>, events: &mut Vec<(PciOwner, Id<PciLink>, PciEvent)>) {
        let Some((link, ready)) = self.links.find_mut(id).zip(self.ready.as_ref()) else { return };
        let owner = link.owner;
        if let Some(owner) = owner.filter(|_| link.is_listener) {
            let socket = net::accept_with(&link.socket, FLAGS);
            if let Err(Errno::MFILE | Errno::NFILE) = socket {
                self.spare = None;
                drop(net::accept_with(&link.socket, FLAGS));
            }
            self.spare = self.spare.take().or_else(|| new_socket().ok());
            let accepted = socket.map_err(os_error).and_then(|socket| {
                NotPermitted.unless(is_same_user(&socket), "it is another user's")?;
                self.insert(socket, owner, false)
            });
            match accepted {
                Ok(link) => events.push((owner, link, PciEvent::Accepted)),
                Err(error) => warn!("a process that connects over PCI is turned away: {error}"),
            }
            return;
        }
        let mut emit = |event| events.extend(owner.map(|owner| (owner, id, event)));
        if link.awaits_room {
            link.flush(id, ready);
            if !link.awaits_room && !link.is_broken {
                emit(PciEvent::Drained);
            }
        }
        self.scratch.resize(READ_LEN, 0);
        let end = link.read(&mut self.scratch, |frame| emit(PciEvent::Frame(frame)));
        if end.is_some() || owner.is_none() && link.outbox.is_empty() {
            emit(PciEvent::Closed(end.flatten()));
            self.remove(id);
        }
    }
}

impl Fabric {
    /// Has the progress thread watch the bus.
    fn watch_pci(&mut self) -> Result<()> {
        if self.pci.ready.is_none() {
            let ready = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(os_error)?;
            let unused = epoll::EventData::new_u64(0);
            epoll::add(self.workers.events()?, &ready, unused, epoll::EventFlags::IN)
                .map_err(os_error)?;
            self.pci.ready = Some(ready);
        }
        self.start_progress_thread()
    }

    /// Accepts links under a name of the card's. `None` if another listener has that name.
    pub fn pci_listen(&mut self, name: &str, owner: PciOwner) -> Result<Option<Id<PciLink>>> {
        self.watch_pci()?;
        self.pci.spare = Some(new_socket()?);
        let socket = new_socket()?;
        match net::bind(&socket, &address(name)?).and_then(|()| net::listen(&socket, BACKLOG)) {
            Err(Errno::ADDRINUSE) => Ok(None),
            listening => listening
                .map_err(os_error)
                .and_then(|()| self.pci.insert(socket, owner, true))
                .map(Some),
        }
    }

    /// Makes a link, on which frames may be sent at once. `None` if no process of this user listens on `name`.
    pub fn pci_connect(&mut self, name: &str, owner: PciOwner) -> Result<Option<Id<PciLink>>> {
        self.watch_pci()?;
        let socket = new_socket()?;
        match net::connect(&socket, &address(name)?) {
            Ok(()) if is_same_user(&socket) => self.pci.insert(socket, owner, false).map(Some),
            Ok(()) | Err(Errno::CONNREFUSED) => Ok(None),
            Err(error) => Err(os_error(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn frames_come_back_whole_wherever_the_stream_is_cut(
            frames in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..300), 0..6),
            cut in 1..400usize,
        ) {
            let with_length = |frame: &Vec<u8>| [&(frame.len() as u16).to_le_bytes()[..], frame].concat();
            let (mut inbox, mut taken) = (BytesMut::new(), Vec::new());
            for part in Vec::from_iter(frames.iter().flat_map(with_length)).chunks(cut) {
                inbox.put_slice(part);
                taken.extend(std::iter::from_fn(|| take_frame(&mut inbox)));
            }
            prop_assert_eq!(taken, frames);
            prop_assert!(inbox.is_empty());
        }
    }

    #[test]
    #[cfg_attr(miri, ignore = "Miri lacks the system calls")]
    fn a_peer_of_another_release_is_refused_by_name() {
        let (ours, theirs) =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None).unwrap();
        let mut bus =
            PciBus { ready: epoll::create(epoll::CreateFlags::CLOEXEC).ok(), ..PciBus::default() };
        bus.insert(ours, PciOwner { library: 1, object: 1 }, false).unwrap();
        net::send(&theirs, &[VERSION + 1, 1, 0, 7], SendFlags::empty()).unwrap();
        let mut events = Vec::new();
        bus.poll(&mut events);
        let [(_, _, PciEvent::Closed(Some(error)))] = &events[..] else { panic!("it was taken") };
        assert!(
            error.to_string().contains("another release of dpa-rs: its version is 2")
                && !bus.is_in_use()
        );
    }
}
