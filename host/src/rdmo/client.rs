//! The clients of this process, each on its own thread.

use std::net::{TcpStream, ToSocketAddrs};

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rdmo::{Endpoint, Initiator};

use super::FIRST_FAILURE;
use super::exchange::Exchange;
use super::job::{CHUNK, CHUNKS, Job, Offer};
use super::options::{Mode, Options};
use super::report::Report;
use crate::deadline::{Attempt, Deadline, POLL_INTERVAL};
use crate::program::{Failure, interrupted};

/// How many records a load test appends between two flushes.
const RECORDS_PER_FLUSH: u64 = 1000;

/// What a client has done, and over which transport.
struct Outcome {
    job: Job,
    transport: Option<String>,
}

fn connect(host: &str, port: u16, deadline: Deadline) -> Result<TcpStream, Failure> {
    let found = (host, port)
        .to_socket_addrs()
        .map_err(|error| Failure::Run(format!("cannot find {host}: {error}")));
    let addresses: Vec<_> = found?.collect();
    deadline.poll(|| {
        let mut why = String::new();
        for address in &addresses {
            match TcpStream::connect_timeout(address, deadline.timeout.min(Duration::from_secs(1)))
            {
                Ok(stream) => return Ok(Attempt::Ready(stream)),
                Err(error) => why = format!("no server at {host}, port {port}: {error}"),
            }
        }
        std::thread::sleep(POLL_INTERVAL);
        Ok(Attempt::NotYet(why))
    })
}

fn server_failed(error: std::io::Error) -> Failure {
    Failure::Run(format!("the server is lost: {error}"))
}

/// Sends `frame` to the server, and returns the server's next frame.
fn exchange_frames(
    exchange: &mut Exchange,
    frame: &[u8],
    deadline: Deadline,
) -> Result<Vec<u8>, Failure> {
    exchange.send(frame).map_err(server_failed)?;
    deadline.poll(|| {
        std::thread::sleep(Duration::from_millis(1));
        Ok(match exchange.receive().map_err(server_failed)? {
            Some(reply) => Attempt::Ready(reply),
            None => Attempt::NotYet("the server does not answer".into()),
        })
    })
}

/// Appends all records, with one flush in flight while the next batch is sent.
fn append(
    initiator: &mut Initiator,
    Offer { region, job, client }: &Offer,
    deadline: Deadline,
) -> Result<(), Failure> {
    let queue = (*region).into();
    let mut record = vec![0; job.size()];
    let mut pending_flush = None;
    for number in 0..job.records() {
        deadline.check_cancelled()?;
        job.write(*client, number, &mut record);
        initiator.append(&queue, &record)?;
        if number % RECORDS_PER_FLUSH == RECORDS_PER_FLUSH - 1
            && let Some(previous) = pending_flush.replace(initiator.start_flush()?)
        {
            initiator.wait(previous)?;
        }
    }
    Ok(initiator.flush()?)
}

fn run(options: &Options, host: &str, port: u16, deadline: Deadline) -> Result<Outcome, Failure> {
    let stream = connect(host, port, deadline)?;
    let mut settings = rdmo::Options::default();
    settings.network = options.network_to(stream.peer_addr().map_err(server_failed)?.ip());
    settings.timeout = deadline.timeout;

    let mut exchange = Exchange::new(stream).map_err(server_failed)?;
    let endpoint = Endpoint::new(&settings)?;
    let worker = exchange_frames(&mut exchange, endpoint.address(), deadline)?;
    let mut initiator = endpoint.connect(&worker)?;
    let offer = Offer::parse(&exchange_frames(&mut exchange, &[], deadline)?);
    let offer = offer.ok_or_else(|| {
        Failure::Run("the server's offer is not one that this release knows".into())
    })?;
    let (records, size) = (offer.job.records(), offer.job.size() as u64);
    if options.records.is_some_and(|given| given != records)
        || options.size.is_some_and(|given| given != size)
    {
        return Err(Failure::Run(format!("the server expects --records {records} --size {size}")));
    }
    append(&mut initiator, &offer, deadline)?;
    exchange_frames(&mut exchange, &[], deadline)?;
    if offer.job == Job::Reference {
        let pieces: Vec<_> = (0..CHUNKS)
            .map(|index| offer.region.piece((index * CHUNK.len()) as u64, &CHUNK))
            .collect();
        initiator.scatter(&pieces)?;
        initiator.flush()?;
    }
    Ok(Outcome { job: offer.job, transport: initiator.transport() })
}

pub struct Clients {
    outcomes: Receiver<Outcome>,
    start: Instant,
}

pub fn start(
    options: &'static Options,
    host: String,
    port: u16,
    deadline: Deadline<'static>,
) -> Clients {
    let (sender, outcomes) = channel();
    for _ in 0..options.clients() {
        let (sender, host) = (sender.clone(), host.clone());
        let started =
            std::thread::Builder::new().spawn(move || match run(options, &host, port, deadline) {
                Ok(outcome) => drop(sender.send(outcome)),
                Err(failure) => drop(FIRST_FAILURE.set(failure.to_string())),
            });
        if let Err(error) = started {
            FIRST_FAILURE.get_or_init(|| Failure::no_thread(&error).to_string());
        }
    }
    Clients { outcomes, start: Instant::now() }
}

impl Clients {
    /// Waits for all the clients. After Ctrl-C, abandons those that stay blocked on a worker.
    pub fn finish(self, report: &mut Report) -> Result<(), Failure> {
        let mut polls_after_interrupt = 10;
        while polls_after_interrupt > 0 {
            match self.outcomes.recv_timeout(POLL_INTERVAL) {
                Ok(Outcome { job, transport }) => {
                    report.transport = transport;
                    if report.mode == Some(Mode::Client) {
                        report.count(job, job.records(), self.start);
                    }
                }
                Err(RecvTimeoutError::Timeout) => polls_after_interrupt -= u8::from(interrupted()),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        let why = FIRST_FAILURE
            .get()
            .cloned()
            .or((polls_after_interrupt == 0).then(|| "interrupted".into()));
        why.map_or(Ok(()), |why| Err(Failure::Run(why)))
    }
}
