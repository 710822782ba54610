//! The context of one UROM worker, and its command tasks.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use doca_sys::{self as sys, doca_urom_worker_cmd_task as CommandTask};
use parking_lot::Mutex;

use crate::buf::Buffers;
use crate::error::{allow_in_progress, ensure};
use crate::progress::{Context, Engine, FromCompletion, Shared, Slots};
use crate::resource::{Label, Resource};
use crate::{Error, Result};

/// The outcome of a command, as its callback has read it.
pub(super) struct Response {
    slot: usize,
    bytes: Result<Vec<u8>>,
}

/// Where callbacks leave responses, which the engine reads when `doca_pe_progress` has returned.
pub(super) type Inbox = Mutex<Vec<Response>>;

/// What a command keeps in its task's 32 bytes of user data.
struct UserData {
    inbox: *const Inbox,
    slot: usize,
}

pub(super) struct UromEngine {
    pub worker: Resource<sys::doca_urom_worker>,
    context: Context,
    inbox: Arc<Inbox>,
    plugin_id: u64,
    slots: Slots<Vec<u8>>,
    /// The slot that is completed, with no bytes, when the context leaves the starting state.
    start_slot: Option<usize>,
}

impl FromCompletion<UromEngine> for Vec<u8> {
    fn from_completion(_: &Shared<UromEngine>, response: Self, _: Buffers) -> Self {
        response
    }
}

impl Engine for UromEngine {
    type Completion = Vec<u8>;

    const DRAIN_LIMIT: Duration = Duration::from_secs(5);
    const DRAIN_TIMEOUT_MESSAGE: &str = "the UROM worker has not stopped";

    /// It is not known whether NVIDIA's UROM signals the notification handle.
    fn poll_interval(&self) -> Option<Duration> {
        Some(Duration::from_millis(1))
    }

    fn context(&self) -> &Context {
        &self.context
    }

    fn slots(&self) -> &Slots<Vec<u8>> {
        &self.slots
    }

    fn slots_mut(&mut self) -> &mut Slots<Vec<u8>> {
        &mut self.slots
    }

    fn progress(&mut self) -> bool {
        // The workers of a service share its lock, since DOCA may use the service for each of them.
        let service_lock = self.context.label().lock_with([]);
        let has_progressed = self.context.progress();
        drop(service_lock);
        for Response { slot, bytes } in self.inbox.lock().drain(..) {
            self.slots.complete(slot, bytes.into());
        }
        if let Some(slot) = self.start_slot {
            let state = self.context.state();
            if !matches!(state, Ok(sys::DOCA_CTX_STATE_STARTING)) {
                self.start_slot = None;
                self.slots.complete(slot, state.map(|_| Vec::new()).into());
            }
        }
        has_progressed
    }

    fn close(self) -> Result<()> {
        drop(self.worker);
        self.context.close()
    }
}

impl UromEngine {
    /// Begins to start a configured worker. The context's progress engine must keep `inbox` alive.
    pub fn start(
        worker: Resource<sys::doca_urom_worker>,
        context: Context,
        inbox: Arc<Inbox>,
        plugin_id: u64,
    ) -> Result<Self> {
        allow_in_progress(context.start())?;
        Ok(Self { worker, context, inbox, plugin_id, slots: Slots::new(0), start_slot: None })
    }

    /// Reserves a slot that is completed when the worker has started, or has failed to.
    pub fn reserve_start_slot(&mut self) -> usize {
        *self.start_slot.insert(self.slots.reserve())
    }

    /// Fails if the worker has ended.
    pub fn check(&mut self) -> Result<()> {
        self.catch_up();
        if self.context.state()? == sys::DOCA_CTX_STATE_RUNNING {
            return Ok(());
        }
        // The error of a task's allocation says why the worker has stopped.
        let task = self.allocate_task()?;
        call!(self.worker, doca_urom_worker_cmd_task_release(task))?;
        Err(Error::Invalid("the UROM worker has stopped".into()))
    }

    /// Submits a command, and returns the slot of its response.
    pub fn post(&mut self, payload: &[u8]) -> usize {
        let slot = self.slots.reserve();
        let submitted = self.allocate_task().and_then(|task| {
            self.submit(task, payload, slot).or_else(|error| {
                call!(self.worker, doca_urom_worker_cmd_task_release(task)).and(Err(error))
            })
        });
        if let Err(error) = submitted {
            self.slots.complete(slot, Err(error).into());
        }
        slot
    }

    fn allocate_task(&self) -> Result<*mut CommandTask> {
        let worker = &self.worker;
        get!(worker, doca_urom_worker_cmd_task_allocate_init(worker.raw(), self.plugin_id))
    }

    fn submit(&self, task: *mut CommandTask, payload: &[u8], slot: usize) -> Result<()> {
        let user_data = UserData { inbox: Arc::as_ptr(&self.inbox), slot };
        // SAFETY: the task is ours until it is submitted, and its user data has room for two words.
        let buf = unsafe {
            sys::doca_urom_worker_cmd_task_set_cb(task, Some(on_response));
            let place = sys::doca_urom_worker_cmd_task_get_user_data(task);
            place.cast::<UserData>().write_unaligned(user_data);
            sys::doca_urom_worker_cmd_task_get_payload(task)
        };
        // SAFETY: the buffer belongs to the task, and the bytes are not used after the submit.
        let room = unsafe { buf_data(self.worker.label(), buf) }?;
        ensure(
            payload.len() <= room.len(),
            format_args!("a command has {} bytes at most", room.len()),
        )?;
        room[..payload.len()].copy_from_slice(payload);
        call!(self.worker, doca_buf_set_data(buf, room.as_mut_ptr().cast(), payload.len()))?;
        call!(self.worker, doca_task_submit(sys::doca_urom_worker_cmd_task_as_task(task)))
    }
}

/// The data of a task's buffer.
///
/// # Safety
/// The caller must hold the task for as long as it uses the bytes.
unsafe fn buf_data<'a>(label: &Label, buf: *mut sys::doca_buf) -> Result<&'a mut [u8]> {
    let start: *mut c_void = get!(label, doca_buf_get_data(buf))?;
    let len = get!(label, doca_buf_get_data_len(buf))?;
    // SAFETY: DOCA has just given this range, and the caller holds its task.
    Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), len) })
}

/// The completion callback of every command. It copies the response and releases the task.
unsafe extern "C" fn on_response(task: *mut CommandTask, _: sys::doca_data, _: sys::doca_data) {
    let label = Label::new_group("a command to the UROM worker");
    let status = call!(label, doca_task_get_status(sys::doca_urom_worker_cmd_task_as_task(task)));
    // SAFETY: the task is ours again, `submit` wrote its user data, and the progress engine that
    // makes this call keeps the inbox alive.
    unsafe {
        let UserData { inbox, slot } =
            sys::doca_urom_worker_cmd_task_get_user_data(task).cast::<UserData>().read_unaligned();
        let bytes = status.and_then(|()| {
            Ok(buf_data(&label, sys::doca_urom_worker_cmd_task_get_response(task))?.to_vec())
        });
        (*inbox).lock().push(Response { slot, bytes });
        sys::doca_urom_worker_cmd_task_release(task);
    }
}
