//! A DOCA server or client, and the state of its connections.

use std::collections::{HashMap, VecDeque};
use std::ffi::CString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doca_sys::{self as sys, doca_comch_connection};
use slab::Slab;

use super::Representor;
use super::callbacks::*;
use super::engine::{Completion, Owner, Streams, TaskKey};
use crate::error::{allow_in_progress, ensure};
use crate::progress::{Context, RawPtr, Slots, check_backlog, create_progress_engine, submit_task};
use crate::resource::{Label, Resource};
use crate::{Code, Device, Error, Result};

/// The stream of new connections.
pub(super) const CONNECTIONS: usize = 0;
/// Each connection has its own share of the tasks, so that a peer which does not receive holds up no other.
const SENDS_OF_A_CONNECTION: usize = 16;
/// Owners have seen this many work on a card.
const SERVER_TASKS: u32 = 8192;
const RECEIVE_QUEUE: u32 = 1024;
/// DOCA cannot pause one connection, so messages are kept until they are received. This many end a connection.
const MOST_UNRECEIVED: usize = 1 << 20;
/// With more than this many, each receive pauses the whole endpoint for up to [`PAUSE`]. So a receiver that is
/// slower than its sender holds that back, and one that has stopped receiving holds up no other connection.
const PAUSING_BACKLOG: usize = 1 << 12;
const PAUSE: Duration = Duration::from_millis(10);

pub(super) enum Role {
    Server(Resource<sys::doca_comch_server>),
    Client(Resource<sys::doca_comch_client>),
}

/// A message that has not been sent, and its slot.
struct Outgoing {
    slot: usize,
    bytes: Vec<u8>,
}

pub(super) struct Link {
    /// Null once DOCA has ended the connection.
    raw: RawPtr<doca_comch_connection>,
    /// The streams of its messages, and of the peer's new consumers.
    pub messages: usize,
    pub peer_consumers: usize,
    backlog: VecDeque<Outgoing>,
    in_flight: Slab<Outgoing>,
    /// Why it has ended, if it has.
    pub end: Option<Error>,
}

pub(super) struct Endpoint {
    pub role: Role,
    pub device: Device,
    pub longest_message: usize,
    pub links: Slab<Link>,
    /// The key of each connection that DOCA has, by its address.
    keys: HashMap<usize, usize>,
    /// The client is still connecting.
    pub is_starting: bool,
    /// How many messages wait for a task.
    pub waiting: usize,
    /// The server has been dropped, and lives on only for its connections.
    pub is_refusing: bool,
    /// The stream with a long backlog that was last received from, and the end of its pause.
    pause: Option<(usize, Instant)>,
}

impl Link {
    pub fn is_sending(&self) -> bool {
        !self.backlog.is_empty() || !self.in_flight.is_empty()
    }

    /// DOCA's connection, unless it has ended.
    pub fn raw(&self) -> Result<*mut doca_comch_connection> {
        self.end.clone().map_or(Ok(self.raw.0), Err)
    }
}

fn configure_server(server: &Resource<sys::doca_comch_server>, longest_message: u32) -> Result<()> {
    let raw = server.raw();
    call!(
        server,
        doca_comch_server_event_connection_status_changed_register(
            raw,
            Some(on_connected),
            Some(on_disconnected)
        )
    )?;
    call!(
        server,
        doca_comch_server_task_send_set_conf(
            raw,
            Some(on_message_sent),
            Some(on_message_sent),
            SERVER_TASKS
        )
    )?;
    call!(server, doca_comch_server_event_msg_recv_register(raw, Some(on_message)))?;
    call!(
        server,
        doca_comch_server_event_consumer_register(
            raw,
            Some(on_new_consumer),
            Some(on_expired_consumer)
        )
    )?;
    call!(server, doca_comch_server_set_max_msg_size(raw, longest_message))?;
    call!(server, doca_comch_server_set_recv_queue_size(raw, RECEIVE_QUEUE))
}

fn configure_client(client: &Resource<sys::doca_comch_client>, longest_message: u32) -> Result<()> {
    let (raw, tasks) = (client.raw(), SENDS_OF_A_CONNECTION as u32);
    call!(
        client,
        doca_comch_client_task_send_set_conf(
            raw,
            Some(on_message_sent),
            Some(on_message_sent),
            tasks
        )
    )?;
    call!(client, doca_comch_client_event_msg_recv_register(raw, Some(on_message)))?;
    call!(
        client,
        doca_comch_client_event_consumer_register(
            raw,
            Some(on_new_consumer),
            Some(on_expired_consumer)
        )
    )?;
    call!(client, doca_comch_client_set_max_msg_size(raw, longest_message))?;
    call!(client, doca_comch_client_set_recv_queue_size(raw, RECEIVE_QUEUE))
}

