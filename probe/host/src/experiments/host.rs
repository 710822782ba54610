//! RDMA that the host posts.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use doca::{Buf, Code, Device, Error, ErrorKind, Failed, Rdma, Result, sys};

use super::{Experiment, Run, ask};
use crate::child::Answer;
use crate::raw::{FAILED, HostPair, SENT, SUCCESS, context_of};
use crate::rig::{LIMIT, Rig, answer, yes_or_no};

pub const ALL: &[Experiment] = &[
    ask(
        "default-queues",
        "What are the default sizes of the send queue and the receive queue?",
        "128 and 64",
        default_queues,
    ),
    ask(
        "default-retry-and-mtu",
        "What are the default RNR retry count and MTU?",
        "7 and 1024",
        default_retry_and_mtu,
    ),
    ask(
        "default-retry-waits",
        "Does a send wait a second for a receive, with no retry count set?",
        "yes",
        default_retry_waits,
    ),
    ask(
        "full-send-queue",
        "What does submitting to a full send queue give?",
        "DOCA_ERROR_AGAIN",
        full_send_queue,
    ),
    ask(
        "stop-with-finished-task",
        "What does stopping a context give while a finished task is still allocated?",
        "DOCA_ERROR_IN_PROGRESS",
        stop_with_finished_task,
    ),
    ask(
        "empty-operation",
        "Does an operation of 0 bytes take a null buffer?",
        "yes",
        empty_operation,
    ),
    ask(
        "disconnect-fails-work",
        "Does a disconnect fail a send that is in flight?",
        "yes",
        disconnect_fails_work,
    ),
    Experiment::new(
        "last-peer-gone",
        "Does a posted receive fail when the last peer has disconnected?",
        "yes",
        Run::AskIfPossible(last_peer_gone),
    ),
    Experiment::new(
        "failed-connect",
        "Does a failed connection attempt free its slot with no disconnect?",
        "yes",
        Run::AskIfPossible(failed_connect),
    ),
    Experiment::new(
        "close-in-callback",
        "Is a slot free once its connection was closed in the disconnection callback?",
        "yes",
        Run::AskIfPossible(close_in_callback),
    ),
];

/// A context on the DPA is the only kind with a receive queue's size.
fn default_queues(rig: &Rig) -> Result<String> {
    let dpa = std::mem::ManuallyDrop::new(rig.rdma_dpa()?);
    let rdma = call!(doca_rdma_create(dpa.device().as_raw()););
    call!(doca_ctx_set_datapath_on_dpa(context_of(rdma), dpa.as_raw()));
    let send: u32 = call!(doca_rdma_get_send_queue_size(rdma););
    let receive: u32 = call!(doca_rdma_get_recv_queue_size(rdma););
    Ok(format!("{send} and {receive}"))
}

fn default_retry_and_mtu(rig: &Rig) -> Result<String> {
    let device = std::mem::ManuallyDrop::new(rig.rdma_device()?);
    let rdma = call!(doca_rdma_create(device.as_raw()););
    let retries: u8 = call!(doca_rdma_get_rnr_retry_count(rdma););
    let mtu: sys::doca_mtu_size = call!(doca_rdma_get_mtu(rdma););
    Ok(format!("{retries} and {}", 256u64 << mtu.min(32)))
}

fn default_retry_waits(rig: &Rig) -> Result<String> {
    let pair = HostPair::new(rig, |_| Ok(()))?;
    Error::check("doca_task_submit", pair.send()?.0)?;
    pair.progress(Duration::from_secs(1));
    if SENT.load(Relaxed) + FAILED.load(Relaxed) > 0 {
        return Ok("no".into());
    }
    pair.post_receive()?;
    pair.progress(LIMIT);
    Ok(yes_or_no(SENT.load(Relaxed) == 1))
}

fn full_send_queue(rig: &Rig) -> Result<String> {
    let pair = HostPair::new(rig, |rdma| {
        call!(doca_rdma_set_rnr_retry_count(rdma, 7));
        call!(doca_rdma_set_send_queue_size(rdma, 16));
        Ok(())
    })?;
    for _ in 0..1000 {
        match pair.send()? {
            Code(sys::DOCA_SUCCESS) => {}
            refusal => return Ok(refusal.to_string()),
        }
    }
    Ok(SUCCESS.into())
}

