//! What happens between the queueing of a large copy and its end. Each test has a device of its own,
//! whose copies run only when the test says so.

use crate::device::Library;
use crate::dpa::{ElementKind, Operation};
use crate::memory::{Descriptor, DescriptorKind, LARGE_COPY, Segment, SgList};
use crate::rdma::{Op, Opcode, Peer, RdmaLibrary, Signaling, Work};
use crate::*;

const LARGE: u64 = 2 * LARGE_COPY;

struct Rig {
    state: State,
    dpa: Id<Dpa>,
    queue: Id<Completion>,
    rdma: Id<Rdma>,
}

impl Rig {
    fn new() -> Result<Self> {
        let (mut state, function) = (State::default(), Function::ALL[0]);
        state.core.functions.open(function);
        let dpa = state.dpa_create(function)?;
        state.dpa_set_app(dpa, super::app())?;
        state.core.dpa.dpa_start(dpa)?;
        let queue = state.completion_create(dpa, 8)?;
        state.completion_start(queue)?;
        let rdma = state.rdma_create(function)?;
        state.rdma_configure(rdma, |settings| {
            (settings.connections, settings.permissions) = (3, Permissions::RDMA_WRITE)
        })?;
        state.context_set_dpa(state.rdma(rdma)?.context, dpa)?;
        state.rdma_attach(rdma, queue)?;
        let (library, core) = state.library::<RdmaLibrary>();
        library.start(core, rdma.raw())?;
        Ok(Self { state, dpa, queue, rdma })
    }

    /// Exported heap memory that is full of `byte`.
    fn memory(&mut self, len: u64, byte: u8) -> Result<Segment> {
        let state = &mut self.state;
        let (address, mmap) = (state.heap_allocate(self.dpa, len)?, state.mmap_create()?);
        state.mmap_set_heap_range(mmap, self.dpa, address, len)?;
        state
            .mmap_set_permissions(mmap, Permissions::LOCAL_READ_WRITE | Permissions::RDMA_WRITE)?;
        state.mmap_start(mmap)?;
        state.mmap_export(mmap, Function::ALL[0])?;
        state.heap_to_write(self.dpa, address, len)?.fill(byte);
        Ok(Segment { mmap, address, len })
    }

    fn holds_only(&self, segment: Segment, byte: u8) -> bool {
        self.state.core.mmaps.peek(segment).unwrap().bytes().to_vec().iter().all(|&at| at == byte)
    }

    fn connect(&mut self, id: Id<Connection>, to: Id<Connection>) -> Result<()> {
        let descriptor = self.state.connection(to)?.descriptor();
        let key = Descriptor::parse(descriptor, DescriptorKind::Connection, ErrorKind::Driver)?.key;
        let (library, core) = self.state.library::<RdmaLibrary>();
        library.connect(core, id, Peer { link: None, id: to }, key.secret)
    }

    fn connected(&mut self) -> Result<Id<Connection>> {
        let (one, other) = (self.state.rdma_export(self.rdma)?, self.state.rdma_export(self.rdma)?);
        self.connect(one, other).and(self.connect(other, one)).and(Ok(one))
    }

    fn write(&mut self, id: Id<Connection>, to: Segment, from: Segment) -> Result<()> {
        let key = self.state.core.mmaps.remote_key(to.mmap)?;
        let op = Op { key, address: to.address, ..Op::new(Opcode::Write, from.len) };
        let (library, core) = self.state.library::<RdmaLibrary>();
        library.post_send(core, id, Work::new(op, SgList::One(from), Signaling::Always, 0), true)
    }

    /// Makes the queued copies, of which there must be one, and gives the completions.
    fn finish(&mut self) -> Result<Vec<ElementKind>> {
        assert!(!self.state.core.copies.is_empty());
        while let Some((copy, then)) = self.state.core.copies.take() {
            copy.run();
            self.state.resume(then);
        }
        let queue = self.state.core.dpa.started_completion(self.queue)?;
        Ok(std::iter::from_fn(|| Some(queue.take(self.queue, 0)?.1.kind)).collect())
    }
}

#[test]
fn a_refused_third_party_cancels_no_copy() -> Result<()> {
    let mut rig = Rig::new()?;
    let (id, to, from) = (rig.connected()?, rig.memory(LARGE, 0)?, rig.memory(LARGE, 1)?);
    rig.write(id, to, from)?;
    let third = rig.state.rdma_export(rig.rdma)?;
    rig.connect(third, id)?;
    assert!(rig.state.connection(third)?.failure().is_some());
    assert_eq!(rig.finish()?, [ElementKind::Sent]);
    assert!(rig.holds_only(to, 1));
    Ok(())
}

#[test]
fn a_post_behind_a_large_copy_is_read_at_its_doorbell() -> Result<()> {
    let mut rig = Rig::new()?;
    let (id, to, from) = (rig.connected()?, rig.memory(LARGE, 0)?, rig.memory(LARGE, 1)?);
    let (small_to, small_from) = (rig.memory(64, 0)?, rig.memory(64, 2)?);
    rig.write(id, to, from)?;
    rig.write(id, small_to, small_from)?;
    rig.state.heap_to_write(rig.dpa, small_from.address, 64)?.fill(3);
    assert_eq!(rig.finish()?, [ElementKind::Sent; 2]);
    assert!(rig.holds_only(to, 1) && rig.holds_only(small_to, 2));
    Ok(())
}

#[test]
fn a_write_whose_source_is_freed_meanwhile_does_not_succeed() -> Result<()> {
    let mut rig = Rig::new()?;
    let (id, to, from) = (rig.connected()?, rig.memory(LARGE, 0)?, rig.memory(LARGE, 1)?);
    rig.write(id, to, from)?;
    rig.state.heap_free(rig.dpa, from.address)?;
    assert_eq!(rig.finish()?, [ElementKind::SendError]);
    Ok(())
}

#[test]
fn an_async_copy_whose_source_is_freed_meanwhile_does_not_succeed() -> Result<()> {
    let mut rig = Rig::new()?;
    let (to, from) = (rig.memory(LARGE, 0)?, rig.memory(LARGE, 1)?);
    let ops = rig.state.async_ops_create(rig.dpa, 1, 0)?;
    rig.state.async_ops_attach(ops, rig.queue)?;
    rig.state.async_ops_start(ops)?;
    let core = &mut rig.state.core;
    core.dpa.async_ops_post(ops, Operation::Copy { to, from, is_signaled: true }, 0, true)?;
    core.dpa.run_async_ops(ops, &core.mmaps, &mut core.copies);
    rig.state.heap_free(rig.dpa, from.address)?;
    assert_eq!(rig.finish()?, [ElementKind::SendError]);
    Ok(())
}
