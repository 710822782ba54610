//! DPA contexts.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use doca_sys as sys;
use dpa_types::raw::Entry;

use crate::clock;
use crate::error::ensure;
use crate::resource::{Label, Resource};
use crate::waiting::{Waiting, blocking};
use crate::{App, ContextHandle, Device, Error, Result, emu};

/// A DPA context: an image of kernels, loaded on a device. Clones refer to one context.
#[derive(Clone, Debug)]
#[doc(alias = "doca_dpa")]
pub struct Dpa {
    pub(crate) resource: Resource<sys::doca_dpa>,
    handle: ContextHandle,
    device: Device,
    pub(crate) app: App,
    /// For an extension, the context that it extends.
    base: Option<Box<Dpa>>,
}

impl_lend!(Dpa => ContextHandle);

/// The limits of a DPA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most threads of one launch.
    pub threads_per_launch: u32,
    /// How long a kernel may run at a stretch before the watchdog may end it.
    pub run_time: Duration,
    /// The execution units that the program may use.
    pub units: u32,
}

/// The most detailed level that the program's logger wants from kernels, but at least errors.
fn log_level() -> u32 {
    let levels = [
        (log::Level::Debug, sys::DOCA_DPA_DEV_LOG_LEVEL_DEBUG),
        (log::Level::Info, sys::DOCA_DPA_DEV_LOG_LEVEL_INFO),
        (log::Level::Warn, sys::DOCA_DPA_DEV_LOG_LEVEL_WARNING),
    ];
    let wanted =
        levels.into_iter().find(|(level, _)| log::log_enabled!(target: emu::LOG_TARGET, *level));
    wanted.map_or(sys::DOCA_DPA_DEV_LOG_LEVEL_ERROR, |(_, level)| level)
}

impl Dpa {
    /// Loads `app` on a physical function.
    ///
    /// Kernels log at the level that `log` has now for the target `dpa`. On the software device
    /// their messages go to `log`, or with no logger their errors go to standard error. A card prints them on standard output.
    #[doc(alias("doca_dpa_create", "doca_dpa_start"))]
    pub fn new(device: &Device, app: App) -> Result<Self> {
        Self::start(device, app, emu::forward_log)
    }

    /// Loads `app` on a physical function, and sends kernels' messages to the file `path`. Their
    /// traces go to `path` with `.trace` appended, since DOCA opens the two files separately.
    pub fn with_log_file(device: &Device, app: App, path: &Path) -> Result<Self> {
        let with_suffix = |suffix: &[u8]| {
            CString::new([path.as_os_str().as_bytes(), suffix].concat())
                .map_err(|error| Error::Invalid(error.to_string()))
        };
        let (log, trace) = (with_suffix(b"")?, with_suffix(b".trace")?);
        Self::start(device, app, |dpa| {
            call!(dpa, doca_dpa_log_file_set_path(dpa.raw(), log.as_ptr()))?;
            call!(dpa, doca_dpa_trace_file_set_path(dpa.raw(), trace.as_ptr()))
        })
    }

    fn start(
        device: &Device,
        app: App,
        set_up_log: impl FnOnce(&Resource<sys::doca_dpa>) -> Result<()>,
    ) -> Result<Self> {
        let label = Label::new_group(format!("the DPA context on {}", device.name()));
        let dpa = create!(
            label,
            doca_dpa_create(device.resource.raw()),
            doca_dpa_destroy,
            [device.resource]
        )?;
        call!(dpa, doca_dpa_set_app(dpa.raw(), app.as_ptr().cast()))?;
        call!(dpa, doca_dpa_set_log_level(dpa.raw(), log_level()))?;
        set_up_log(&dpa)?;
        call!(dpa, doca_dpa_start(dpa.raw()))?;
        Self::adopt(dpa, device, app)
    }

