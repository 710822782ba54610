//! The responder, which is the target of the operations.

use std::collections::VecDeque;

use doca::{Access, Buf, Code, Error, Host, Location, Message, Mmap, SyncEvent};

use super::link::Link;
use super::options::Operation;
use super::plan::{EVENT_REQUEST, EVENT_RESPONSE, FINISHED, KEEPALIVE, Plan, REGION_SIZE, poison};
use super::report::Results;
use crate::deadline::{Attempt, POLL_INTERVAL};
use crate::program::Failure;

const TIMEOUT_MESSAGE: &str = "the requester is silent. Has it the same operation and flags?";

pub fn run(link: &mut Link<'_>, plan: &Plan) -> Result<Results, Failure> {
    let device = link.rdma.device().clone();
    let connect = |link: &mut Link<'_>, resource: Option<Vec<u8>>| {
        link.connect(resource.as_deref())?;
        plan.check_peer_settings(link)?;
        Ok::<_, Failure>(Results { route: link.route(), ..Results::default() })
    };
    let size = if plan.iterations.is_some() { plan.payload.len() } else { REGION_SIZE };
    let mut results;
    match plan.operation {
        Operation::Send | Operation::SendImm => {
            results = connect(link, None)?;
            receive_all(link, plan, size, &mut results)?;
        }
        Operation::Read => {
            let memory = Mmap::<u8, Host>::host(&device, size, Access::REMOTE_READ)?;
            memory.write(0, &plan.payload)?;
            results = connect(link, Some(memory.export()?))?;
            wait_for_requester(link)?;
        }
        Operation::Write | Operation::WriteImm => {
            let memory = Mmap::<u8, Host>::host(&device, size, Access::REMOTE_WRITE)?;
            results = connect(link, Some(memory.export()?))?;
            let finished_cleanly = match plan.operation {
                Operation::Write => wait_for_requester(link)?,
                _ => receive_all(link, plan, 0, &mut results).map(|()| true)?,
            };
            let written = plan.decode_or_verify(&memory.to_vec()?)?;
            if !finished_cleanly && written.as_deref() == Some("") {
                return Err(Failure::Run("the requester left without writing".into()));
            }
            results.received.extend(written);
        }
        Operation::FetchAdd | Operation::CmpSwap => {
            let words = Mmap::<u64, Host>::host(&device, REGION_SIZE / 8, Access::REMOTE_ATOMIC)?;
            results = connect(link, Some(words.export()?))?;
            wait_for_requester(link)?;
            results.value =
                Some(check_count(plan, words.to_vec()?.into_iter().fold(0, u64::wrapping_add))?);
        }
        Operation::SyncEvent => {
            let event = SyncEvent::new(Location::Net, Location::Cpu(&device))?;
            results = connect(link, Some(event.export()?))?;
            results.value = Some(match plan.iterations {
                Some(_) => {
                    wait_for_requester(link).and_then(|_| check_count(plan, event.get()?))?
                }
                None => event_handshake(link, &event)?,
            });
        }
    }
    Ok(results)
}

fn check_count(plan: &Plan, count: u64) -> Result<u64, Failure> {
    let total = plan.total();
    let why =
        || Failure::Run(format!("the requester has left, and {count} of {total} updates arrived"));
    (count == total).then_some(count).ok_or_else(why)
}

fn unexpected(message: &Message) -> Failure {
    Failure::Run(match Plan::settings_in(message) {
        Some(theirs) => {
            format!("the sides differ: this one does not measure, and its peer has `{theirs}`")
        }
        None => "the sides differ: the requester has another operation".into(),
    })
}

fn receive_all(
    link: &Link<'_>,
    plan: &Plan,
    size: usize,
    results: &mut Results,
) -> Result<(), Failure> {
    // Even a write with immediate gets a buffer, in case a mismatched requester sends its settings.
    let post = |_| Ok(link.rdma.receive(Buf::new(link.rdma.device(), size.max(REGION_SIZE))?));
    let mut posted = (0..plan.window()).map(post).collect::<doca::Result<VecDeque<_>>>()?;
    let mut unposted = plan.total() - posted.len() as u64;
    while let Some(pending) = posted.pop_front() {
        let mut message = link.deadline.wait(pending, TIMEOUT_MESSAGE)?;
        let kind = match (message.immediate, message.written) {
            (None, _) => Operation::Send,
            (_, None) => Operation::SendImm,
            _ => Operation::WriteImm,
        };
        if kind != plan.operation || Plan::settings_in(&message).is_some() {
            return Err(unexpected(&message));
        }
        results.immediate = message.immediate;
        if kind.is_send() {
            results.received.extend(plan.decode_or_verify(&message.buf)?);
            poison(&mut message.buf);
        }
        if unposted > 0 {
            unposted -= 1;
            posted.push_back(link.rdma.receive(message.buf));
        }
    }
    Ok(())
}

/// Waits until the requester is done, and returns whether it sent [`FINISHED`]. DOCA's samples only
/// disconnect.
fn wait_for_requester(link: &Link<'_>) -> Result<bool, Failure> {
    let mut buf = Buf::new(link.rdma.device(), REGION_SIZE)?;
    loop {
        let message = match link.deadline.wait(link.rdma.receive(buf), TIMEOUT_MESSAGE) {
            Err(Failure::Device(error)) if error.code() == Some(Code::CONNECTION_RESET) => {
                return Ok(false);
            }
            message => message?,
        };
        match message.immediate {
            Some(FINISHED) => return Ok(true),
            Some(KEEPALIVE) => buf = message.buf,
            _ => return Err(unexpected(&message)),
        }
    }
}

/// Waits for [`EVENT_REQUEST`], sets [`EVENT_RESPONSE`], and waits for the requester to set
/// `u64::MAX`.
fn event_handshake(link: &Link<'_>, event: &SyncEvent) -> Result<u64, Failure> {
    // No message is expected. This receive completes, with an error, if the requester disconnects.
    let mut disconnect_probe = link.rdma.receive(Buf::new(link.rdma.device(), REGION_SIZE)?);
    let mut wait_for_at_least = |minimum: u64| {
        link.deadline.poll(|| {
            let requester_left = disconnect_probe.is_done();
            match event.wait_gt(minimum - 1, POLL_INTERVAL) {
                Err(Error::Timeout { .. }) if requester_left => {
                    Err(unexpected(&disconnect_probe.wait(POLL_INTERVAL).map_err(Error::from)?))
                }
                Err(Error::Timeout { .. }) => Ok(Attempt::NotYet(TIMEOUT_MESSAGE.into())),
                value => Ok(Attempt::Ready(value?)),
            }
        })
    };
    wait_for_at_least(EVENT_REQUEST)?;
    event.set(EVENT_RESPONSE)?;
    wait_for_at_least(u64::MAX)
}
