//! The server: it admits clients, and checks their records while they arrive.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use doca::Device;
use doca::urom::Service;
use rdmo::{Admission, Queue, Target};

use super::exchange::Exchange;
use super::job::{CHUNK, CHUNKS, Job, Offer};
use super::options::Options;
use super::report::Report;
use crate::deadline::{Attempt, Deadline};
use crate::program::{Failure, ProgressLine};

/// The size of the region in NVIDIA's reference application.
const REFERENCE_REGION_SIZE: usize = 128 << 10;
/// How many connections may be waiting to send their UCX address. Beyond that the oldest is
/// dropped.
const MAX_PENDING_HANDSHAKES: usize = 512;

struct Client {
    /// `None` once the client has disconnected.
    link: Option<(Exchange, Admission)>,
    /// How many frames the client has sent, up to 3.
    frames: u8,
    /// Whether the server has checked all its records, and has said so in the third round.
    append_confirmed: bool,
    /// How many of the client's records have been checked.
    checked: u64,
}

pub struct Server {
    /// Declared first, so that the clients are dropped before the queue that they append to.
    clients: Vec<Client>,
    target: Target,
    queue: Queue,
    job: Job,
    expected: usize,
    pending_handshakes: Vec<Exchange>,
    /// The bytes of the queue that have been checked.
    offset: usize,
    first_lost_client: Option<String>,
}

/// Refuses a queue that exceeds the free memory. Pages are allocated lazily, so the allocation
/// itself would succeed, and the OOM killer would end the run later.
fn check_free_memory(len: u128) -> Result<usize, Failure> {
    let text = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let kib = text.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse().ok()
    });
    let free = kib.unwrap_or(1u128 << 30) << 10;
    (len <= free)
        .then_some(len as usize)
        .ok_or(Failure::Run(format!("the records take {len} bytes, and only {free} are free")))
}

impl Server {
    pub fn new(options: &Options, report: &mut Report) -> Result<Self, Failure> {
        let job = options.job();
        let expected = usize::from(options.clients());
        let all =
            check_free_memory(expected as u128 * u128::from(job.records()) * job.size() as u128)?;
        let device = options.device.as_deref().map_or_else(Device::first, Device::open)?;
        report.device = Some(device.name().into());
        let service = match &options.worker {
            Some(address) => Service::open_at(&device, address),
            None => Service::open(&device),
        }?;
        let mut settings = rdmo::Options::default();
        settings.network = options.network_to(options.bind);
        settings.worker_id = options.worker_id;
        settings.target_id = options.target_id;
        settings.timeout = options.common.timeout.min(settings.timeout);
        let target = Target::new(&service, &settings)?;
        let queue =
            target.queue(if job == Job::Reference { REFERENCE_REGION_SIZE - 8 } else { all })?;
        Ok(Self {
            target,
            queue,
            job,
            expected,
            pending_handshakes: Vec::new(),
            clients: Vec::new(),
            offset: 0,
            first_lost_client: None,
        })
    }

    fn admit(&mut self, mut exchange: Exchange) -> Result<(), Box<dyn std::error::Error>> {
        let Some(address) = exchange.receive()? else {
            self.pending_handshakes.push(exchange);
            return Ok(());
        };
        if self.clients.len() == self.expected {
            return Err("all the clients have come".into());
        }
        let admission = self.target.admit(&address)?;
        let offer = Offer {
            region: self.queue.region().remote(),
            job: self.job,
            client: self.clients.len() as u8,
        };
        exchange.send(&offer.to_bytes())?;
        self.clients.push(Client {
            link: Some((exchange, admission)),
            frames: 1,
            append_confirmed: false,
            checked: 0,
        });
        Ok(())
    }

    /// Accepts new connections and advances the handshakes. A handshake that fails is only logged.
    fn accept_connections(&mut self, listener: &TcpListener) {
        let log_rejection =
            |error: Box<dyn std::error::Error>| log::warn!("a caller is turned away: {error}");
        for (stream, _) in
            std::iter::from_fn(|| listener.accept().ok()).take(MAX_PENDING_HANDSHAKES)
        {
            let sent_address = Exchange::new(stream).and_then(|mut exchange| {
                exchange.send(self.target.worker_address()).map(|()| exchange)
            });
            match sent_address {
                Ok(exchange) => self.pending_handshakes.push(exchange),
                Err(error) => log_rejection(error.into()),
            }
        }
        let waiting = std::mem::take(&mut self.pending_handshakes);
        let oldest = waiting.len().saturating_sub(MAX_PENDING_HANDSHAKES);
        for exchange in waiting.into_iter().skip(oldest) {
            self.admit(exchange).unwrap_or_else(log_rejection);
        }
    }

