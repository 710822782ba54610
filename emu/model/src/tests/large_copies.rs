//! A large copy holds up no other call, and its memory outlasts it.
#![allow(unsafe_code, reason = "an mmap takes its memory by address")]

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::base::lock::CHANGED;
use crate::memory::{LARGE_COPY, Segment};
use crate::*;

const LIMIT: Duration = Duration::from_secs(60);
const FUNCTION: Function = Function::ALL[0];

/// Makes a call of the device on another thread.
fn call_elsewhere(
    call: impl FnOnce(&mut State) -> Result<()> + Send + 'static,
) -> Receiver<Result<()>> {
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(with(call)));
    outcome
}

#[test]
fn other_calls_go_on_during_a_large_copy_to_the_heap() -> Result<()> {
    let dpa = with(|state| {
        state.open(FUNCTION)?;
        let dpa = state.dpa_create(FUNCTION)?;
        state.dpa_set_app(dpa, super::app())?;
        state.dpa_start(dpa).map(|()| dpa)
    })?;
    let address = allocate_heap(dpa, LARGE_COPY)?;
    let outcome = access_heap(dpa, address, LARGE_COPY, HeapAccess::Write, |_| {
        let freed = call_elsewhere(move |state| state.heap_free(dpa, address));
        assert_eq!(freed.recv_timeout(LIMIT), Ok(Ok(())));
    });
    assert_eq!(outcome, Err(ErrorKind::BadState.because("the memory was freed during the copy")));

    let address = allocate_heap(dpa, LARGE_COPY)?;
    access_heap(dpa, address, LARGE_COPY, HeapAccess::Write, |bytes| {
        // Even the context's end does not take the bytes from under the copy.
        assert_eq!(
            call_elsewhere(move |state| state.dpa_destroy(dpa)).recv_timeout(LIMIT),
            Ok(Ok(()))
        );
        bytes.fill(1);
    })
}

#[test]
fn stopping_an_mmap_waits_for_its_pins_and_holds_up_nobody() -> Result<()> {
    let memory = Vec::leak(vec![7u8; 64]);
    let address = memory.as_ptr().addr() as u64;
    // SAFETY: the memory is never freed.
    let range = unsafe { HostMemory::new(memory.as_mut_ptr(), memory.len()) };
    let (mmap, pin) = with(|state| {
        state.open(FUNCTION)?;
        let mmap = state.mmap_create()?;
        state.mmap_set_host_range(mmap, range)?;
        state.mmap_add_function(mmap, FUNCTION)?;
        state.mmap_start(mmap)?;
        Ok((mmap, state.core.mmaps.peek(Segment { mmap, address, len: 64 }).unwrap().pin()))
    })?;
    let stopped = call_elsewhere(move |state| state.mmap_stop(mmap));
    let is_refused = || {
        thread::sleep(Duration::from_millis(1));
        with(|state| state.mmap_handle(mmap, FUNCTION)).is_err()
    };
    assert!((0..LIMIT.as_millis()).any(|_| is_refused()));
    let destroyed = call_elsewhere(move |state| state.mmap_destroy(mmap));
    assert!(destroyed.recv_timeout(Duration::from_millis(100)).is_err());
    assert!(stopped.try_recv().is_err());
    assert_eq!(pin.bytes().unwrap().to_vec(), [7; 64]);

    // This is what the end of a copy does.
    drop(pin);
    with(|_| Ok(CHANGED.notify_all()))?;
    assert_eq!(stopped.recv_timeout(LIMIT), Ok(Ok(())));
    assert_eq!(destroyed.recv_timeout(LIMIT), Ok(Ok(())));
    Ok(())
}
