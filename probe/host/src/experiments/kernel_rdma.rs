//! RDMA that kernels post, and its completion queues.

use std::mem::ManuallyDrop;

use doca::{Lend, Location, Rdma, RemoteEvent, Result, SyncEvent};
use dpa_probe_kernels::rdma::*;

use super::{Experiment, ask};
use crate::raw::SUCCESS;
use crate::rig::{BUFFER_WORDS, End, LIMIT, QUIET, Rig, answer, fault_after, settled, yes_or_no};

pub const ALL: &[Experiment] = &[
    ask(
        "send-4k",
        "Does a kernel's send of 4 KiB arrive whole with the default MTU?",
        "yes",
        send_4k,
    ),
    ask(
        "send-without-write-back",
        "Does a send carry a store that was not written back?",
        "yes",
        send_without_write_back,
    ),
    ask(
        "data-at-flush",
        "When is the data of a kernel's send read?",
        "at the flush",
        data_at_flush,
    ),
    ask(
        "repost-without-acknowledging",
        "Can receives be reposted without doca_dpa_dev_rdma_receive_ack?",
        "yes",
        repost_without_acknowledging,
    ),
    ask(
        "work-index",
        "Which work indices do 6 receives have in a queue of 4?",
        "[0, 1, 2, 3, 0, 1]",
        work_index,
    ),
    ask(
        "immediate-order",
        "Which immediate data does a kernel see of the host's 0x01020304?",
        "0x01020304",
        immediate_order,
    ),
    ask(
        "after-failure",
        "Does work fail that is posted after other work has failed?",
        "yes",
        after_failure,
    ),
    ask(
        "signal-completion",
        "Does an update of a peer's sync event give a completion?",
        "no",
        signal_completion,
    ),
    ask(
        "poll-unrun-thread",
        "Can a kernel poll the completion queue of a thread that is never run?",
        "yes",
        poll_unrun_thread,
    ),
    ask(
        "arm-before-draining",
        "Does a thread wake again that arms its queue before it drains it?",
        "yes",
        arm_before_draining,
    ),
    ask(
        "element-after-acknowledging",
        "What does reading an element after its acknowledgement give?",
        "a fault",
        element_after_acknowledging,
    ),
    ask(
        "acknowledge-untaken",
        "What does acknowledging an element that was not taken give?",
        "a fault",
        acknowledge_untaken,
    ),
    ask(
        "completion-overflow",
        "What does the overflow of a completion queue give?",
        "a fault",
        completion_overflow,
    ),
    ask(
        "send-overflow",
        "What does a kernel's post to a full send queue give?",
        "a fault",
        send_overflow,
    ),
    ask(
        "receive-overflow",
        "What does a kernel's post to a full receive queue give?",
        "a fault",
        receive_overflow,
    ),
    ask(
        "stop-completion-first",
        "What does stopping a completion queue before its RDMA context give?",
        SUCCESS,
        stop_completion_first,
    ),
    ask(
        "disconnect-on-dpa",
        "Does a disconnect free the slot of a context on the DPA, connected or not?",
        "yes",
        disconnect_on_dpa,
    ),
];

/// Values of `doca_dpa_dev_completion_type_t`.
const RECEIVED: u32 = 2;
const SEND_ERROR: u32 = 13;

/// Whether `end` gets one message, and its buffer then begins with `expected`.
fn receives(end: &End, expected: &[u64]) -> Result<bool> {
    Ok(end.take(1)?.iter().any(|taken| taken.kind == RECEIVED)
        && end.buffer.to_vec()?.starts_with(expected))
}

fn send_4k(rig: &Rig) -> Result<String> {
    let ((a, b), words) = (rig.pair()?, Vec::from_iter(1..=BUFFER_WORDS as u64));
    a.buffer.write(0, &words)?;
    b.post_receives(1, 4096)?;
    answer(a.post_sends(1, 4096).and_then(|_| receives(&b, &words)))
}

fn send_without_write_back(rig: &Rig) -> Result<String> {
    let (a, b) = rig.pair()?;
    b.post_receives(20, 8)?;
    for value in 1..=20 {
        a.dpa.rpc(STORE_AND_SEND, (a.port, value))?;
        if !receives(&b, &[value])? {
            return Ok("no".into());
        }
    }
    Ok("yes".into())
}

fn data_at_flush(rig: &Rig) -> Result<String> {
    let (a, b) = rig.pair()?;
    b.post_receives(2, 8)?;
    a.dpa.rpc(CHANGE_BEFORE_FLUSH, (a.port,))?;
    b.take(2)?;
    let when = match b.buffer.to_vec()?[0] {
        1 => "before the flush",
        2 => "at the flush",
        _ => "it does not arrive as it was sent",
    };
    Ok(when.into())
}

/// The receives of `count` messages, one at a time through a queue of 4, until one is missing.
fn one_at_a_time(rig: &Rig, count: usize) -> Result<Vec<Taken>> {
    let ((a, b), mut all) = (rig.pair_with(rig.options().receive_depth(4), 64)?, Vec::new());
    while all.len() < count {
        b.post_receives(1, 8).and_then(|_| a.post_sends(1, 8))?;
        match b.take(1)?[..] {
            [taken] if taken.kind == RECEIVED => all.push(taken),
            _ => break,
        }
    }
    Ok(all)
}