fn stop_with_finished_task(rig: &Rig) -> Result<String> {
    let pair = HostPair::new(rig, |_| Ok(()))?;
    pair.post_receive()?;
    Error::check("doca_task_submit", pair.send()?.0)?;
    pair.progress(LIMIT);
    Ok(match SENT.load(Relaxed) {
        0 => "the send does not succeed".into(),
        _ => code!(doca_ctx_stop(context_of(pair.sender))).to_string(),
    })
}

fn empty_operation(rig: &Rig) -> Result<String> {
    let [(_a, to_b), (b, _to_a)] = rig.host_pair()?;
    let mut receive = b.receive(Buf::new(b.device(), 8)?);
    let arrived = to_b.notify(7).wait(LIMIT).and_then(|()| receive.wait(LIMIT));
    answer(arrived.map(|message| message.immediate == Some(7)).map_err(Error::from))
}

fn has_failed<T>(outcome: std::result::Result<T, Failed>) -> String {
    yes_or_no(outcome.is_err_and(|failed| failed.kind() != ErrorKind::Timeout))
}

fn disconnect_fails_work(rig: &Rig) -> Result<String> {
    let [(a, to_b), _b] = rig.host_pair()?;
    let mut send = to_b.send(Buf::new(a.device(), 8)?);
    to_b.disconnect()?;
    Ok(has_failed(send.wait(LIMIT)))
}

/// A free port at the device's own address. The software device is always reached by loopback.
fn own_address(device: &Device) -> Option<SocketAddr> {
    let mut octets = Ipv4Addr::LOCALHOST.octets();
    let found = match doca::emu::is_emulated() {
        true => Code(sys::DOCA_SUCCESS),
        false => code!(doca_devinfo_get_ipv4_addr(
            sys::doca_dev_as_devinfo(device.as_raw()),
            octets.as_mut_ptr(),
            4
        )),
    };
    let address = Some(Ipv4Addr::from(octets))
        .filter(|it| found.0 == sys::DOCA_SUCCESS && !it.is_unspecified())?;
    TcpListener::bind((address, 0)).and_then(|free| free.local_addr()).ok()
}

/// Runs an experiment with the connection manager, given two contexts and an address for one to listen on.
fn with_manager(
    rig: &Rig,
    ask: impl FnOnce(Rdma, Rdma, SocketAddr) -> Result<String>,
) -> Result<Answer> {
    let device = rig.rdma_device()?;
    let Some(address) = own_address(&device) else {
        return Ok(Answer::NotAsked("the RDMA device has no IPv4 address".into()));
    };
    ask(Rdma::new(&device, rig.options())?, Rdma::new(&device, rig.options())?, address)
        .map(Answer::Seen)
}

fn last_peer_gone(rig: &Rig) -> Result<Answer> {
    with_manager(rig, |server, client, address| {
        let listener = server.listen(address.port())?;
        let (mut accepted, mut connected) = (listener.accept(), client.connect(address));
        let (to_client, _to_server) = (accepted.wait(LIMIT)?, connected.wait(LIMIT)?);
        let mut receive = client.receive(Buf::new(client.device(), 8)?);
        to_client.disconnect()?;
        Ok(has_failed(receive.wait(LIMIT)))
    })
}

fn failed_connect(rig: &Rig) -> Result<Answer> {
    with_manager(rig, |other, client, address| match client.connect(address).wait(LIMIT) {
        Ok(_) => Ok("the attempt succeeds with no listener".into()),
        Err(_) => answer(client.connect_local(&other).map(|_| true)),
    })
}

/// The safe API closes a connection in that callback.
fn close_in_callback(rig: &Rig) -> Result<Answer> {
    with_manager(rig, |server, client, address| {
        let listener = server.listen(address.port())?;
        let connect_and_leave = || -> Result<()> {
            let (mut accepted, mut connected) = (listener.accept(), client.connect(address));
            let (to_client, to_server) = (accepted.wait(LIMIT)?, connected.wait(LIMIT)?);
            to_server.disconnect()?;
            Ok(to_client.closed().wait(LIMIT)?)
        };
        connect_and_leave()?;
        answer(connect_and_leave().map(|()| true))
    })
}
