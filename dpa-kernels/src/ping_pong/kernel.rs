//! The ping-pong in Rust. `c/ping_pong.c` is the same in C.

use dpa_device::intrinsics::cycles;
use dpa_device::prelude::*;

use super::{BAD_COMPLETION, Endpoint, Progress, histogram, payload};

/// Handles one completion, or polls for more if the endpoint has a budget.
#[thread]
pub fn thread_kernel(endpoint: &Endpoint, progress: &mut Progress) -> Next {
    endpoint.context.select();
    let more = match endpoint.budget {
        0 => poll_once(endpoint).is_none_or(|kind| on_completion(endpoint, progress, kind)),
        _ => poll(endpoint, progress),
    };
    if more { Next::on(endpoint.completion) } else { finish(endpoint, progress) }
}

/// Posts both receives, and ping's first message.
#[rpc]
pub fn trigger_first_iteration_rpc(ping: Endpoint, pong: Endpoint) {
    ping.context.select();
    ping.rdma.receive(ping.inbox);
    pong.rdma.receive(pong.inbox);
    ping.began.write(cycles());
    send(&ping, 0);
}

/// Starts a side whose peer is on another machine. Pong must be started before ping.
#[rpc]
pub fn trigger_one_side_rpc(side: Endpoint) {
    side.context.select();
    side.rdma.receive(side.inbox);
    if side.is_ping != 0 {
        side.began.write(cycles());
        send(&side, 0);
    }
}

#[inline(always)]
fn poll_once(endpoint: &Endpoint) -> Option<CompletionKind> {
    endpoint.completion.poll().map(|element| element.kind())
}

/// Even a thread that polls must reschedule when its budget is spent, or the watchdog would end it.
#[inline(never)]
fn poll(endpoint: &Endpoint, progress: &mut Progress) -> bool {
    let mut spent = 0;
    while spent < endpoint.budget {
        if let Some(kind) = poll_once(endpoint) {
            if !on_completion(endpoint, progress, kind) {
                return false;
            }
            spent += endpoint.inbox.len() as u64;
        }
        spent += 1;
    }
    true
}

/// Handles one completion, and returns whether more messages are expected.
#[inline(always)]
fn on_completion(endpoint: &Endpoint, progress: &mut Progress, kind: CompletionKind) -> bool {
    if kind != CompletionKind::RECEIVED {
        (progress.failure, progress.found) = (BAD_COMPLETION, kind.raw().into());
        return false;
    }
    let sequence = progress.received;
    if !payload::check(
        endpoint.inbox.as_slice(),
        endpoint.size,
        sequence.wrapping_add(endpoint.peer_salt),
        progress,
    ) {
        return false;
    }
    progress.received = sequence + 1;
    let more = sequence + 1 != endpoint.iterations;
    if more {
        endpoint.rdma.receive(endpoint.inbox);
    }
    if endpoint.is_ping != 0 {
        time_round_trip(endpoint, progress);
    }
    // Pong answers every message. Ping sends nothing after the last answer.
    if more || endpoint.is_ping == 0 {
        send(endpoint, sequence + u64::from(endpoint.is_ping));
    }
    more
}

#[inline(always)]
fn send(endpoint: &Endpoint, sequence: u64) {
    payload::fill(endpoint.outbox.as_slice(), sequence.wrapping_add(endpoint.own_salt));
    let message = endpoint.outbox.bytes().slice(..endpoint.size as usize);
    endpoint.rdma.connection(endpoint.connection).post(Work::send(message).unreported());
}

#[inline(always)]
fn time_round_trip(endpoint: &Endpoint, progress: &mut Progress) {
    let now = cycles();
    // A thread may wake on another execution unit, whose counter may be behind.
    let time = now.saturating_sub(endpoint.began.read());
    endpoint.began.write(now);
    (progress.min, progress.max) = (progress.min.min(time), progress.max.max(time));
    let count = endpoint.histogram.at(histogram::bucket(time));
    count.write(count.read() + 1);
}

#[cold]
#[inline(never)]
fn finish(endpoint: &Endpoint, progress: &Progress) -> Next {
    let name = if endpoint.is_ping != 0 { "ping" } else { "pong" };
    dpa_device::debug!("{name} is finished after {} messages", progress.received);
    endpoint.done.set(1);
    Next::finish()
}