    /// Wraps a base context that has been started.
    pub(crate) fn adopt(dpa: Resource<sys::doca_dpa>, device: &Device, app: App) -> Result<Self> {
        dpa.label().set_dpa(dpa.raw());
        let dpa = dpa.with_teardown_step(|label, raw| {
            label.set_dpa(std::ptr::null_mut());
            match label.replace_arena(0) {
                0 => Ok(()),
                arena => call!(label, doca_dpa_mem_free(raw, arena)),
            }
        });
        Self::started(dpa, device, app, None)
    }

    fn started(
        resource: Resource<sys::doca_dpa>,
        device: &Device,
        app: App,
        base: Option<Box<Self>>,
    ) -> Result<Self> {
        let handle =
            ContextHandle::from_raw(get!(resource, doca_dpa_get_dpa_handle(resource.raw()))?);
        Ok(Self { resource, handle, device: device.clone(), app, base })
    }

    /// Extends the context to another PCI function, for RDMA there. The extension shares the
    /// kernels and the heap.
    ///
    /// From then on, every entry must `select` the context whose queues it uses.
    #[doc(alias = "doca_dpa_device_extend")]
    pub fn extend(&self, device: &Device) -> Result<Self> {
        let base = self.base();
        let label = self.label(format!("the DPA context extended to {}", device.name()));
        let raw = base.resource.raw();
        let dev = device.resource.raw();
        let extension = create!(
            label,
            doca_dpa_device_extend(raw, dev),
            doca_dpa_destroy,
            [base.resource, device.resource]
        )?;
        Self::started(extension, device, self.app, Some(Box::new(base.clone())))
    }

    pub(crate) fn base(&self) -> &Self {
        self.base.as_deref().unwrap_or(self)
    }

    /// The label of an object that belongs to this context.
    pub(crate) fn label(&self, name: impl Into<std::sync::Arc<str>>) -> Label {
        self.resource.label().sibling(name)
    }

    /// The label of `entry`. Fails if this context has loaded another image.
    pub(crate) fn entry_label(&self, kind: &str, entry: &Entry) -> Result<Label> {
        let name = entry.name();
        let (theirs, ours) = (entry.app(), self.app.name());
        ensure(
            theirs == ours,
            format_args!(
                "`{name}` is an entry of `{theirs}`, and this context has loaded `{ours}`"
            ),
        )?;
        Ok(self.label(format!("the {kind} `{name}`")))
    }

    /// The device that the context is on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Queries the DPA's limits.
    pub fn limits(&self) -> Result<Limits> {
        let dpa = &self.resource;
        Ok(Limits {
            threads_per_launch: get!(dpa, doca_dpa_get_max_threads_per_kernel(dpa.raw()))?,
            run_time: Duration::from_secs(get!(dpa, doca_dpa_get_kernel_max_run_time(dpa.raw()))?),
            units: get!(dpa, doca_dpa_get_total_num_eus_available(dpa.raw()))?,
        })
    }

    /// Fails with [`Error::Fault`] if a kernel has faulted.
    #[doc(alias = "doca_dpa_peek_at_last_error")]
    pub fn check(&self) -> Result<()> {
        self.resource.label().check_alive()
    }

    /// Waits until a kernel has faulted, and returns that [`Error::Fault`], or else an
    /// [`Error::Timeout`]. DOCA raises no event for a fault, so this looks every 20 ms.
    pub fn wait_fault(&self, limit: Duration) -> Error {
        blocking(self.wait_fault_by(Waiting::Blocking, limit))
    }

    /// The async form of [`wait_fault`](Self::wait_fault), for an idle server to `select!` on.
    pub async fn wait_fault_async(&self, limit: Duration) -> Error {
        self.wait_fault_by(Waiting::Async, limit).await
    }

    async fn wait_fault_by(&self, waiting: Waiting, limit: Duration) -> Error {
        let start = clock::now();
        loop {
            match (self.check(), limit.checked_sub(clock::since(start))) {
                (Err(fault), _) => return fault,
                (Ok(()), None) => return Error::timeout("no kernel has faulted", limit),
                (Ok(()), Some(left)) => waiting.sleep(left.min(Duration::from_millis(20))).await,
            }
        }
    }

    impl_raw!(doca_dpa);
    impl_close!();
}