fn repost_without_acknowledging(rig: &Rig) -> Result<String> {
    answer(one_at_a_time(rig, 20).map(|all| all.len() == 20))
}

fn work_index(rig: &Rig) -> Result<String> {
    Ok(format!("{:?}", Vec::from_iter(one_at_a_time(rig, 6)?.iter().map(|taken| taken.work_index))))
}

fn immediate_order(rig: &Rig) -> Result<String> {
    let dpa = rig.rdma_dpa()?;
    let (end, host) = (
        End::new(&dpa, dpa.completion(4)?, rig.options())?,
        Rdma::new(dpa.device(), rig.options())?,
    );
    let (ours, theirs) = (host.endpoint()?, end.rdma.endpoint()?);
    let connection = ours.connect(theirs.descriptor())?;
    theirs.connect(ours.descriptor())?;
    end.post_receives(1, 8)?;
    connection.send_imm(doca::Buf::new(dpa.device(), 8)?, 0x0102_0304).wait(LIMIT)?;
    Ok(end.take(1)?.first().map_or("none".into(), |taken| format!("{:#010x}", taken.immediate)))
}

fn after_failure(rig: &Rig) -> Result<String> {
    let (a, b) = rig.pair()?;
    b.post_receives(2, 8)?;
    let fails = |bytes| -> Result<bool> {
        a.post_sends(1, bytes)?;
        Ok(a.take(1)?.iter().any(|taken| taken.kind == SEND_ERROR))
    };
    if !fails(16)? {
        return Ok("a message that is too long does not fail".into());
    }
    answer(fails(8))
}

fn signal_completion(rig: &Rig) -> Result<String> {
    let (a, _b) = rig.pair()?;
    let event = SyncEvent::new(Location::Net, Location::Cpu(a.dpa.device()))?;
    let remote = RemoteEvent::import_for(&a.dpa, &event.export()?)?;
    a.dpa.rpc(SIGNAL_PEER, (a.port, remote.handle()))?;
    event.wait_gt(0, LIMIT)?;
    Ok(yes_or_no(!a.take_within(1, QUIET)?.is_empty()))
}

/// A sender, a receiver with two receives posted, and the thread of that one's completion queue.
fn pair_with_thread(rig: &Rig) -> Result<(End, End, doca::Thread<Drain>)> {
    let dpa = rig.rdma_dpa()?;
    let thread = dpa.thread(ARM_THEN_DRAIN, ())?;
    let end = |completion| End::new(&dpa, completion, rig.options());
    let (a, b) = End::connect(end(dpa.completion(8)?)?, end(thread.completion(8)?)?)?;
    b.post_receives(2, 8).map(|_| (a, b, thread))
}

fn poll_unrun_thread(rig: &Rig) -> Result<String> {
    let (a, b, _thread) = pair_with_thread(rig)?;
    answer(a.post_sends(1, 8).and_then(|_| receives(&b, &[])))
}

fn arm_before_draining(rig: &Rig) -> Result<String> {
    let (a, b, thread) = pair_with_thread(rig)?;
    let taken = b.dpa.event_for_host()?;
    thread.run(&Drain {
        context: b.port.context,
        completion: b.port.completion,
        taken: thread.lend(&taken),
    })?;
    a.post_sends(1, 8)?;
    taken.wait_gt(0, LIMIT)?;
    std::thread::sleep(QUIET);
    a.post_sends(1, 8)?;
    Ok(yes_or_no(settled(&taken, 2)? == 2))
}

fn element_after_acknowledging(rig: &Rig) -> Result<String> {
    let (a, b) = rig.pair()?;
    b.post_receives(1, 8).and_then(|_| a.post_sends(1, 8)).and_then(|_| a.take(1))?;
    match b.dpa.rpc(READ_AFTER_ACKNOWLEDGING, (b.port,)) {
        Ok(0) => Ok("no element came".into()),
        attempt => fault_after(&b.dpa, attempt),
    }
}

fn acknowledge_untaken(rig: &Rig) -> Result<String> {
    let (a, _b) = rig.pair()?;
    fault_after(&a.dpa, a.dpa.rpc(ACKNOWLEDGE_UNTAKEN, (a.port,)))
}

fn completion_overflow(rig: &Rig) -> Result<String> {
    let (a, b) = rig.pair_with(rig.options(), 4)?;
    b.post_receives(32, 8)?;
    fault_after(&a.dpa, a.post_sends(32, 8))
}

/// With no receives, no send can end.
fn send_overflow(rig: &Rig) -> Result<String> {
    let (a, _b) = rig.pair_with(rig.options().send_depth(4), 256)?;
    fault_after(&a.dpa, a.post_sends(128, 8))
}

fn receive_overflow(rig: &Rig) -> Result<String> {
    let (a, _b) = rig.pair_with(rig.options().receive_depth(4), 256)?;
    fault_after(&a.dpa, a.post_receives(128, 8))
}

fn stop_completion_first(rig: &Rig) -> Result<String> {
    let pair = ManuallyDrop::new(rig.pair()?);
    Ok(code!(doca_dpa_completion_stop(pair.0.completion.as_raw())).to_string())
}

fn disconnect_on_dpa(rig: &Rig) -> Result<String> {
    let (a, _b) = rig.pair()?;
    let attempt = a.rdma.disconnect(a.port.connection).and_then(|()| a.rdma.endpoint()?.close());
    answer(attempt.and_then(|()| a.rdma.endpoint()).map(|_| true))
}
