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
use crate::patience::Patience;
use crate::program::{Failure, ProgressLine};

/// The length of the reference's region.
const REGION: usize = 128 << 10;
/// How many connections may be waiting to say who they are. The oldest gives way.
const CALLERS: usize = 512;

struct Client {
    /// Until it has gone.
    link: Option<(Exchange, Admission)>,
    /// How many frames it has sent, and whether it has been sent the third.
    frames: u8,
    is_released: bool,
    checked: u64,
}

pub struct Server {
    /// First, so that they are dismissed before their queue goes.
    clients: Vec<Client>,
    target: Target,
    queue: Queue,
    job: Job,
    expected: usize,
    callers: Vec<Exchange>,
    /// The bytes of the queue that have been checked.
    offset: usize,
    first_loss: Option<String>,
}

/// Memory is had only as it is touched, so too large a queue would be met by the kernel's killer.
fn check_room(len: u128) -> Result<usize, Failure> {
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
        let (job, expected) = (options.job(), usize::from(options.clients()));
        let all = check_room(expected as u128 * u128::from(job.records()) * job.size() as u128)?;
        let device = options.device.as_deref().map_or_else(Device::first, Device::open)?;
        report.device = Some(device.name().into());
        let service = match &options.worker {
            Some(address) => Service::open_at(&device, address),
            None => Service::open(&device),
        }?;
        let mut settings = rdmo::Options::default();
        settings.network = options.network_to(options.bind);
        (settings.worker_id, settings.target_id) = (options.worker_id, options.target_id);
        settings.timeout = options.common.timeout.min(settings.timeout);
        let target = Target::new(&service, &settings)?;
        let queue = target.queue(if job == Job::Reference { REGION - 8 } else { all })?;
        Ok(Self {
            target,
            queue,
            job,
            expected,
            callers: Vec::new(),
            clients: Vec::new(),
            offset: 0,
            first_loss: None,
        })
    }

    fn admit(&mut self, mut exchange: Exchange) -> Result<(), Box<dyn std::error::Error>> {
        let Some(address) = exchange.receive()? else {
            self.callers.push(exchange);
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
            is_released: false,
            checked: 0,
        });
        Ok(())
    }

    /// Whoever fails before being admitted disturbs nobody.
    fn welcome(&mut self, listener: &TcpListener) {
        let turn_away =
            |error: Box<dyn std::error::Error>| log::warn!("a caller is turned away: {error}");
        for (stream, _) in std::iter::from_fn(|| listener.accept().ok()).take(CALLERS) {
            let greeted = Exchange::new(stream)
                .and_then(|mut it| it.send(self.target.worker_address()).map(|()| it));
            self.callers.extend(greeted.map_err(|error| turn_away(error.into())));
        }
        let waiting = std::mem::take(&mut self.callers);
        let oldest = waiting.len().saturating_sub(CALLERS);
        waiting
            .into_iter()
            .skip(oldest)
            .for_each(|exchange| self.admit(exchange).unwrap_or_else(turn_away));
    }

    fn check_records(&mut self) -> Result<u64, Failure> {
        let (size, mut expected) = (self.job.size(), Vec::new());
        let landed = if self.clients.iter().all(|it| it.is_released) {
            0
        } else {
            self.queue.filled()?.saturating_sub(self.offset)
        };
        if landed % size != 0 {
            return Err(Failure::Run(format!("the tail is {} bytes into a record", landed % size)));
        }
        let count = (landed / size).min((1 << 20) / size + 1);
        for record in self.queue.region().read(8 + self.offset, count * size)?.chunks(size) {
            let (sender, offset) = (self.job.sender(record), self.offset);
            let wrong =
                |why| Failure::Run(format!("the record at byte {offset} of the queue {why}"));
            let client = self
                .clients
                .get_mut(usize::from(sender))
                .filter(|it| it.checked < self.job.records());
            let Client { checked, .. } =
                client.ok_or_else(|| wrong("is one that no client owes".into()))?;
            expected.resize(size, 0);
            self.job.write(sender, *checked, &mut expected);
            if record != expected {
                return Err(wrong(format!("is not number {checked} of client {sender}")));
            }
            (*checked, self.offset) = (*checked + 1, offset + size);
        }
        Ok(count as u64)
    }

    /// The reference's region must hold `head`, and zeros from there on.
    fn check_region(&self, head: &[u8], after: &str) -> Result<(), Failure> {
        let bytes = self.queue.region().read(0, REGION)?;
        match bytes
            .iter()
            .zip(head.iter().chain(std::iter::repeat(&0)))
            .position(|(is, should)| is != should)
        {
            Some(at) => {
                Err(Failure::Run(format!("after the {after}, byte {at} of the region is wrong")))
            }
            None => Ok(()),
        }
    }

    /// Moves a client on through the rounds, and says whether anything happened.
    fn attend(&mut self, index: usize) -> Result<bool, Failure> {
        let (job, client) = (self.job, &mut self.clients[index]);
        let Some((exchange, _)) = &mut client.link else { return Ok(false) };
        // Its third frame says that it has flushed, so the worker has given the tail back.
        if client.frames == 3 && client.checked == job.records() && !client.is_released {
            client.is_released = true;
            if job == Job::Reference {
                let tail = self.queue.remote().tail + 16;
                self.check_region(&[tail.to_ne_bytes(), CHUNK].concat(), "append")?;
                self.queue.region().write(0, &[0; 16])?;
            }
            self.clients[index].link.as_mut().map(|it| it.0.send(&[]));
            return Ok(true);
        }
        match exchange.receive() {
            Ok(None) => return Ok(false),
            Ok(Some(_)) => client.frames = client.frames.saturating_add(1).min(3),
            Err(error) => {
                let (checked, is_released) = (client.checked, client.is_released);
                // A failure is only logged: NVIDIA's worker cannot dismiss a client that has gone.
                client.link = None;
                if !is_released {
                    let why = format!("client {index} is lost after {checked} records: {error}");
                    log::warn!("{why}");
                    self.first_loss.get_or_insert(why);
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
        patience: Patience,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let (mut line, mut start) = (ProgressLine::default(), None);
        while self.clients.len() < self.expected || self.clients.iter().any(|it| it.link.is_some())
        {
            patience.until(|| {
                self.target.check()?;
                let before = self.clients.len();
                self.welcome(listener);
                let (come, records) = (self.clients.len(), self.check_records()?);
                if come > 0 && (records > 0 || start.is_none()) {
                    report.count(self.job, records, *start.get_or_insert_with(Instant::now));
                    line.show(report.records, self.expected as u64 * self.job.records(), "records");
                }
                let attended = (0..come)
                    .try_fold(false, |any, index| self.attend(index).map(|it| any | it))?;
                if attended || records > 0 || come > before {
                    return Ok(Ok(()));
                }
                std::thread::sleep(Duration::from_millis(if come == 0 { 10 } else { 1 }));
                Ok(Err(format!(
                    "{come} of {} clients have come, and {} records",
                    self.expected, report.records
                )))
            })?;
        }

        self.first_loss.take().map_or(Ok(()), |why| Err(Failure::Run(why)))
    }
}
