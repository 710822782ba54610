//! Experiments with a Comch server on the DPU that is driven by DOCA's C functions, and the helper as its client.
#![allow(unsafe_code, reason = "it calls C")]

use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use doca::comch::Representor;
use doca::sys::*;
use doca::{Access, Code, Device, Error, Lend, Mmap, Result};

use super::pci::NAME;
use super::{Experiment, Needs, ask};
use crate::raw::{ignore, progress_until};
use crate::rig::{LIMIT, QUIET, Rig, yes_or_no};

pub const ALL: &[Experiment] = &[
    ask(
        "callbacks-per-progress",
        "How many messages does one progress call report, when two wait?",
        "1",
        callbacks_per_progress,
    )
    .needs(Needs::OtherSide),
    ask(
        "server-disconnects",
        "Does a server get a callback for a client that it has disconnected?",
        "no",
        server_disconnects,
    )
    .needs(Needs::OtherSide),
    ask(
        "unknown-consumer",
        "What does a send to a consumer give that was never announced?",
        "DOCA_ERROR_NOT_FOUND",
        unknown_consumer,
    )
    .needs(Needs::OtherSide),
    ask(
        "consumer-without-receive",
        "What does a send to a consumer give that has no receive posted?",
        "DOCA_ERROR_AGAIN",
        consumer_without_receive,
    )
    .needs(Needs::OtherSide),
    ask(
        "consumer-permission",
        "Does a consumer start whose mmap lacks PCI_READ_WRITE?",
        "no",
        consumer_permission,
    )
    .needs(Needs::OtherSide),
    ask(
        "free-posted-receive",
        "Is a posted receive withdrawn when it is freed?",
        "yes",
        free_posted_receive,
    )
    .needs(Needs::OtherSide),
];

const NO_CONSUMER: u32 = u32::MAX;

static CONNECTION: AtomicPtr<doca_comch_connection> = AtomicPtr::new(null_mut());
static DISCONNECTIONS: AtomicU32 = AtomicU32::new(0);
static MESSAGES: AtomicU32 = AtomicU32::new(0);
/// The id of the helper's consumer.
static CONSUMER: AtomicU32 = AtomicU32::new(NO_CONSUMER);

extern "C" fn on_connected<E>(_: *mut E, connection: *mut doca_comch_connection, _: u8) {
    CONNECTION.store(connection, Relaxed);
}

extern "C" fn on_disconnected<E>(_: *mut E, _: *mut doca_comch_connection, _: u8) {
    DISCONNECTIONS.fetch_add(1, Relaxed);
}

extern "C" fn on_message<E>(_: *mut E, _: *mut u8, _: u32, _: *mut doca_comch_connection) {
    MESSAGES.fetch_add(1, Relaxed);
}

extern "C" fn on_consumer<E>(_: *mut E, _: *mut doca_comch_connection, id: u32) {
    CONSUMER.store(id, Relaxed);
}

/// A server that the helper has connected to. Nothing of it is torn down.
struct Server {
    device: ManuallyDrop<Device>,
    engine: *mut doca_pe,
    raw: *mut doca_comch_server,
}

impl Server {
    fn accept(rig: &Rig) -> Result<Self> {
        let device = ManuallyDrop::new(rig.device()?);
        let representor = ManuallyDrop::new(Representor::first(&device)?);
        let name = CString::new(NAME).expect("it has no NUL");
        let raw =
            call!(doca_comch_server_create(device.as_raw(), representor.as_raw(), name.as_ptr()););
        call!(doca_comch_server_event_connection_status_changed_register(
            raw,
            Some(on_connected),
            Some(on_disconnected)
        ));
        call!(doca_comch_server_task_send_set_conf(raw, Some(ignore), Some(ignore), 1));
        call!(doca_comch_server_event_msg_recv_register(raw, Some(on_message)));
        call!(doca_comch_server_event_consumer_register(raw, Some(on_consumer), Some(on_consumer)));
        let server = Self { device, engine: call!(doca_pe_create();), raw };
        // SAFETY: the server has just been made.
        server.start(unsafe { doca_comch_server_as_ctx(raw) })?;
        server.wait_for("the helper", || !CONNECTION.load(Relaxed).is_null()).map(|()| server)
    }

    fn wait_for(&self, what: &str, is_done: impl FnMut() -> bool) -> Result<()> {
        let is_done = progress_until(self.engine, 4 * LIMIT, is_done);
        if is_done { Ok(()) } else { Err(Error::Invalid(format!("{what} has not come"))) }
    }

    fn start(&self, context: *mut doca_ctx) -> Result<()> {
        call!(doca_pe_connect_ctx(self.engine, context));
        match code!(doca_ctx_start(context)) {
            Code::IN_PROGRESS => {}
            code => return Error::check("doca_ctx_start", code.0),
        }
        let mut state = DOCA_CTX_STATE_STARTING;
        self.wait_for("a context's start", || {
            code!(doca_ctx_get_state(context, &mut state)).0 == DOCA_SUCCESS
                && state == DOCA_CTX_STATE_RUNNING
        })
    }

