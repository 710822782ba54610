//! The side that the operations reach.

use std::collections::VecDeque;

use doca::{Access, Buf, Code, Error, Host, Location, Message, Mmap, SyncEvent};

use super::link::Link;
use super::options::Operation;
use super::plan::{EVENT_ANSWERED, EVENT_ASKED, FINISHED, Plan, REGION, STILL_BUSY, smudge};
use super::report::Findings;
use crate::patience::LOOK;
use crate::program::Failure;

const SILENCE: &str = "the requester is silent. Has it the same operation and flags?";

pub fn run(link: &mut Link<'_>, plan: &Plan) -> Result<Findings, Failure> {
    let device = link.rdma.device().clone();
    let connect = |link: &mut Link<'_>, resource: Option<Vec<u8>>| {
        link.connect(resource.as_deref())?;
        plan.agree(link)?;
        Ok::<_, Failure>(Findings { route: link.route(), ..Findings::default() })
    };
    let size = if plan.iterations.is_some() { plan.payload.len() } else { REGION };
    let mut findings;
    match plan.operation {
        Operation::Send | Operation::SendImm => {
            findings = connect(link, None)?;
            receive_all(link, plan, size, &mut findings)?;
        }
        Operation::Read => {
            let memory = Mmap::<u8, Host>::host(&device, size, Access::REMOTE_READ)?;
            memory.write(0, &plan.payload)?;
            findings = connect(link, Some(memory.export()?))?;
            wait_for_the_end(link)?;
        }
        Operation::Write | Operation::WriteImm => {
            let memory = Mmap::<u8, Host>::host(&device, size, Access::REMOTE_WRITE)?;
            findings = connect(link, Some(memory.export()?))?;
            let is_sure = match plan.operation {
                Operation::Write => wait_for_the_end(link)?,
                _ => receive_all(link, plan, 0, &mut findings).map(|()| true)?,
            };
            let written = plan.inspect(&memory.to_vec()?)?;
            if !is_sure && written.as_deref() == Some("") {
                return Err(Failure::Run("the requester left without writing".into()));
            }
            findings.received.extend(written);
        }
        Operation::FetchAdd | Operation::CmpSwap => {
            let words = Mmap::<u64, Host>::host(&device, REGION / 8, Access::REMOTE_ATOMIC)?;
            findings = connect(link, Some(words.export()?))?;
            wait_for_the_end(link)?;
            findings.value =
                Some(counted(plan, words.to_vec()?.into_iter().fold(0, u64::wrapping_add))?);
        }
        Operation::SyncEvent => {
            let event = SyncEvent::new(Location::Net, Location::Cpu(&device))?;
            findings = connect(link, Some(event.export()?))?;
            findings.value = Some(match plan.iterations {
                Some(_) => wait_for_the_end(link).and_then(|_| counted(plan, event.get()?))?,
                None => answer(link, &event)?,
            });
        }
    }
    Ok(findings)
}

fn counted(plan: &Plan, count: u64) -> Result<u64, Failure> {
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
    findings: &mut Findings,
) -> Result<(), Failure> {
    // Even a write needs room, for settings that a requester may send by mistake.
    let post = |_| Ok(link.rdma.receive(Buf::new(link.rdma.device(), size.max(REGION))?));
    let mut posted = (0..plan.window()).map(post).collect::<doca::Result<VecDeque<_>>>()?;
    let mut unposted = plan.total() - posted.len() as u64;
    while let Some(pending) = posted.pop_front() {
        let mut message = link.patience.wait(pending, SILENCE)?;
        let kind = match (message.immediate, message.written) {
            (None, _) => Operation::Send,
            (_, None) => Operation::SendImm,
            _ => Operation::WriteImm,
        };
        if kind != plan.operation || Plan::settings_in(&message).is_some() {
            return Err(unexpected(&message));
        }
        findings.immediate = message.immediate;
        if kind.is_a_send() {
            findings.received.extend(plan.inspect(&message.buf)?);
            smudge(&mut message.buf);
        }
        if unposted > 0 {
            unposted -= 1;
            posted.push_back(link.rdma.receive(message.buf));
        }
    }
    Ok(())
}

/// Returns whether the requester said that it had finished. DOCA's samples only hang up.
fn wait_for_the_end(link: &Link<'_>) -> Result<bool, Failure> {
    let mut buf = Buf::new(link.rdma.device(), REGION)?;
    loop {
        let message = match link.patience.wait(link.rdma.receive(buf), SILENCE) {
            Err(Failure::Device(error)) if error.code() == Some(Code::CONNECTION_RESET) => {
                return Ok(false);
            }
            message => message?,
        };
        match message.immediate {
            Some(FINISHED) => return Ok(true),
            Some(STILL_BUSY) => buf = message.buf,
            _ => return Err(unexpected(&message)),
        }
    }
}

/// Waits for the requester's value, raises it, and waits for the largest.
fn answer(link: &Link<'_>, event: &SyncEvent) -> Result<u64, Failure> {
    // Nothing is sent to it. It ends if the requester goes.
    let mut watch = link.rdma.receive(Buf::new(link.rdma.device(), REGION)?);
    let mut reach = |least: u64| {
        link.patience.until(|| {
            let is_over = watch.is_done();
            match event.wait_gt(least - 1, LOOK) {
                Err(Error::Timeout { .. }) if is_over => {
                    Err(unexpected(&watch.wait(LOOK).map_err(Error::from)?))
                }
                Err(Error::Timeout { .. }) => Ok(Err(SILENCE.into())),
                value => Ok(Ok(value?)),
            }
        })
    };
    reach(EVENT_ASKED)?;
    event.set(EVENT_ANSWERED)?;
    reach(u64::MAX)
}
