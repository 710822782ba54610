//! Starts a service or a worker without an executable of its own, since `cargo install` would not
//! install one.
//!
//! The child process loads this code again, with its role in an environment variable, and a
//! constructor runs that role in place of `main`. If this code is linked into the program, the
//! program re-executes itself. If it is in a shared library, the library is preloaded into a shell.
#![allow(unsafe_code, reason = "it runs before `main`")]

use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, io};

use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::plugin::Source;

const ROLE_VARIABLE: &str = "DPA_UROM_ROLE";

#[derive(Serialize, Deserialize)]
pub(crate) enum Role {
    Service { devices: String },
    Worker { plugins: Vec<(u64, Source)>, cpus: Vec<usize> },
}

/// Starts a process in `role`, and returns it with its control channel. The process receives the
/// hosts' channels over the control channel, and exits once that closes.
pub(crate) fn spawn(role: &Role, variables: &[(String, String)]) -> io::Result<(Child, Channel)> {
    let (control, theirs) = Channel::pair()?;
    let library = dpa_os::own_library();
    let mut command = Command::new(if library.is_some() { "/bin/sh" } else { "/proc/self/exe" });
    command.envs(variables.iter().map(|(name, value)| (name, value)));
    if let Some((folder, name)) =
        library.as_ref().and_then(|path| path.parent().zip(path.file_name()))
    {
        // LD_PRELOAD cannot hold a path with a space, so it gets only the file's name.
        let others = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = env::split_paths(&others).filter(|folder| !folder.as_os_str().is_empty());
        let folders = env::join_paths([folder.into()].into_iter().chain(folders))
            .map_err(io::Error::other)?;
        command.args(["-c", "exit 1"]).env("LD_PRELOAD", name).env("LD_LIBRARY_PATH", folders);
    }
    // In its own process group the child gets no Ctrl-C, so the host can still tear down in order.
    command
        .arg0(match role {
            Role::Service { .. } => "dpa-urom-service",
            Role::Worker { .. } => "dpa-urom-worker",
        })
        .env(ROLE_VARIABLE, serde_json::to_string(role)?)
        .process_group(0)
        .stdin(OwnedFd::from(theirs.0))
        .stdout(io::stderr());
    Ok((command.spawn()?, control))
}

/// Reaps a process that has been told to exit, and kills it if it takes longer than `limit`.
pub(crate) fn reap(child: &mut Child, limit: Duration) {
    let start = Instant::now();
    while child.try_wait().is_ok_and(|status| status.is_none()) {
        if start.elapsed() > limit {
            child.kill().and_then(|()| child.wait()).ok();
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn run_role(role: &OsStr) -> io::Result<()> {
    let control = Channel(io::stdin().as_fd().try_clone_to_owned()?.into());
    match serde_json::from_slice(role.as_bytes())? {
        Role::Service { devices } => crate::service::serve_locally(&control, devices),
        Role::Worker { plugins, cpus } => crate::worker::run(control, &plugins, &cpus)?,
    }
    Ok(())
}

extern "C" fn constructor() {
    // SAFETY: `getauxval` only reads the auxiliary vector.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let Some(role) = env::var_os(ROLE_VARIABLE).filter(|_| !is_privileged) else { return };
    // SAFETY: before `main` there is no other thread. `_exit` skips the program's exit handlers.
    unsafe {
        env::remove_var(ROLE_VARIABLE);
        env::remove_var("LD_PRELOAD");
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        let failed = run_role(&role).inspect_err(|error| crate::warn(error)).is_err();
        libc::fflush(std::ptr::null_mut());
        libc::_exit(failed.into());
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = constructor;
