//! Devices, memory, and the host's contexts, tasks and progress engines.

use parking_lot::MutexGuard;

use super::{lock, with_guard};
use crate::base::prelude::*;
use crate::debug;
use crate::device::{self, State};
use crate::host::{Callback, Context, Engine, Operands, PoolId, Task};
use crate::memory::{
    Buf, BufPool, FreeCallback, Function, HostMemory, Inventory, Mmap, Permissions, Representor,
    Segment,
};

/// Starts a context. Gives whether it runs now, and a callback for the caller to make.
pub fn start_context(id: Id<Context>) -> Result<(bool, Option<Callback>)> {
    with_guard(|state| device::start_context(state, id))
}

/// Stops a context. Gives whether it is idle now, and a callback for the caller to make.
pub fn stop_context(id: Id<Context>) -> Result<(bool, Option<Callback>)> {
    with_guard(|state| device::stop_context(state, id))
}

/// Gives `call` the callback of each event that an engine has, with no lock held. Says whether there was any.
pub fn progress(id: Id<Engine>, mut call: impl FnMut(Callback)) -> Result<bool> {
    device::progress(&mut lock()?, id, |state, callback| {
        if observe::is_on() {
            debug::take_events(state);
        }
        MutexGuard::unlocked(state, || call(callback));
    })
}

impl State {
    /// Opens a function once more.
    pub fn open(&mut self, function: Function) -> Result<()> {
        debug::start(self).map(|()| self.core.functions.open(function))
    }

    /// The number of objects that a program has made and not destroyed, open devices included.
    pub fn live_objects(&self) -> usize {
        let children = self.libraries.iter().map(|library| library.child_count());
        let own = debug::census(self).map(|(_, count)| count).chain(children).sum::<usize>();
        own + self.core.dpa.pending_entries() + self.core.host.contexts.len()
    }

    /// The report of the stall that the device is in, if it is in one.
    pub fn stall_report(&self) -> Option<&str> {
        debug::stall_report(self)
    }

    /// Takes a buffer from an inventory. Each pair is an address and a length.
    pub fn buf_create(
        &mut self,
        id: Id<Inventory>,
        mmap: Id<Mmap>,
        (address, len): (u64, u64),
        data: (u64, u64),
    ) -> Result<Id<Buf>> {
        self.core.bufs.buf_create(&mut self.core.mmaps, id, Segment { mmap, address, len }, data)
    }

    /// A buffer, and those after it.
    pub fn buf_list(&self, id: Id<Buf>) -> impl Iterator<Item = Id<Buf>> {
        self.core.bufs.buf_list(id)
    }

    forward!(&mut self.functions {
        fn close(function: Function) -> ();
        fn representor_open(representor: Representor) -> ();
        fn representor_close(representor: Representor) -> ();
    });
    forward!(&mut self.mmaps {
        fn mmap_create() -> Id<Mmap>;
        fn mmap_import[functions](descriptor: &[u8], function: Function) -> Id<Mmap>;
        fn mmap(id: Id<Mmap>) -> &mut Mmap;
        fn mmap_set_permissions(id: Id<Mmap>, permissions: Permissions) -> ();
        fn mmap_set_host_range(id: Id<Mmap>, memory: HostMemory) -> ();
        fn mmap_add_function[functions](id: Id<Mmap>, function: Function) -> ();
        fn mmap_remove_function(id: Id<Mmap>, function: Function) -> ();
        fn mmap_set_function_limit(id: Id<Mmap>, limit: u32) -> ();
        fn mmap_set_free_callback(id: Id<Mmap>, callback: FreeCallback) -> ();
        fn mmap_set_thread_safe(id: Id<Mmap>) -> ();
        fn mmap_start(id: Id<Mmap>) -> ();
        fn mmap_stop(id: Id<Mmap>) -> ();
        fn mmap_destroy(id: Id<Mmap>) -> ();
        fn mmap_handle(id: Id<Mmap>, function: Function) -> u32;
        fn mmap_export(id: Id<Mmap>, function: Function) -> &[u8];
        fn mmap_export_pci(id: Id<Mmap>, function: Function) -> &[u8];
    });
    forward!(&mut self.bufs {
        fn inventory_create(size: usize) -> Id<Inventory>;
        fn inventory(id: Id<Inventory>) -> &mut Inventory;
        fn inventory_set_started(id: Id<Inventory>, started: bool) -> ();
        fn inventory_destroy(id: Id<Inventory>) -> ();
        fn buf(id: Id<Buf>) -> &mut Buf;
        fn buf_move[mmaps](id: Id<Buf>, range: (u64, u64), data: (u64, u64)) -> ();
        fn buf_retain(id: Id<Buf>) -> u16;
        fn buf_release[mmaps](id: Id<Buf>) -> u16;
        fn buf_chain(first: Id<Buf>, second: Id<Buf>) -> ();
        fn buf_unchain(first: Id<Buf>, second: Id<Buf>) -> ();
        fn pool_create[mmaps](count: usize, element_len: u64, mmap: Id<Mmap>) -> Id<BufPool>;
        fn pool(id: Id<BufPool>) -> &mut BufPool;
        fn pool_set_alignment(id: Id<BufPool>, alignment: u64) -> ();
        fn pool_start[mmaps](id: Id<BufPool>) -> ();
        fn pool_stop(id: Id<BufPool>) -> ();
        fn pool_destroy(id: Id<BufPool>) -> ();
        fn pool_take[mmaps](id: Id<BufPool>) -> Id<Buf>;
    });
    forward!(&self.host {
        fn engine_in_flight(id: Id<Engine>) -> usize;
    });
    forward!(&mut self.host {
        fn context(id: Id<Context>) -> &mut Context;
        fn idle_context(id: Id<Context>) -> &mut Context;
        fn engine_create() -> Id<Engine>;
        fn engine(id: Id<Engine>) -> &mut Engine;
        fn engine_connect(id: Id<Engine>, context: Id<Context>) -> ();
        fn engine_destroy(id: Id<Engine>) -> ();
        fn task_configure(id: Id<Context>, pool: impl Into<PoolId>, callbacks: [usize; 2], size: u32) -> ();
        fn task_create(context: Id<Context>, pool: impl Into<PoolId>, operands: Operands, user_data: u64) -> Id<Task>;
        fn task(id: Id<Task>) -> &mut Task;
    });
}
