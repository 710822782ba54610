//! The program's own memory in operations: parts of it, lists of those, and batches.

use doca::{Access, Buf, BufPool, ErrorKind, HostMemory, Mmap, SgList, WorkRequest};

use crate::peers::Peers;
use crate::rig;
use crate::support::{PATIENCE, assert_has, eventually, in_own_process};

fn peers() -> Peers {
    Peers::new(rig::device(), rig::options().list_len(3).send_depth(8).backlog(92))
}

fn contents(bufs: Vec<Buf>) -> Vec<Vec<u8>> {
    bufs.iter().map(|buf| buf.to_vec()).collect()
}

#[test]
fn parts_of_a_vec_go_into_operations_and_the_same_vec_comes_back() {
    let (it, words) = (peers(), vec![1u32, 2, 3, 4]);
    let (address, mut memory) = (words.as_ptr(), HostMemory::new(words));
    let mut front = memory.register_buf(&it.device).unwrap();
    let back = front.split_off(8).unwrap();
    let mut arrival = it.far.receive(back);
    assert_has(memory.register_buf(&it.device).unwrap_err(), &["registered already"]);
    let mut front = it.to_far.send(front).wait(PATIENCE).unwrap();
    let memory = memory.into_inner().unwrap_err().0;

    front.join(arrival.wait(PATIENCE).unwrap().buf).unwrap();
    assert_eq!(front.value::<[u32; 4]>().unwrap(), [1, 2, 1, 2]);
    front.close().unwrap();
    let words = memory.into_inner().unwrap();
    assert_eq!((words.as_ptr(), &words[..]), (address, &[1, 2, 1, 2][..]));
}

#[test]
fn memory_stays_registered_while_an_operation_that_was_given_up_is_in_flight() {
    // It leaks on purpose, which strict mode would report.
    in_own_process(&[("DPA_EMU_CHECK", "default")], give_operations_up);
}

fn give_operations_up() {
    let it = peers();
    let (mut dropped, mut forgotten) = (HostMemory::new([7u8; 4]), HostMemory::new([8u8; 4]));
    drop(it.to_far.send(dropped.register_buf(&it.device).unwrap()));
    std::mem::forget(it.to_far.send(forgotten.register_buf(&it.device).unwrap()));
    assert!(dropped.get_mut().is_none());
    drop(forgotten);
    for expected in [7, 8] {
        assert_eq!(*it.far.receive(it.buf(&[0; 4])).wait(PATIENCE).unwrap().buf, [expected; 4]);
    }
    // No further call on the context is needed.
    eventually("the memory", || dropped.get_mut().map(drop));
    assert_eq!(dropped.into_inner().unwrap(), [7; 4]);
}

