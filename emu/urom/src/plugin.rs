//! Finds plugins, and calls them through the interface of `doca_urom_plugin.h`.
#![allow(unsafe_code, reason = "this is the boundary with a plugin's C")]

use std::collections::BTreeMap;
use std::path::PathBuf;

use dpa_abi::bindings::{self as c, doca_error_t, ucs_list_link_t, urom_worker_ctx};
use dpa_abi::urom::{MAX_MESSAGE, pop, push};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::channel::{Command, PluginInfo};

/// The two entry points of a plugin.
#[derive(Clone, Copy)]
pub struct PluginEntryPoints {
    /// `urom_plugin_get_iface`
    pub get_iface: unsafe extern "C" fn(*mut c::urom_plugin_iface) -> doca_error_t,
    /// `urom_plugin_get_version`
    pub get_version: unsafe extern "C" fn(*mut u64) -> doca_error_t,
}

static BUILT_IN: Mutex<BTreeMap<&str, PluginEntryPoints>> = Mutex::new(BTreeMap::new());

/// Registers a plugin that is linked into the program.
///
/// Call this from a constructor that has a priority, so that it runs before this crate's own
/// constructor turns the process into a service or a worker.
///
/// # Safety
/// The functions must follow the plugin interface of `doca_urom_plugin.h`.
pub unsafe fn register_plugin(name: &'static str, plugin: PluginEntryPoints) {
    BUILT_IN.lock().insert(name, plugin);
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Source {
    BuiltIn(String),
    File(PathBuf),
}

impl Source {
    fn load(&self) -> Result<PluginEntryPoints, String> {
        let path = match self {
            Self::BuiltIn(name) => {
                return BUILT_IN.lock().get(&name[..]).copied().ok_or("it is not built in".into());
            }
            Self::File(path) => path,
        };
        // SAFETY: the files in the plugin folders are trusted, and the library is never unloaded.
        let found = || unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            Ok(PluginEntryPoints {
                get_iface: *library.get(b"urom_plugin_get_iface")?,
                get_version: *library.get(b"urom_plugin_get_version")?,
            })
        };
        found().map_err(|error: libloading::Error| error.to_string())
    }
}

fn check(call: &str, status: doca_error_t) -> Result<(), String> {
    (status == c::DOCA_SUCCESS)
        .then_some(())
        .ok_or(format!("its {call} failed with DOCA's code {status}"))
}

/// Lists the available plugins, sorted by name. Of plugins with the same name, one in
/// `UROM_PLUGIN_PATH` wins over one beside the library, which wins over one that is built in.
pub(crate) fn find() -> Vec<(PluginInfo, Source)> {
    let mut sources: BTreeMap<_, _> = BUILT_IN
        .lock()
        .keys()
        .map(|&name| (name.to_string(), Source::BuiltIn(name.into())))
        .collect();
    let search_path = std::env::var_os("UROM_PLUGIN_PATH").unwrap_or_default();
    let mut folders: Vec<_> = std::env::split_paths(&search_path)
        .filter(|folder| !folder.as_os_str().is_empty())
        .collect();
    let beside_library = dpa_os::own_library().map(|path| path.with_file_name("doca_plugins"));
    folders.extend(beside_library.filter(|folder| folder.exists()));
    for folder in folders.iter().rev() {
        let entries = match folder.read_dir() {
            Ok(entries) => entries,
            Err(error) => {
                crate::warn(format_args!(
                    "cannot look for plugins in {}: {error}",
                    folder.display()
                ));
                continue;
            }
        };
        for path in entries.flatten().map(|entry| entry.path()) {
            if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".so"))
            {
                sources.insert(name.to_string(), Source::File(path));
            }
        }
    }
    let mut found = Vec::new();
    for (name, source) in sources {
        let mut version = 0;
        let loaded = source.load().and_then(|plugin| {
            if found.len() == 64 || name.len() >= c::DOCA_UROM_PLUGIN_NAME_MAX_LEN as usize {
                return Err("its name is too long, or there are 64 plugins already".into());
            }
            // SAFETY: the pointer is valid for a write.
            check("urom_plugin_get_version", unsafe { (plugin.get_version)(&mut version) })
        });
        match loaded {
            Ok(()) => found.push((PluginInfo { id: 1 << found.len(), version, name }, source)),
            Err(why) => crate::warn(format_args!("the plugin {name} is left out: {why}")),
        }
    }
    found
}

/// A plugin's notification, packed for sending to the host.
pub(crate) struct Notification {
    pub channel: u64,
    pub context: u64,
    pub status: doca_error_t,
    pub payload: Option<Vec<u8>>,
}

/// An open plugin.
pub(crate) struct Plugin {
    /// The plugin may keep this pointer, so it is never freed.
    ctx: *mut urom_worker_ctx,
    /// See `DPA_EMU_UROM_SELF_DRIVEN`.
    pub is_self_driven: bool,
}

/// What the pointer that a plugin gets as its context really points to.
#[repr(C)]
struct ContextAndId {
    ctx: urom_worker_ctx,
    id: u64,
}

/// Calls `call` with the head of an empty UCX list.
fn with_list<T>(call: impl FnOnce(*mut ucs_list_link_t) -> T) -> T {
    let mut head = std::mem::MaybeUninit::uninit();
    let list: *mut ucs_list_link_t = head.as_mut_ptr();
    // SAFETY: `list` points to the local `head`.
    unsafe { list.write(ucs_list_link_t { prev: list, next: list }) };
    call(list)
}

