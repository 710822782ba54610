//! The requester, which posts the operations.

use std::time::{Duration, Instant};

use doca::{Access, Buf, Mmap, MmapRange, Pending, Remote, RemoteEvent, WorkRequest};

use super::link::Link;
use super::options::Operation;
use super::plan::{EVENT_REQUEST, FINISHED, IMMEDIATE, KEEPALIVE, Plan, REGION_SIZE};
use super::report::Results;
use crate::deadline::Attempt;
use crate::program::Failure;

const TIMEOUT_MESSAGE: &str = "the responder does not answer. Has it the same operation and flags?";
const KEEPALIVE_INTERVAL: Duration = Duration::from_millis(200);
/// DOCA's samples post no receive for [`FINISHED`], so the wait for that send is short, and may
/// fail.
const FINISHED_TIMEOUT: Duration = Duration::from_secs(1);

/// From this size on, all the writes of a measurement have one source, as in `ib_write_bw`. With a
/// buffer for each, the figure would depend on how many of them fit in the processor's cache.
const SHARED_SOURCE: usize = 16 << 10;

enum Target {
    Receives,
    Bytes(Mmap<u8, Remote>),
    Words(Mmap<u64, Remote>),
    Event(RemoteEvent),
}

/// An operation that has been posted and has not completed.
pub enum InFlight {
    Bytes(Pending<Buf>),
    SharedSource(Pending<Vec<Buf>>),
    /// With the value that the word must have had, if that is known.
    Word(Pending<u64>, Option<u64>),
}

pub struct Requester<'a> {
    link: &'a Link<'a>,
    pub plan: &'a Plan,
    target: Target,
    free_bufs: Vec<Buf>,
    shared_source: Option<MmapRange>,
    posted: u64,
    last_keepalive: Instant,
    results: Results,
}

pub fn run(link: &mut Link<'_>, plan: &Plan) -> Result<Results, Failure> {
    link.connect(None)?;
    let target = match plan.operation {
        Operation::Send | Operation::SendImm => Target::Receives,
        Operation::FetchAdd | Operation::CmpSwap => Target::Words(link.resource(Mmap::import)?),
        Operation::SyncEvent => Target::Event(link.resource(RemoteEvent::import)?),
        _ => Target::Bytes(link.resource(Mmap::import)?),
    };
    plan.check_peer_settings(link)?;
    let results = Results { route: link.route(), ..Results::default() };
    let mut requester = Requester {
        link,
        plan,
        target,
        free_bufs: Vec::new(),
        shared_source: None,
        posted: 0,
        last_keepalive: Instant::now(),
        results,
    };
    if plan.operation == Operation::Write
        && plan.iterations.is_some()
        && plan.payload.len() >= SHARED_SOURCE
    {
        let source = Mmap::<u8, _>::host(link.rdma.device(), plan.payload.len(), Access::LOCAL)?;
        source.write(0, &plan.payload)?;
        requester.shared_source = Some(source.range(..)?);
    } else {
        requester.free_bufs =
            (0..plan.window()).map(|_| requester.new_buf()).collect::<doca::Result<_>>()?;
    }
    match (&requester.target, plan.iterations) {
        (_, Some(iterations)) => {
            requester.results.measured = Some(super::measure::run(&mut requester, iterations)?)
        }
        (Target::Event(event), None) => {
            requester.results.event_read = Some(event_handshake(link, event)?)
        }
        (_, None) => {
            let in_flight: Vec<_> = link.connections.iter().map(|_| requester.post()).collect();
            in_flight
                .into_iter()
                .try_for_each(|operation| requester.complete(operation).map(drop))?;
        }
    }
    if !plan.responder_detects_end() {
        link.connections[0].notify(FINISHED).wait(FINISHED_TIMEOUT).ok();
        link.connections[0].disconnect()?;
    }
    Ok(requester.results)
}