    /// An mmap with this access, and a buffer of it that holds `data_len` bytes.
    fn memory(&self, access: Access, data_len: usize) -> Result<(*mut doca_mmap, *mut doca_buf)> {
        let mmap = ManuallyDrop::new(Mmap::<u8, _>::host(&self.device, 64, access)?);
        let (inventory, start) = (
            call!(doca_buf_inventory_create(1);),
            with_exposed_provenance_mut(mmap.handle().address() as usize),
        );
        call!(doca_buf_inventory_start(inventory));
        Ok((
            mmap.as_raw(),
            call!(doca_buf_inventory_buf_get_by_args(inventory, mmap.as_raw(), start, 64, start, data_len);),
        ))
    }

    /// Starts a producer, and returns what submits one of its sends to a consumer.
    fn producer(&self) -> Result<impl Fn(u32) -> Result<Code>> {
        self.wait_for("the helper's consumer", || CONSUMER.load(Relaxed) != NO_CONSUMER)?;
        let producer = call!(doca_comch_producer_create(CONNECTION.load(Relaxed)););
        call!(doca_comch_producer_task_send_set_conf(producer, Some(ignore), Some(ignore), 4));
        // SAFETY: the producer has just been made.
        self.start(unsafe { doca_comch_producer_as_ctx(producer) })?;
        Ok(move |consumer| {
            let (_, buf) = self.memory(Access::PCI_READ_WRITE, 8)?;
            progress_until(self.engine, QUIET, || false);
            let task = call!(doca_comch_producer_task_send_alloc_init(producer, buf, null_mut(), 0, consumer););
            Ok(code!(doca_task_submit(doca_comch_producer_task_send_as_task(task))))
        })
    }

    fn consumer(&self, mmap: *mut doca_mmap) -> Result<(*mut doca_comch_consumer, *mut doca_ctx)> {
        let consumer = call!(doca_comch_consumer_create(CONNECTION.load(Relaxed), mmap););
        call!(doca_comch_consumer_task_post_recv_set_conf(consumer, Some(ignore), Some(ignore), 1));
        // SAFETY: the consumer has just been made.
        let context = unsafe { doca_comch_consumer_as_ctx(consumer) };
        self.start(context).map(|()| (consumer, context))
    }
}

fn callbacks_per_progress(rig: &Rig) -> Result<String> {
    let server = Server::accept(rig)?;
    // Each pause lets the helper go on, and send both of its messages.
    server.wait_for("a message", || {
        std::thread::sleep(QUIET);
        MESSAGES.load(Relaxed) > 0
    })?;
    Ok(MESSAGES.load(Relaxed).to_string())
}

fn server_disconnects(rig: &Rig) -> Result<String> {
    let server = Server::accept(rig)?;
    server.wait_for("the helper's consumer", || CONSUMER.load(Relaxed) != NO_CONSUMER)?;
    call!(doca_comch_server_disconnect(server.raw, CONNECTION.load(Relaxed)));
    Ok(yes_or_no(progress_until(server.engine, QUIET, || DISCONNECTIONS.load(Relaxed) > 0)))
}

fn unknown_consumer(rig: &Rig) -> Result<String> {
    let server = Server::accept(rig)?;
    let send = server.producer()?;
    Ok(send(CONSUMER.load(Relaxed) + 100)?.to_string())
}

fn consumer_without_receive(rig: &Rig) -> Result<String> {
    let server = Server::accept(rig)?;
    let send = server.producer()?;
    Error::check("doca_task_submit", send(CONSUMER.load(Relaxed))?.0)?;
    Ok(send(CONSUMER.load(Relaxed))?.to_string())
}

fn consumer_permission(rig: &Rig) -> Result<String> {
    let server = Server::accept(rig)?;
    let (mmap, _) = server.memory(Access::LOCAL, 0)?;
    Ok(yes_or_no(server.consumer(mmap).is_ok()))
}

fn free_posted_receive(rig: &Rig) -> Result<String> {
    let server = Server::accept(rig)?;
    let (mmap, buf) = server.memory(Access::PCI_READ_WRITE, 0)?;
    let (consumer, context) = server.consumer(mmap)?;
    let receive = call!(doca_comch_consumer_task_post_recv_alloc_init(consumer, buf););
    call!(doca_task_submit(doca_comch_consumer_task_post_recv_as_task(receive)));
    // SAFETY: the task exists. What DOCA makes of its being in flight is the question.
    unsafe { doca_task_free(doca_comch_consumer_task_post_recv_as_task(receive)) };
    let in_flight: usize = call!(doca_ctx_get_num_inflight_tasks(context););
    Ok(yes_or_no(in_flight == 0))
}