impl Plugin {
    pub fn open(id: u64, source: &Source) -> Result<Self, String> {
        let entries = source.load()?;
        // SAFETY: all zeros is a valid context, and the plugin is called as its interface requires.
        unsafe {
            let ctx: *mut urom_worker_ctx =
                Box::into_raw(Box::new(ContextAndId { ctx: std::mem::zeroed(), id })).cast();
            (*ctx).domain_iface = crate::lookup::INTERFACE;
            check("urom_plugin_get_iface", (entries.get_iface)(&raw mut (*ctx).iface))?;
            let c::urom_plugin_iface {
                open: Some(open),
                worker_cmd: Some(_),
                progress: Some(_),
                notif_pack: Some(_),
                ..
            } = (*ctx).iface
            else {
                return Err("its interface lacks open, worker_cmd, progress or notif_pack".into());
            };
            check("open", open(ctx)).map(|()| Self { ctx, is_self_driven: false })
        }
    }

    /// # Safety
    /// `ctx` must be the context of an open plugin.
    pub unsafe fn id_of(ctx: *mut urom_worker_ctx) -> u64 {
        // SAFETY: `open` has made it as a part of this.
        unsafe { (*ctx.cast::<ContextAndId>()).id }
    }

    /// The address by which other workers reach the plugin, if it has one.
    pub fn address(&mut self) -> Option<Vec<u8>> {
        // SAFETY: each call is told the buffer's true length. The first only asks for the length.
        unsafe {
            let (addr, mut len) = ((*self.ctx).iface.addr?, 0);
            addr(self.ctx, std::ptr::null_mut(), &mut len);
            let mut address = vec![0u8; len];
            (addr(self.ctx, address.as_mut_ptr().cast(), &mut len) == c::DOCA_SUCCESS)
                .then_some(address)
        }
    }

    pub fn command(
        &mut self,
        channel: u64,
        Command { plugin, context, payload }: &Command,
    ) -> doca_error_t {
        // SAFETY: the descriptor has room for the payload. If the plugin leaves it on the list, it
        // is still ours to free.
        with_list(|list| unsafe {
            let size = size_of::<c::urom_worker_cmd_desc>() + payload.len();
            let desc = libc::calloc(1, size).cast::<c::urom_worker_cmd_desc>();
            let Some(fixed) = desc.as_mut() else { return c::DOCA_ERROR_NO_MEMORY };
            let command = &mut fixed.worker_cmd;
            command.type_ = *plugin;
            command.urom_context = *context;
            command.len = payload.len() as u64;
            fixed.dest_id = channel;
            desc.add(1).cast::<u8>().copy_from(payload.as_ptr(), payload.len());
            push(list, desc.cast());
            let status = (*self.ctx)
                .iface
                .worker_cmd
                .map_or(c::DOCA_SUCCESS, |worker_cmd| worker_cmd(self.ctx, list));
            let unclaimed = pop(list).map(|link| libc::free(link.cast()));
            if unclaimed.is_some() && status == c::DOCA_SUCCESS {
                c::DOCA_ERROR_AGAIN
            } else {
                status
            }
        })
    }

    pub fn progress(&mut self) -> Vec<Notification> {
        const ENVELOPE: usize = size_of::<c::urom_worker_notify>();
        // SAFETY: each link starts a notification that is ours to free.
        with_list(|list| unsafe {
            let iface = (*self.ctx).iface;
            if let Some(progress) = iface.progress {
                progress(self.ctx, list);
            }
            let descs = std::iter::from_fn(|| pop(list))
                .map(|link| link.cast::<c::urom_worker_notif_desc>());
            let pack_and_free = |desc: *mut c::urom_worker_notif_desc| {
                let notify = &raw mut (*desc).worker_notif;
                self.is_self_driven |= (*notify).reserved == c::DPA_EMU_UROM_SELF_DRIVEN;
                // Plugins do not check the buffer's length when they pack, so it is much larger
                // than the length that they are told.
                let (mut packed, mut len) = (vec![0u8; 16 * MAX_MESSAGE], MAX_MESSAGE);
                let status = iface.notif_pack.map_or(c::DOCA_SUCCESS, |pack| {
                    pack(notify, &mut len, packed.as_mut_ptr().cast())
                });
                let (status, payload) = match (status, packed[..MAX_MESSAGE].get(ENVELOPE..len)) {
                    (c::DOCA_SUCCESS, Some(payload)) => ((*notify).status, Some(payload.to_vec())),
                    (c::DOCA_SUCCESS, None) => (c::DOCA_ERROR_TOO_BIG, None),
                    (status, _) => (status, None),
                };
                let (channel, context) = ((*desc).dest_id, (*notify).urom_context);
                libc::free(desc.cast());
                Notification { channel, context, status, payload }
            };
            descs.map(pack_and_free).collect()
        })
    }
}

impl Drop for Plugin {
    fn drop(&mut self) {
        // SAFETY: the plugin is open, and this is its last call.
        unsafe {
            if let Some(close) = (*self.ctx).iface.close {
                close(self.ctx);
            }
        }
    }
}
