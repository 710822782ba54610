//! Creates UCX's context and worker.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use crate::library::{OLDEST, functions};
use crate::sys::{self, Functions, Handle};
use crate::{Error, Result};

/// The settings of a worker. They are applied through UCX's configuration calls and not through the
/// environment, since the program may use UCX too.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The network devices to use, separated by commas (`UCX_NET_DEVICES`). With `None`, UCX
    /// chooses.
    pub devices: Option<String>,
    /// Enables RMA and 64-bit atomics, both as initiator and as target.
    pub remote_memory: bool,
    /// Enables the rendezvous protocol, where a payload stays at the sender until the receiver
    /// fetches it. Otherwise all messages are sent eagerly, and rendezvous messages are dropped.
    pub rendezvous: bool,
    /// The interval of keepalive checks on idle endpoints. UCX's default is 20 seconds.
    pub keepalive: Option<std::time::Duration>,
}

/// When an endpoint makes UCX's own handshake with its peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wireup {
    Default,
    AtCreation,
}

pub(crate) struct Handles {
    pub ucx: &'static Functions,
    pub context: Handle,
    pub worker: Handle,
}

/// Whether the list of transports may include shared memory. UCX warns about a setting for a
/// transport that it does not use.
pub(crate) fn may_share_memory(transports: Option<&str>) -> bool {
    let list = transports.map(String::from).or_else(|| std::env::var("UCX_TLS").ok());
    list.is_none_or(|list| list.split(',').any(|name| name != "tcp" && name != "self"))
}

/// Whether a list of transports, as `UCX_TLS` takes it, includes TCP. One that begins with `^` names those to leave out.
fn includes_tcp(list: &str) -> bool {
    match list.strip_prefix('^') {
        Some(excluded) => excluded.split(',').all(|name| name != "tcp"),
        None => list.split(',').any(|name| name == "tcp" || name == "all"),
    }
}

/// Room for a worker with a few network devices, and for its first connections.
const WORKER_DESCRIPTORS: usize = 24;

/// Checks that the process can open so many more files, since UCX aborts where it cannot.
fn check_descriptors(count: usize) -> Result<()> {
    let opened: std::io::Result<Vec<_>> = (0..count).map(|_| dpa_os::EventFd::new()).collect();
    opened.map(drop).map_err(|error| {
        Error(format!(
            "UCX needs {count} free file descriptors: {error}. Raise the limit with `ulimit -n`"
        ))
    })
}

impl Handles {
    /// Falls back to TCP alone if the default transports fail, and then also returns their error.
    pub fn new(
        config: &Config,
        wireup: Wireup,
        is_tcp_only: bool,
    ) -> Result<(Self, Option<Error>)> {
        check_descriptors(WORKER_DESCRIPTORS)?;
        let ucx = functions()?;
        let create = |transports| Self::with_transports(ucx, config, wireup, transports);
        // UCX starts a thread of its own, which must take none of the program's signals.
        dpa_os::with_signals_blocked(|| match create(is_tcp_only.then_some("tcp")) {
            Ok(handles) => Ok((handles, None)),
            Err(error) => match create(Some("tcp")) {
                Ok(handles) => Ok((handles, Some(error))),
                Err(_) => Err(error),
            },
        })
    }

    fn with_transports(
        ucx: &'static Functions,
        config: &Config,
        wireup: Wireup,
        transports: Option<&str>,
    ) -> Result<Self> {
        let keepalive = config.keepalive.map(|time| format!("{}ms", time.as_millis()));
        let tcp_keepidle = if crate::version()? == OLDEST { "KEEPIDLE" } else { "TCP_KEEPIDLE" };
        let list = transports.map(String::from).or_else(|| std::env::var("UCX_TLS").ok());
        let may_use_tcp = list.is_none_or(|list| includes_tcp(&list));
        let settings = [
            ("NET_DEVICES", config.devices.as_deref()),
            ("TLS", transports),
            ("KEEPALIVE_INTERVAL", keepalive.as_deref()),
            // Without this, an endpoint that reports errors cannot use shared memory.
            ("MM_ERROR_HANDLING", may_share_memory(transports).then_some("y")),
            ("RESOLVE_REMOTE_EP_ID", (wireup == Wireup::AtCreation).then_some("y")),
            // Symmetric peers watch each other themselves, for as long as their user has chosen.
            (tcp_keepidle, (wireup == Wireup::AtCreation && may_use_tcp).then_some("7200s")),
            // Their handlers may take long, and can reply only once `progress` has returned.
            (
                "MM_FIFO_MAX_POLL",
                (wireup == Wireup::AtCreation && may_share_memory(transports)).then_some("1"),
            ),
            // Messages must arrive in order.
            ("MAX_EAGER_RAILS", Some("1")),
            // `check_address` knows this layout only, and unified mode would change it too.
            ("ADDRESS_VERSION", Some("v1")),
            ("UNIFIED_MODE", Some("n")),
        ];
        let memory =
            if config.remote_memory { sys::UCP_FEATURE_RMA | sys::UCP_FEATURE_AMO64 } else { 0 };
        let features = sys::UCP_FEATURE_AM | sys::UCP_FEATURE_WAKEUP | memory;
        let context = sys::ContextParams { field_mask: sys::UCP_PARAM_FIELD_FEATURES, features };
        let worker = sys::WorkerParams {
            field_mask: sys::UCP_WORKER_PARAM_FIELD_THREAD_MODE,
            thread_mode: sys::UCS_THREAD_MODE_SERIALIZED,
        };
        let c_string = |text: &str| CString::new(text).unwrap_or_default();
        let mut handles = Self { ucx, context: null_mut(), worker: null_mut() };
        let mut ucp_config = null_mut();
        // SAFETY: each handle is used after the call that creates it, and before its release.
        unsafe {
            ucx.check("read its settings", (ucx.ucp_config_read)(null(), null(), &mut ucp_config))?;
            let configured = settings
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .try_for_each(|(name, value)| {
                    let status = (ucx.ucp_config_modify)(
                        ucp_config,
                        c_string(name).as_ptr(),
                        c_string(value).as_ptr(),
                    );
                    ucx.check(&format!("set {name} to `{value}`"), status)
                });
            let started = configured.and_then(|()| {
                let (major, minor) = (OLDEST.0.into(), OLDEST.1.into());
                let status = (ucx.ucp_init_version)(
                    major,
                    minor,
                    &context,
                    ucp_config,
                    &mut handles.context,
                );
                ucx.check("start", status)
            });
            (ucx.ucp_config_release)(ucp_config);
            started?;
            let status = (ucx.ucp_worker_create)(handles.context, &worker, &mut handles.worker);
            ucx.check("create a worker", status)?;
        }
        Ok(handles)
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: each handle is null or alive, and is not used again.
        unsafe {
            if !self.worker.is_null() {
                (self.ucx.ucp_worker_destroy)(self.worker);
            }
            if !self.context.is_null() {
                (self.ucx.ucp_cleanup)(self.context);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tcp_is_configured_only_where_it_is_used() {
        let lists = ["tcp", "posix,tcp", "all", "^cma", "posix,cma", "^posix,tcp"];
        assert_eq!(lists.map(includes_tcp), [true, true, true, true, false, false]);
    }
}
