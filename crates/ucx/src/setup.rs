//! Makes UCX's context and worker.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use crate::library::{OLDEST, functions};
use crate::sys::{self, Functions, Handle};
use crate::{Error, Result};

/// How a worker is set up. This never touches the environment, since the program may use UCX too.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The network devices that it may use, with commas between. With none, UCX chooses.
    pub devices: Option<String>,
    /// Whether it reaches the memory of others, or lets them reach its own.
    pub remote_memory: bool,
    /// Whether it takes and sends messages whose payload stays with the sender until it is fetched.
    pub rendezvous: bool,
    /// How often it looks whether silent peers live. UCX's own choice is 20 seconds.
    pub keepalive: Option<std::time::Duration>,
}

pub(crate) struct Handles {
    pub ucx: &'static Functions,
    pub context: Handle,
    pub worker: Handle,
}

/// UCX warns of a setting for a transport that it does not use.
fn may_share_memory(only: Option<&str>) -> bool {
    let list = only.map(String::from).or_else(|| std::env::var("UCX_TLS").ok());
    list.is_none_or(|list| list.split(',').any(|name| name != "tcp" && name != "self"))
}

impl Handles {
    /// Also returns why shared memory had to be left out, if it had.
    pub fn new(config: &Config) -> Result<(Self, Option<Error>)> {
        let ucx = functions()?;
        // UCX starts a thread of its own, which must take none of the program's signals.
        dpa_os::with_signals_blocked(|| match Self::with_transports(ucx, config, None) {
            Ok(handles) => Ok((handles, None)),
            Err(error) => match Self::with_transports(ucx, config, Some("tcp")) {
                Ok(handles) => Ok((handles, Some(error))),
                Err(_) => Err(error),
            },
        })
    }

    fn with_transports(
        ucx: &'static Functions,
        config: &Config,
        only: Option<&str>,
    ) -> Result<Self> {
        let keepalive = config.keepalive.map(|time| format!("{}ms", time.as_millis()));
        let settings = [
            ("NET_DEVICES", config.devices.as_deref()),
            ("TLS", only),
            ("KEEPALIVE_INTERVAL", keepalive.as_deref()),
            // Without this, an endpoint that reports errors cannot use shared memory.
            ("MM_ERROR_HANDLING", may_share_memory(only).then_some("y")),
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
        let text = |text: &str| CString::new(text).unwrap_or_default();
        let (mut made, mut read) =
            (Self { ucx, context: null_mut(), worker: null_mut() }, null_mut());
        // SAFETY: each handle is used after the call that gave it, and before its release.
        unsafe {
            ucx.check("read its settings", (ucx.ucp_config_read)(null(), null(), &mut read))?;
            let set = settings
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .try_for_each(|(name, value)| {
                    let status =
                        (ucx.ucp_config_modify)(read, text(name).as_ptr(), text(value).as_ptr());
                    ucx.check(&format!("set {name} to `{value}`"), status)
                });
            let started = set.and_then(|()| {
                let (major, minor) = (OLDEST.0.into(), OLDEST.1.into());
                ucx.check(
                    "start",
                    (ucx.ucp_init_version)(major, minor, &context, read, &mut made.context),
                )
            });
            (ucx.ucp_config_release)(read);
            started?;
            ucx.check(
                "make a worker",
                (ucx.ucp_worker_create)(made.context, &worker, &mut made.worker),
            )?;
        }
        Ok(made)
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: each is null or alive, and is not used again.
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