#[test]
fn the_owner_of_memory_may_use_the_context_as_it_is_dropped() {
    struct Owner([u8; 1], doca::Connection);
    impl AsMut<[u8]> for Owner {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    impl Drop for Owner {
        fn drop(&mut self) {
            drop(self.1.notify(2));
        }
    }
    let it = peers();
    let buf = HostMemory::new(Owner([1], it.to_far.clone())).register_buf(&it.device).unwrap();
    drop(it.to_far.send(buf));
    let next = || it.far.receive(it.buf(b"_")).wait(PATIENCE).unwrap().immediate;
    assert_eq!([next(), next()], [None, Some(2)]);
}

#[test]
fn what_a_peer_wrote_to_own_memory_is_sent_on_with_no_copy() {
    let it = peers();
    let mut memory = HostMemory::new(vec![0u16; 4].into_boxed_slice());
    let shared = memory.register(&it.device, Access::REMOTE_WRITE).unwrap();
    let remote = Mmap::<u16, _>::import(&it.device, &shared.export().unwrap()).unwrap();
    it.to_far.write(it.buf(b"abcd"), &remote, 1).wait(PATIENCE).unwrap();

    let mut arrival = it.near.receive_into(shared.range(3..).unwrap());
    let forward = WorkRequest::send(shared.range(1..=1).unwrap()).immediate(9);
    assert!(it.to_near.post(forward).wait(PATIENCE).unwrap().is_empty());
    let message = arrival.wait(PATIENCE).unwrap();
    assert_eq!((message.len, message.immediate, message.from), (2, Some(9), it.to_far.id()));
    assert_has(shared.range(2..5).unwrap_err(), &["outside a region of 8 bytes"]);
    drop(shared);
    assert_eq!(
        *memory.into_inner().unwrap(),
        [*b"\0\0", *b"ab", *b"cd", *b"ab"].map(u16::from_ne_bytes)
    );
}

#[test]
fn read_only_memory_is_a_source_and_never_a_destination() {
    let (it, mut memory) = (peers(), HostMemory::new(&b"constant"[..]));
    assert_has(memory.register_read_only(&it.device, Access::all()).unwrap_err(), &["read-only"]);
    let text = memory.register_read_only(&it.device, Access::REMOTE_READ).unwrap();
    let remote = Mmap::<u8, _>::import(&it.device, &text.export().unwrap()).unwrap();
    assert_eq!(*it.to_far.read(it.buf(b"____"), &remote, 4).wait(PATIENCE).unwrap(), *b"tant");

    let all = || text.range(..).unwrap();
    assert_has(text.write(0, b"x").unwrap_err(), &["read-only"]);
    assert_has(it.far.receive_into(all()).wait(PATIENCE).unwrap_err(), &["read-only"]);
    assert_has(
        it.to_far.post(WorkRequest::read(all(), &remote, 0)).wait(PATIENCE).unwrap_err(),
        &["read-only"],
    );
    let mut sent = it.to_far.post(WorkRequest::send(all()));
    assert_eq!(*it.far.receive(it.buf(&[0; 8])).wait(PATIENCE).unwrap().buf, *b"constant");
    sent.wait(PATIENCE).unwrap();
}

#[test]
fn lists_gather_and_scatter() {
    let it = peers();
    let (memory, remote) = it.region::<u8>(8, Access::all());
    let list = |parts: &[&[u8]]| SgList::from_iter(parts.iter().map(|part| it.buf(part)));
    let written = it.to_far.post(WorkRequest::write(list(&[b"ab", b"", b"c", b"de"]), &remote, 1));
    assert_eq!(contents({ written }.wait(PATIENCE).unwrap()), [&b"ab"[..], b"", b"c", b"de"]);
    let mut read = it.to_far.post(WorkRequest::read(list(&[b"_", b"___"]), &remote, 2));
    assert_eq!(contents(read.wait(PATIENCE).unwrap()), [&b"b"[..], b"cde"]);

    let mut arrival =
        it.far.receive_into(list(&[b"_"]).with(memory.range(6..).unwrap()).with(it.buf(b"____")));
    it.to_far.post(WorkRequest::send(list(&[b"12", b"345"]))).wait(PATIENCE).unwrap();
    let message = arrival.wait(PATIENCE).unwrap();
    assert_eq!((message.len, contents(message.bufs)), (5, vec![b"1".to_vec(), b"45".to_vec()]));
    assert_eq!(memory.to_vec().unwrap(), b"\0abcde23");

    let long = it.to_far.post(WorkRequest::send(list(&[&b"x"[..]; 4]))).wait(PATIENCE).unwrap_err();
    assert_has(&long, &["4 entries", "`RdmaOptions::list_len` is 3"]);
    assert_eq!(long.bufs.len(), 4);
}

#[test]
fn a_batch_that_is_longer_than_the_queue_ends_once_with_every_buffer() {
    let (it, pool) = (peers(), BufPool::new(&rig::device(), 101, 1).unwrap());
    let (memory, remote) = it.region::<u8>(101, Access::all());
    let writes = |count: u8| {
        Vec::from_iter((0..count).map(|number| {
            let mut buf = pool.take().unwrap();
            buf.set_value(&(number + 1)).unwrap();
            WorkRequest::write(buf, &remote, number.into())
        }))
    };
    let full = it.to_far.post_all(writes(101)).wait(PATIENCE).unwrap_err();
    assert_eq!((full.kind(), full.bufs.len(), pool.available()), (ErrorKind::Full, 101, 0));
    drop(full);
    let mut invalid = writes(2);
    invalid.push(WorkRequest::read(it.buf(b"_"), &remote, 0).immediate(1));
    assert_has(
        it.to_far.post_all(invalid).wait(PATIENCE).unwrap_err(),
        &["a read has no immediate"],
    );
    let mut too_long = writes(2);
    too_long.push(WorkRequest::send(Buf::new(&it.device, (1 << 30) + 1).unwrap()));
    assert_has(it.to_far.post_all(too_long).wait(PATIENCE).unwrap_err(), &["the device allows"]);
    assert!(it.to_far.post_all([]).wait(PATIENCE).unwrap().is_empty());
    assert_eq!((memory.to_vec().unwrap(), pool.available()), (vec![0; 101], 101));

    let expected = Vec::from_iter(1..=100);
    assert_eq!(
        contents(it.to_far.post_all(writes(100)).wait(PATIENCE).unwrap()).concat(),
        expected
    );
    assert_eq!((&memory.to_vec().unwrap()[..100], pool.available()), (&expected[..], 101));
}

#[test]
fn a_batch_that_the_peer_refuses_gives_the_first_error_and_every_buffer() {
    let it = peers();
    let (open, closed) =
        (it.region::<u8>(3, Access::all()), it.region::<u8>(3, Access::REMOTE_READ));
    let writes = [&open.1, &closed.1, &open.1].into_iter().enumerate();
    let writes = writes.map(|(at, to)| WorkRequest::write(it.buf(&[at as u8 + 1]), to, at));
    let failed = it.to_far.post_all(writes).wait(PATIENCE).unwrap_err();
    assert!(!failed.to_string().contains("earlier work"), "{failed}");
    assert_eq!(
        (contents(failed.bufs.into()).concat(), open.0.to_vec().unwrap()),
        (vec![1, 2, 3], vec![1, 0, 0])
    );
}
