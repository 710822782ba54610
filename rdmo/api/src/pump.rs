//! A target's UCX worker, and its progress thread. Without an RDMA device, UCX emulates RMA in
//! software, so writes reach the target's memory only while the target's worker makes progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use dpa_ucx::{Bell, Sleeper, Worker};
use parking_lot::{Mutex, MutexGuard};

use crate::{Error, Result};

/// The UCX worker, and the thread that calls its `progress` until this is dropped.
pub(crate) struct Pump {
    shared: Arc<(Mutex<Worker>, AtomicBool)>,
    bell: Bell,
    thread: Option<JoinHandle<()>>,
}

impl Pump {
    pub fn start(ucx: Worker) -> Result<Self> {
        let mut sleeper = Sleeper::new(&[&ucx])?;
        let (shared, bell) = (Arc::new((Mutex::new(ucx), AtomicBool::new(false))), sleeper.bell()?);
        let for_thread = shared.clone();
        let thread = std::thread::Builder::new().name("rdmo-target".into()).spawn(move || {
            let (ucx, should_stop) = &*for_thread;
            while !should_stop.load(Relaxed) {
                let was_busy = ucx.lock().progress(&mut |_| {});
                // Wake up regularly: UCX raises no event when a full queue has room for its own
                // replies.
                sleeper.pause(was_busy, || ucx.lock().arm().then_some(Duration::from_millis(250)));
            }
            // UCX 1.13 leaks a socket in the RDMO worker if this end is destroyed while that one is
            // still closing.
            for _ in 0..5 {
                std::thread::sleep(Duration::from_millis(1));
                ucx.lock().progress(&mut |_| {});
            }
        });
        let thread =
            thread.map_err(|error| Error::Invalid(format!("cannot start a thread: {error}")))?;
        Ok(Self { shared, bell, thread: Some(thread) })
    }

    pub fn ucx(&self) -> MutexGuard<'_, Worker> {
        self.shared.0.lock()
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.shared.1.store(true, Relaxed);
        self.bell.ring();
        self.thread.take().map(JoinHandle::join);
    }
}