/// Sets the event, reads it until the responder has raised it, and sets it to the largest value.
fn event_handshake(link: &Link<'_>, event: &RemoteEvent) -> Result<u64, Failure> {
    let deadline = link.deadline;
    let mut connections = link.connections.iter().cycle();
    let mut next = || connections.next().expect("a requester has a connection");
    deadline.wait(next().event_set(event, EVENT_REQUEST), TIMEOUT_MESSAGE)?;
    let answer = deadline.poll(|| {
        std::thread::sleep(Duration::from_millis(1));
        let value = deadline.wait(next().event_get(event), TIMEOUT_MESSAGE)?;
        Ok(if value > EVENT_REQUEST {
            Attempt::Ready(value)
        } else {
            Attempt::NotYet(TIMEOUT_MESSAGE.into())
        })
    })?;
    deadline.wait(next().event_set(event, u64::MAX), TIMEOUT_MESSAGE).map(|()| answer)
}

impl Requester<'_> {
    fn new_buf(&self) -> doca::Result<Buf> {
        let device = self.link.rdma.device();
        match (&self.target, self.plan.operation, self.plan.iterations) {
            (Target::Bytes(memory), Operation::Read, None) => {
                Buf::new(device, memory.len().min(REGION_SIZE))
            }
            (_, Operation::Read, _) => Buf::new(device, self.plan.payload.len()),
            _ => Buf::copy_of(device, &self.plan.payload),
        }
    }

    /// Posts an operation on the next connection. At most [`Plan::window`] may be in flight.
    pub fn post(&mut self) -> InFlight {
        let count = self.plan.connections as u64;
        let (index, round) = ((self.posted % count) as usize, self.posted / count);
        self.posted += 1;
        let connection = &self.link.connections[index];
        let mut buf = || self.free_bufs.pop().expect("the window has room");
        match (&self.target, self.plan.operation) {
            (Target::Receives, Operation::Send) => InFlight::Bytes(connection.send(buf())),
            (Target::Receives, _) => InFlight::Bytes(connection.send_imm(buf(), IMMEDIATE)),
            (Target::Bytes(memory), _) if let Some(source) = &self.shared_source => {
                InFlight::SharedSource(connection.post(WorkRequest::write(
                    source.clone(),
                    memory,
                    0,
                )))
            }
            (Target::Bytes(memory), Operation::Write) => {
                InFlight::Bytes(connection.write(buf(), memory, 0))
            }
            (Target::Bytes(memory), Operation::WriteImm) => {
                InFlight::Bytes(connection.write_imm(buf(), memory, 0, IMMEDIATE))
            }
            (Target::Bytes(memory), _) => InFlight::Bytes(connection.read(buf(), memory, 0)),
            (Target::Words(words), Operation::FetchAdd) => {
                InFlight::Word(connection.fetch_add(words, 0, 1), None)
            }
            // Connections keep no order between them, so each counts up a word of its own.
            (Target::Words(words), _) => {
                InFlight::Word(connection.compare_swap(words, index, round, round + 1), Some(round))
            }
            (Target::Event(event), _) => InFlight::Word(connection.event_add(event, 1), None),
        }
    }

    /// Waits for an operation, checks it, and returns the time of its completion.
    pub fn complete(&mut self, operation: InFlight) -> Result<Instant, Failure> {
        let deadline = self.link.deadline;
        let now;
        match operation {
            InFlight::Bytes(pending) => {
                let mut buf = deadline.wait(pending, TIMEOUT_MESSAGE)?;
                now = Instant::now();
                if self.plan.operation == Operation::Read {
                    self.results.received.extend(self.plan.decode_or_verify(&buf)?);
                    super::plan::poison(&mut buf);
                }
                self.free_bufs.push(buf);
            }
            InFlight::SharedSource(pending) => {
                deadline.wait(pending, TIMEOUT_MESSAGE)?;
                now = Instant::now();
            }
            InFlight::Word(pending, expected) => {
                let old = deadline.wait(pending, TIMEOUT_MESSAGE)?;
                now = Instant::now();
                if let Some(expected) = expected.filter(|&expected| expected != old) {
                    return Err(Failure::Run(format!(
                        "a compare-swap found {old}, not {expected}"
                    )));
                }
                if self.plan.iterations.is_none() {
                    self.results.old_values.push(old);
                }
            }
        }
        if now - self.last_keepalive > KEEPALIVE_INTERVAL && !self.plan.responder_detects_end() {
            self.last_keepalive = now;
            drop(self.link.connections[0].notify(KEEPALIVE));
        }
        Ok(now)
    }
}
