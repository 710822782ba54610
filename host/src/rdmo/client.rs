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
use crate::patience::{LOOK, Patience};
use crate::program::{Failure, interrupted};

/// How many records lie between the flushes of a load test.
const ROUND: u64 = 1000;

/// What a client has done, and over which transport.
type Outcome = (Job, Option<String>);

fn dial(host: &str, port: u16, patience: Patience) -> Result<TcpStream, Failure> {
    let found = (host, port)
        .to_socket_addrs()
        .map_err(|error| Failure::Run(format!("cannot find {host}: {error}")));
    let addresses: Vec<_> = found?.collect();
    patience.until(|| {
        let mut why = String::new();
        for address in &addresses {
            match TcpStream::connect_timeout(address, patience.timeout.min(Duration::from_secs(1)))
            {
                Ok(stream) => return Ok(Ok(stream)),
                Err(error) => why = format!("no server at {host}, port {port}: {error}"),
            }
        }
        std::thread::sleep(LOOK);
        Ok(Err(why))
    })
}

fn server_failed(error: std::io::Error) -> Failure {
    Failure::Run(format!("the server is lost: {error}"))
}

fn round(exchange: &mut Exchange, frame: &[u8], patience: Patience) -> Result<Vec<u8>, Failure> {
    exchange.send(frame).map_err(server_failed)?;
    patience.until(|| {
        std::thread::sleep(Duration::from_millis(1));
        Ok(exchange
            .receive()
            .map_err(server_failed)?
            .ok_or_else(|| "the server does not answer".into()))
    })
}

/// Appends, with one flush under way while the next round is sent.
fn append(
    initiator: &mut Initiator,
    Offer { region, job, client }: &Offer,
    patience: Patience,
) -> Result<(), Failure> {
    let (queue, mut record, mut pending) = ((*region).into(), vec![0; job.size()], None);
    for number in 0..job.records() {
        patience.check()?;
        job.write(*client, number, &mut record);
        initiator.append(&queue, &record)?;
        if number % ROUND == ROUND - 1 {
            pending
                .replace(initiator.start_flush()?)
                .map_or(Ok(()), |flush| initiator.wait(flush))?;
        }
    }
    Ok(initiator.flush()?)
}

fn run(options: &Options, host: &str, port: u16, patience: Patience) -> Result<Outcome, Failure> {
    let stream = dial(host, port, patience)?;
    let mut settings = rdmo::Options::default();
    settings.network = options.network_to(stream.peer_addr().map_err(server_failed)?.ip());
    settings.timeout = patience.timeout;

    let (mut exchange, endpoint) =
        (Exchange::new(stream).map_err(server_failed)?, Endpoint::new(&settings)?);
    let worker = round(&mut exchange, endpoint.address(), patience)?;
    let mut initiator = endpoint.connect(&worker)?;
    let offer = Offer::parse(&round(&mut exchange, &[], patience)?);
    let offer = offer.ok_or_else(|| {
        Failure::Run("the server's offer is not one that this release knows".into())
    })?;
    let (records, size) = (offer.job.records(), offer.job.size() as u64);
    if options.records.is_some_and(|it| it != records) || options.size.is_some_and(|it| it != size)
    {
        return Err(Failure::Run(format!("the server expects --records {records} --size {size}")));
    }
    append(&mut initiator, &offer, patience)?;
    round(&mut exchange, &[], patience)?;
    if offer.job == Job::Reference {
        let pieces: Vec<_> = (0..CHUNKS)
            .map(|index| offer.region.piece((index * CHUNK.len()) as u64, &CHUNK))
            .collect();
        initiator.scatter(&pieces)?;
        initiator.flush()?;
    }
    Ok((offer.job, initiator.transport()))
}

pub struct Clients {
    outcomes: Receiver<Outcome>,
    start: Instant,
}

pub fn start(
    options: &'static Options,
    host: String,
    port: u16,
    patience: Patience<'static>,
) -> Clients {
    let (sender, outcomes) = channel();
    for _ in 0..options.clients() {
        let (sender, host) = (sender.clone(), host.clone());
        std::thread::spawn(move || match run(options, &host, port, patience) {
            Ok(outcome) => drop(sender.send(outcome)),
            Err(failure) => drop(FIRST_FAILURE.set(failure.to_string())),
        });
    }
    Clients { outcomes, start: Instant::now() }
}

impl Clients {
    /// Waits for them all. After Ctrl-C it leaves behind those that wait for a worker.
    pub fn finish(self, report: &mut Report) -> Result<(), Failure> {
        let mut looks_left = 10;
        while looks_left > 0 {
            match self.outcomes.recv_timeout(LOOK) {
                Ok((job, transport)) => {
                    report.transport = transport;
                    if report.mode == Some(Mode::Client) {
                        report.count(job, job.records(), self.start);
                    }
                }
                Err(RecvTimeoutError::Timeout) => looks_left -= u8::from(interrupted()),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        let why = FIRST_FAILURE.get().cloned().or((looks_left == 0).then(|| "interrupted".into()));
        why.map_or(Ok(()), |why| Err(Failure::Run(why)))
    }
}