impl Endpoint {
    /// Starts a server if there is a representor, and otherwise a client.
    pub fn start(
        device: &Device,
        representor: Option<&Representor>,
        name: &str,
    ) -> Result<(Self, Context)> {
        let label = Label::new_group(format!(
            "the Comch {} `{name}`",
            if representor.is_some() { "server" } else { "client of" }
        ));
        let name = CString::new(name)
            .map_err(|_| Error::Invalid("a server's name cannot hold a NUL".into()))?;
        let (dev, pe) = (&device.resource, create_progress_engine(&label, Arc::new(()))?);
        let longest: u32 =
            get!(dev, doca_comch_cap_get_max_msg_size(sys::doca_dev_as_devinfo(dev.raw())))?;
        let (role, context) = match representor.map(|it| &it.resource) {
            Some(rep) => {
                let server = create!(
                    label,
                    doca_comch_server_create(dev.raw(), rep.raw(), name.as_ptr()),
                    doca_comch_server_destroy,
                    [dev, rep, pe]
                )?;
                configure_server(&server, longest)?;
                let context = Context::connect(pe, &server, sys::doca_comch_server_as_ctx)?;
                (Role::Server(server), context)
            }
            None => {
                let client = create!(
                    label,
                    doca_comch_client_create(dev.raw(), name.as_ptr()),
                    doca_comch_client_destroy,
                    [dev, pe]
                )?;
                configure_client(&client, longest)?;
                let context = Context::connect(pe, &client, sys::doca_comch_client_as_ctx)?;
                (Role::Client(client), context)
            }
        };
        allow_in_progress(context.start())?;
        let (device, is_starting) = (device.clone(), representor.is_none());
        let (links, keys) = Default::default();
        Ok((
            Self {
                role,
                device,
                longest_message: longest as usize,
                links,
                keys,
                is_starting,
                waiting: 0,
                is_refusing: false,
                pause: None,
            },
            context,
        ))
    }

    fn add_link(
        &mut self,
        raw: *mut doca_comch_connection,
        slots: &mut Slots<Completion>,
        streams: &mut Streams,
    ) -> usize {
        let [messages, peer_consumers] = [(); 2].map(|()| streams.open(slots));
        let (backlog, in_flight) = Default::default();
        let key = self.links.insert(Link {
            raw: RawPtr(raw),
            messages,
            peer_consumers,
            backlog,
            in_flight,
            end: None,
        });
        self.keys.insert(raw.addr(), key);
        self.is_starting = false;
        slots.complete_next(CONNECTIONS, Ok(Completion::Connected(key)).into());
        key
    }

    /// Acts on what a callback has noted. Returns the key of its connection if that has ended.
    pub fn on_news(
        &mut self,
        raw: *mut doca_comch_connection,
        news: News,
        slots: &mut Slots<Completion>,
        streams: &mut Streams,
    ) -> Option<usize> {
        let key = match self.keys.get(&raw.addr()) {
            // A card may give a client its first message before the program has seen it run.
            None if self.is_starting || matches!(news, News::Connected) => {
                self.add_link(raw, slots, streams)
            }
            key => *key?,
        };
        let link = &mut self.links[key];
        let error = match news {
            News::Disconnected(error) => {
                self.keys.remove(&raw.addr());
                link.raw = RawPtr(std::ptr::null_mut());
                error
            }
            _ if link.end.is_some() => return Some(key),
            News::Message(_) if slots.unclaimed(link.messages) >= MOST_UNRECEIVED => {
                Error::Full { held: MOST_UNRECEIVED }
            }
            News::Message(bytes) => {
                slots.complete_next(link.messages, Ok(Completion::Bytes(bytes)).into());
                return None;
            }
            News::NewConsumer(id) => {
                slots.complete_next(link.peer_consumers, Ok(Completion::PeerConsumer(id)).into());
                return None;
            }
            News::Connected => return None,
        };
        self.end_link(key, error, slots);
        Some(key)
    }

    /// A client has no callback for its connection, so its state is read. Gives the news that a server would get.
    pub fn poll_client(
        &mut self,
        context: &Context,
        slots: &mut Slots<Completion>,
    ) -> Option<(*mut doca_comch_connection, News)> {
        let Role::Client(client) = &self.role else { return None };
        let state = context.state().ok()?;
        if state == sys::DOCA_CTX_STATE_STARTING {
            return None;
        } else if self.is_starting {
            match get!(client, doca_comch_client_get_connection(client.raw())) {
                Ok(raw) => return Some((raw, News::Connected)),
                Err(error) => slots.complete_next_or_keep(CONNECTIONS, Err(error).into()),
            }
            self.is_starting = false;
        }
        let raw = self
            .links
            .iter()
            .map(|(_, link)| link.raw.0)
            .find(|raw| !raw.is_null() && state != sys::DOCA_CTX_STATE_RUNNING)?;
        // SAFETY: the software device keeps a client's connection until the client is destroyed.
        Some((raw, News::Disconnected(unsafe { peer_gone(raw) })))
    }

