//! UROM's plugin interface. It offers a plugin no way to sleep until an event, so the engine runs
//! on a thread of its own.
#![allow(unsafe_code, reason = "this is the boundary with C")]

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use dpa_abi::bindings::{self as c, doca_error_t, ucs_list_link_t, urom_worker_ctx};
use dpa_abi::urom::{MAX_MESSAGE, pop, push};
use dpa_ucx::{Bell, Sleeper};

use crate::commands::{Answer, Envelope};
use crate::engine::Engine;

struct Plugin {
    address: Vec<u8>,
    commands: Sender<(Envelope, Vec<u8>)>,
    answers: Receiver<Answer>,
    bell: Bell,
    thread: JoinHandle<()>,
}

fn start() -> Result<Plugin, Box<dyn std::error::Error>> {
    let (commands, inbox) = channel();
    let (outbox, answers) = channel();
    let engine = Engine::new(outbox)?;
    let sleeper = Sleeper::new(&[&engine.initiator_ucx, &engine.target_ucx])?;
    let (address, bell) = (engine.address.clone(), sleeper.bell()?);
    // A panic aborts the process, so that its peers see a failure instead of waiting.
    let run = move || {
        catch_unwind(AssertUnwindSafe(|| engine.run(sleeper, &inbox)))
            .unwrap_or_else(|_| std::process::abort())
    };
    let thread = std::thread::Builder::new().name("rdmo".into()).spawn(run)?;
    Ok(Plugin { address, commands, answers, bell, thread })
}

/// # Safety
/// `open` must have succeeded with `ctx`, and `close` must not have been called.
unsafe fn plugin<'a>(ctx: *mut urom_worker_ctx) -> &'a Plugin {
    // SAFETY: the caller guarantees that the plugin is open.
    unsafe { &*(*ctx).plugin_ctx.cast() }
}

unsafe extern "C" fn open(ctx: *mut urom_worker_ctx) -> doca_error_t {
    match start() {
        // SAFETY: the worker passes its context for this plugin.
        Ok(plugin) => unsafe { (*ctx).plugin_ctx = Box::into_raw(Box::new(plugin)).cast() },
        Err(error) => {
            crate::warn(format_args!("cannot start: {error}"));
            return c::DOCA_ERROR_INITIALIZATION;
        }
    }
    c::DOCA_SUCCESS
}

unsafe extern "C" fn close(ctx: *mut urom_worker_ctx) {
    // SAFETY: `open` has created this box, and no call follows `close`.
    let Plugin { commands, bell, thread, .. } = *unsafe { Box::from_raw((*ctx).plugin_ctx.cast()) };
    drop(commands);
    bell.ring();
    thread.join().ok();
}

unsafe extern "C" fn addr(
    ctx: *mut urom_worker_ctx,
    to: *mut c_void,
    len: *mut usize,
) -> doca_error_t {
    // SAFETY: the plugin is open, and `to` has room for `len` bytes.
    unsafe {
        let address = &plugin(ctx).address;
        if len.replace(address.len()) < address.len() || to.is_null() {
            return c::DOCA_ERROR_INVALID_VALUE;
        }
        to.copy_from(address.as_ptr().cast(), address.len());
    }
    c::DOCA_SUCCESS
}

unsafe extern "C" fn worker_cmd(
    ctx: *mut urom_worker_ctx,
    list: *mut ucs_list_link_t,
) -> doca_error_t {
    // SAFETY: the plugin is open. Each link starts a command with its payload, which is ours to free.
    unsafe {
        while let Some(desc) = pop(list).map(|link| link.cast::<c::urom_worker_cmd_desc>()) {
            let command = &raw const (*desc).worker_cmd;
            let envelope = Envelope {
                channel: (*desc).dest_id,
                plugin: (*command).type_,
                context: (*command).urom_context,
            };
            let payload =
                std::slice::from_raw_parts(command.add(1).cast(), (*command).len as usize);
            plugin(ctx).commands.send((envelope, payload.to_vec())).ok();
            libc::free(desc.cast());
        }
        plugin(ctx).bell.ring();
    }
    c::DOCA_SUCCESS
}

unsafe extern "C" fn progress(
    ctx: *mut urom_worker_ctx,
    list: *mut ucs_list_link_t,
) -> doca_error_t {
    // SAFETY: the plugin is open. The notification has room for its payload, and the worker frees it.
    unsafe {
        let Ok(Answer { envelope, status, payload }) = plugin(ctx).answers.try_recv() else {
            return c::DOCA_ERROR_EMPTY;
        };
        let size = size_of::<c::urom_worker_notif_desc>() + payload.len();
        let desc = libc::calloc(1, size).cast::<c::urom_worker_notif_desc>();
        if desc.is_null() {
            std::process::abort();
        }
        (*desc).dest_id = envelope.channel;
        let notify = &mut (*desc).worker_notif;
        notify.type_ = envelope.plugin;
        notify.urom_context = envelope.context;
        notify.len = payload.len() as u64;
        notify.status = status;
        notify.reserved = c::DPA_EMU_UROM_SELF_DRIVEN;
        desc.add(1).cast::<u8>().copy_from(payload.as_ptr(), payload.len());
        push(list, desc.cast());
    }
    c::DOCA_SUCCESS
}

unsafe extern "C" fn notif_pack(
    notify: *mut c::urom_worker_notify,
    len: *mut usize,
    to: *mut c_void,
) -> doca_error_t {
    // SAFETY: `progress` has allocated the notification, and `to` has room for any message.
    unsafe {
        *len = size_of::<c::urom_worker_notify>() + (*notify).len as usize;
        if *len > MAX_MESSAGE {
            return c::DOCA_ERROR_TOO_BIG;
        }
        // The self-driven flag is only for the software device. NVIDIA's host library must not see
        // it.
        (*notify).reserved = 0;
        to.copy_from(notify.cast(), *len);
    }
    c::DOCA_SUCCESS
}

/// Writes the plugin's function table to `iface`.
///
/// # Safety
/// `iface` must be null, or valid for a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn urom_plugin_get_iface(iface: *mut c::urom_plugin_iface) -> doca_error_t {
    let table = c::urom_plugin_iface {
        __doca_api_version: c::DOCA_VERSION_EXACT as usize,
        open: Some(open),
        close: Some(close),
        addr: Some(addr),
        worker_cmd: Some(worker_cmd),
        progress: Some(progress),
        notif_pack: Some(notif_pack),
    };
    // SAFETY: the caller guarantees that the pointer is null or writable.
    unsafe { write_out(iface, table) }
}

/// Writes the plugin's version to `version`.
///
/// # Safety
/// `version` must be null, or valid for a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn urom_plugin_get_version(version: *mut u64) -> doca_error_t {
    // SAFETY: the caller guarantees that the pointer is null or writable.
    unsafe { write_out(version, rdmo_wire::PLUGIN_VERSION) }
}

/// # Safety
/// `to` must be null, or valid for a write.
unsafe fn write_out<T>(to: *mut T, value: T) -> doca_error_t {
    if to.is_null() {
        return c::DOCA_ERROR_INVALID_VALUE;
    }
    // SAFETY: the pointer is not null, so the caller guarantees that it is writable.
    unsafe { to.write(value) };
    c::DOCA_SUCCESS
}
