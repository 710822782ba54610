//! The side that makes the operations.

use std::time::{Duration, Instant};

use doca::{Buf, Mmap, Pending, Remote, RemoteEvent};

use super::link::Link;
use super::options::Operation;
use super::plan::{EVENT_ASKED, FINISHED, IMMEDIATE, Plan, REGION, STILL_BUSY};
use super::report::Findings;
use crate::program::Failure;

const SILENCE: &str = "the responder does not answer. Has it the same operation and flags?";
const HEARTBEAT: Duration = Duration::from_millis(200);
/// DOCA's samples take no farewell, so the wait for it is short, and may fail.
const FAREWELL: Duration = Duration::from_secs(1);

enum Target {
    Receives,
    Bytes(Mmap<u8, Remote>),
    Words(Mmap<u64, Remote>),
    Event(RemoteEvent),
}

/// An operation that has begun.
pub enum Flight {
    Bytes(Pending<Buf>),
    /// With the value that the word must have had, if that is known.
    Word(Pending<u64>, Option<u64>),
}

pub struct Requester<'a> {
    link: &'a Link<'a>,
    pub plan: &'a Plan,
    target: Target,
    spare: Vec<Buf>,
    begun: u64,
    last_beat: Instant,
    findings: Findings,
}

pub fn run(link: &mut Link<'_>, plan: &Plan) -> Result<Findings, Failure> {
    link.connect(None)?;
    let target = match plan.operation {
        Operation::Send | Operation::SendImm => Target::Receives,
        Operation::FetchAdd | Operation::CmpSwap => Target::Words(link.resource(Mmap::import)?),
        Operation::SyncEvent => Target::Event(link.resource(RemoteEvent::import)?),
        _ => Target::Bytes(link.resource(Mmap::import)?),
    };
    plan.agree(link)?;
    let findings = Findings { route: link.route(), ..Findings::default() };
    let mut it = Requester {
        link,
        plan,
        target,
        spare: Vec::new(),
        begun: 0,
        last_beat: Instant::now(),
        findings,
    };
    it.spare = (0..plan.window()).map(|_| it.new_buf()).collect::<doca::Result<_>>()?;
    match (&it.target, plan.iterations) {
        (_, Some(iterations)) => {
            it.findings.measured = Some(super::measure::run(&mut it, iterations)?)
        }
        (Target::Event(event), None) => it.findings.event_read = Some(signal(link, event)?),
        (_, None) => {
            let flights: Vec<_> = link.connections.iter().map(|_| it.begin()).collect();
            flights.into_iter().try_for_each(|flight| it.end(flight).map(drop))?;
        }
    }
    if !plan.is_seen_by_responder() {
        link.connections[0].notify(FINISHED).wait(FAREWELL).ok();
        link.connections[0].disconnect()?;
    }
    Ok(it.findings)
}

/// Sets the event, reads it until the responder has raised it, and sets it to the largest value.
fn signal(link: &Link<'_>, event: &RemoteEvent) -> Result<u64, Failure> {
    let (patience, mut connections) = (link.patience, link.connections.iter().cycle());
    let mut next = || connections.next().expect("a requester has a connection");
    patience.wait(next().event_set(event, EVENT_ASKED), SILENCE)?;
    let answer = patience.until(|| {
        std::thread::sleep(Duration::from_millis(1));
        let value = patience.wait(next().event_get(event), SILENCE)?;
        Ok(if value > EVENT_ASKED { Ok(value) } else { Err(SILENCE.into()) })
    })?;
    patience.wait(next().event_set(event, u64::MAX), SILENCE).map(|()| answer)
}

impl Requester<'_> {
    fn new_buf(&self) -> doca::Result<Buf> {
        let device = self.link.rdma.device();
        match (&self.target, self.plan.operation, self.plan.iterations) {
            (Target::Bytes(memory), Operation::Read, None) => {
                Buf::new(device, memory.len().min(REGION))
            }
            (_, Operation::Read, _) => Buf::new(device, self.plan.payload.len()),
            _ => Buf::copy_of(device, &self.plan.payload),
        }
    }

    /// Begins an operation on the next connection. At most [`Plan::window`] may be in flight.
    pub fn begin(&mut self) -> Flight {
        let count = self.plan.connections as u64;
        let (index, round) = ((self.begun % count) as usize, self.begun / count);
        self.begun += 1;
        let (on, mut buf) =
            (&self.link.connections[index], || self.spare.pop().expect("the window has room"));
        match (&self.target, self.plan.operation) {
            (Target::Receives, Operation::Send) => Flight::Bytes(on.send(buf())),
            (Target::Receives, _) => Flight::Bytes(on.send_imm(buf(), IMMEDIATE)),
            (Target::Bytes(memory), Operation::Write) => Flight::Bytes(on.write(buf(), memory, 0)),
            (Target::Bytes(memory), Operation::WriteImm) => {
                Flight::Bytes(on.write_imm(buf(), memory, 0, IMMEDIATE))
            }
            (Target::Bytes(memory), _) => Flight::Bytes(on.read(buf(), memory, 0)),
            (Target::Words(words), Operation::FetchAdd) => {
                Flight::Word(on.fetch_add(words, 0, 1), None)
            }
            // Connections keep no order between them, so each counts up a word of its own.
            (Target::Words(words), _) => {
                Flight::Word(on.compare_swap(words, index, round, round + 1), Some(round))
            }
            (Target::Event(event), _) => Flight::Word(on.event_add(event, 1), None),
        }
    }

    /// Waits for an operation, checks it, and returns when it ended.
    pub fn end(&mut self, flight: Flight) -> Result<Instant, Failure> {
        let patience = self.link.patience;
        let now;
        match flight {
            Flight::Bytes(pending) => {
                let mut buf = patience.wait(pending, SILENCE)?;
                now = Instant::now();
                if self.plan.operation == Operation::Read {
                    self.findings.received.extend(self.plan.inspect(&buf)?);
                    super::plan::smudge(&mut buf);
                }
                self.spare.push(buf);
            }
            Flight::Word(pending, expected) => {
                let old = patience.wait(pending, SILENCE)?;
                now = Instant::now();
                if let Some(expected) = expected.filter(|&expected| expected != old) {
                    return Err(Failure::Run(format!(
                        "a compare-swap found {old}, not {expected}"
                    )));
                }
                self.findings.old_values.extend(self.plan.iterations.is_none().then_some(old));
            }
        }
        if now - self.last_beat > HEARTBEAT && !self.plan.is_seen_by_responder() {
            self.last_beat = now;
            drop(self.link.connections[0].notify(STILL_BUSY));
        }
        Ok(now)
    }
}