    /// Fails all that waits on a connection. Messages that have arrived can still be received.
    pub fn end_link(&mut self, key: usize, error: Error, slots: &mut Slots<Completion>) {
        let link = &mut self.links[key];
        let error = link.end.get_or_insert(error);
        self.waiting -= link.backlog.len();
        link.backlog
            .drain(..)
            .for_each(|message| _ = slots.complete(message.slot, Err(error.clone()).into()));
        slots.fail_waiting(link.messages, error);
        slots.fail_waiting(link.peer_consumers, error);
    }

    /// Queues a message, and returns its slot.
    pub fn send(&mut self, key: usize, bytes: &[u8], slots: &mut Slots<Completion>) -> usize {
        let (link, slot, len, most) =
            (&mut self.links[key], slots.reserve(), bytes.len(), self.longest_message);
        let fits = ensure(
            len <= most,
            format_args!("a Comch message has at most {most} bytes, and this has {len}"),
        );
        match fits.and_then(|()| link.raw()).and_then(|_| check_backlog(link.backlog.len())) {
            Ok(()) => {
                link.backlog.push_back(Outgoing { slot, bytes: bytes.into() });
                self.waiting += 1;
                self.submit_backlog(key, slots);
            }
            Err(error) => _ = slots.complete(slot, Err(error).into()),
        }
        slot
    }

    pub fn submit_backlog(&mut self, key: usize, slots: &mut Slots<Completion>) {
        let link = &mut self.links[key];
        while link.in_flight.len() < SENDS_OF_A_CONNECTION
            && let Some(message) = link.backlog.front()
        {
            let (raw, start, len) =
                (link.raw.0, message.bytes.as_ptr().cast(), message.bytes.len() as u32);
            let (task, label) = match &self.role {
                Role::Server(it) => (
                    get!(it, doca_comch_server_task_send_alloc_init(it.raw(), raw, start, len)),
                    it.label(),
                ),
                Role::Client(it) => (
                    get!(it, doca_comch_client_task_send_alloc_init(it.raw(), raw, start, len)),
                    it.label(),
                ),
            };
            let task_key = TaskKey { owner: Owner::Link(key), task: link.in_flight.vacant_key() };
            // SAFETY: the task is new, and its callback ends it. The message is kept until then.
            let submitted = task.and_then(|task| unsafe {
                submit_task(label, sys::doca_comch_task_send_as_task(task), task_key.pack())
            });
            if submitted.as_ref().is_err_and(super::engine::is_temporary) {
                return;
            }
            let Some(message) = link.backlog.pop_front() else { return };
            self.waiting -= 1;
            match submitted {
                Ok(()) => _ = link.in_flight.insert(message),
                // The peer has gone, which a later progress call reports with its cause.
                Err(error) if error.code() == Some(Code::BAD_STATE) => {
                    // SAFETY: no callback has said yet that the connection has ended.
                    slots.complete(message.slot, Err(unsafe { peer_gone(raw) }).into());
                }
                Err(error) => _ = slots.complete(message.slot, Err(error).into()),
            }
        }
    }

    pub fn on_sent(
        &mut self,
        key: usize,
        task: usize,
        status: Result<()>,
        slots: &mut Slots<Completion>,
    ) {
        let message = self.links[key].in_flight.remove(task);
        slots.complete(message.slot, status.map(|()| Completion::Bytes(Vec::new())).into());
        self.submit_backlog(key, slots);
    }

    /// Tells the peer that a connection has [ended](Self::end_link). A client does that by stopping its context.
    pub fn disconnect(&mut self, key: usize, context: &Context) -> Result<()> {
        let raw = self.links[key].raw.0;
        match &self.role {
            _ if raw.is_null() => return Ok(()),
            Role::Server(server) => stop!(server, doca_comch_server_disconnect(server.raw(), raw))?,
            Role::Client(_) => context.stop()?,
        }
        self.keys.remove(&raw.addr());
        self.links[key].raw = RawPtr(std::ptr::null_mut());
        Ok(())
    }

    /// Notes that the program receives a message of this stream.
    pub fn on_receive(&mut self, stream: usize, slots: &Slots<Completion>) {
        if slots.unclaimed(stream) > PAUSING_BACKLOG {
            self.pause = Some((stream, Instant::now() + PAUSE));
        }
    }

    /// Whether the program is busy with a long backlog of messages, so that no more should be taken for now.
    pub fn is_paused(&self, slots: &Slots<Completion>) -> bool {
        self.pause.is_some_and(|(stream, end)| {
            slots.unclaimed(stream) > PAUSING_BACKLOG && Instant::now() < end
        })
    }
}