    /// Verifies up to about 1 MiB of newly appended records, and returns how many that was.
    fn check_records(&mut self) -> Result<u64, Failure> {
        let size = self.job.size();
        let mut expected = Vec::new();
        let unchecked = if self.clients.iter().all(|client| client.append_confirmed) {
            0
        } else {
            self.queue.filled()?.saturating_sub(self.offset)
        };
        if unchecked % size != 0 {
            return Err(Failure::Run(format!(
                "the tail is {} bytes into a record",
                unchecked % size
            )));
        }
        let count = (unchecked / size).min((1 << 20) / size + 1);
        for record in self.queue.region().read(8 + self.offset, count * size)?.chunks(size) {
            let sender = self.job.sender(record);
            let offset = self.offset;
            let wrong =
                |why| Failure::Run(format!("the record at byte {offset} of the queue {why}"));
            let client = self
                .clients
                .get_mut(usize::from(sender))
                .filter(|client| client.checked < self.job.records());
            let Client { checked, .. } =
                client.ok_or_else(|| wrong("is one that no client owes".into()))?;
            expected.resize(size, 0);
            self.job.write(sender, *checked, &mut expected);
            if record != expected {
                return Err(wrong(format!("is not number {checked} of client {sender}")));
            }
            *checked += 1;
            self.offset += size;
        }
        Ok(count as u64)
    }

    /// Checks that the region of [`Job::Reference`] holds `head`, and zeros from there on.
    fn check_region(&self, head: &[u8], after: &str) -> Result<(), Failure> {
        let bytes = self.queue.region().read(0, REFERENCE_REGION_SIZE)?;
        match bytes
            .iter()
            .zip(head.iter().chain(std::iter::repeat(&0)))
            .position(|(found, expected)| found != expected)
        {
            Some(at) => {
                Err(Failure::Run(format!("after the {after}, byte {at} of the region is wrong")))
            }
            None => Ok(()),
        }
    }

    /// Advances a client's control protocol, and returns whether anything happened.
    fn advance_client(&mut self, index: usize) -> Result<bool, Failure> {
        let job = self.job;
        let client = &mut self.clients[index];
        let Some((exchange, _)) = &mut client.link else { return Ok(false) };
        // The client's third frame says that it has flushed, so the worker has written the tail
        // back.
        if client.frames == 3 && client.checked == job.records() && !client.append_confirmed {
            client.append_confirmed = true;
            if job == Job::Reference {
                let tail = self.queue.remote().tail + 16;
                self.check_region(&[tail.to_ne_bytes(), CHUNK].concat(), "append")?;
                self.queue.region().write(0, &[0; 16])?;
            }
            if let Some((exchange, _)) = &mut self.clients[index].link {
                // If the send fails, the next receive finds that the client has gone.
                exchange.send(&[]).ok();
            }
            return Ok(true);
        }
        match exchange.receive() {
            Ok(None) => return Ok(false),
            Ok(Some(_)) => client.frames = client.frames.saturating_add(1).min(3),
            Err(error) => {
                let Client { checked, append_confirmed, .. } = *client;
                // Dropping the admission only logs a failure: NVIDIA's worker cannot remove a
                // client that has gone.
                client.link = None;
                if !append_confirmed {
                    let why = format!("client {index} is lost after {checked} records: {error}");
                    log::warn!("{why}");
                    self.first_lost_client.get_or_insert(why);
                } else if job == Job::Reference {
                    self.check_region(&CHUNK.repeat(CHUNKS), "scatter")?;
                }
            }
        }
        Ok(true)
    }

    pub fn run(
        &mut self,
        listener: &TcpListener,
        deadline: Deadline,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let mut line = ProgressLine::default();
        let mut start = None;
        while self.clients.len() < self.expected
            || self.clients.iter().any(|client| client.link.is_some())
        {
            deadline.poll(|| {
                self.target.check()?;
                let before = self.clients.len();
                self.accept_connections(listener);
                let admitted = self.clients.len();
                let records = self.check_records()?;
                if admitted > 0 && (records > 0 || start.is_none()) {
                    report.count(self.job, records, *start.get_or_insert_with(Instant::now));
                    line.show(report.records, self.expected as u64 * self.job.records(), "records");
                }
                let mut advanced = false;
                for index in 0..admitted {
                    advanced |= self.advance_client(index)?;
                }
                if advanced || records > 0 || admitted > before {
                    return Ok(Attempt::Ready(()));
                }
                std::thread::sleep(Duration::from_millis(if admitted == 0 { 10 } else { 1 }));
                Ok(Attempt::NotYet(format!(
                    "{admitted} of {} clients have come, and {} records",
                    self.expected, report.records
                )))
            })?;
        }

        self.first_lost_client.take().map_or(Ok(()), |why| Err(Failure::Run(why)))
    }
}
