//! What experiments set up, and the words of their answers.

use std::time::{Duration, Instant};

use doca::{
    Access, Completion, Connection, ConnectionId, Device, DeviceCopy, Dpa, DpaRdma, Error, Host,
    Lend, Mmap, Rdma, RdmaOptions, Result, SyncEvent,
};
use dpa_probe_kernels::APP;
use dpa_probe_kernels::rdma::{POST_RECEIVES, POST_SENDS, Port, TAKE_ELEMENTS, Taken};

use crate::Options;
use crate::child::{Answer, announce};

/// How long something that should happen may take.
pub const LIMIT: Duration = Duration::from_secs(5);
/// How long to wait before concluding that something does not happen.
pub const QUIET: Duration = Duration::from_millis(200);
pub const BUFFER_WORDS: usize = 512;

/// The devices that the user has chosen.
pub struct Rig(pub Options);

impl Rig {
    pub fn device(&self) -> Result<Device> {
        self.0.open_device()
    }

    pub fn rdma_device(&self) -> Result<Device> {
        self.0.rdma_device.as_deref().map_or_else(|| self.device(), Device::open)
    }

    pub fn dpa(&self) -> Result<Dpa> {
        Dpa::new(&self.device()?, APP)
    }

    /// A context on the function that does RDMA.
    pub fn rdma_dpa(&self) -> Result<Dpa> {
        match self.0.rdma_device {
            Some(_) => self.dpa()?.extend(&self.rdma_device()?),
            None => self.dpa(),
        }
    }

    pub fn options(&self) -> RdmaOptions {
        RdmaOptions::default().gid_index(self.0.gid_index)
    }

    /// A connection of one DPA context to itself, with completion queues of `depth`.
    pub fn pair_with(&self, options: RdmaOptions, depth: u32) -> Result<(End, End)> {
        let dpa = self.rdma_dpa()?;
        let end = || End::new(&dpa, dpa.completion(depth)?, options);
        End::connect(end()?, end()?)
    }

    pub fn pair(&self) -> Result<(End, End)> {
        self.pair_with(self.options(), 64)
    }

    /// Two connected contexts of the host.
    pub fn host_pair(&self) -> Result<[(Rdma, Connection); 2]> {
        let device = self.rdma_device()?;
        let (a, b) = (Rdma::new(&device, self.options())?, Rdma::new(&device, self.options())?);
        let (to_b, to_a) = a.connect_local(&b)?;
        Ok([(a, to_b), (b, to_a)])
    }
}

pub fn host_memory<T: DeviceCopy>(device: &Device, data: &[T]) -> Result<Mmap<T, Host>> {
    let memory = Mmap::host(device, data.len(), Access::LOCAL)?;
    memory.write(0, data).map(|()| memory)
}

/// An RDMA context on the DPA, which RPCs drive one step at a time.
pub struct End {
    pub rdma: DpaRdma,
    pub completion: Completion,
    pub buffer: Mmap<u64>,
    pub dpa: Dpa,
    pub port: Port,
}

impl End {
    pub fn new(dpa: &Dpa, completion: Completion, options: RdmaOptions) -> Result<Self> {
        let (rdma, buffer) =
            (completion.rdma(options)?, dpa.alloc(BUFFER_WORDS)?.register(Access::LOCAL)?);
        let port = Port {
            context: dpa.handle(),
            rdma: rdma.handle(),
            completion: completion.handle(),
            buffer: rdma.lend(&buffer),
            connection: ConnectionId::default(),
            reserved: 0,
        };
        Ok(Self { rdma, completion, buffer, dpa: dpa.clone(), port })
    }

    pub fn connect(mut a: Self, mut b: Self) -> Result<(Self, Self)> {
        (a.port.connection, b.port.connection) = a.rdma.connect(&b.rdma)?;
        Ok((a, b))
    }

    pub fn post_receives(&self, count: u32, bytes: u32) -> Result<u64> {
        self.dpa.rpc(POST_RECEIVES, (self.port, count, bytes))
    }

    pub fn post_sends(&self, count: u32, bytes: u32) -> Result<u64> {
        self.dpa.rpc(POST_SENDS, (self.port, count, bytes))
    }

    /// Takes `count` elements, or those that come within `limit`.
    pub fn take_within(&self, count: usize, limit: Duration) -> Result<Vec<Taken>> {
        let (start, mut taken) = (Instant::now(), Vec::new());
        while taken.len() < count && start.elapsed() < limit {
            let out = self.dpa.alloc(count - taken.len())?;
            let found = self.dpa.rpc(TAKE_ELEMENTS, (self.port, out.handle()))?;
            taken.extend(out.to_vec()?.into_iter().take(found as usize));
        }
        Ok(taken)
    }

    pub fn take(&self, count: usize) -> Result<Vec<Taken>> {
        self.take_within(count, LIMIT)
    }
}

/// An error in words that name no device, host or address.
pub fn describe(error: &Error) -> String {
    match error {
        Error::Call { call, code, .. } => format!("{call} gives {code}"),
        Error::Fault { .. } => "a fault".into(),
        Error::Timeout { .. } => "it does not end".into(),
        other => format!("an error of the kind {:?}", other.kind()),
    }
}

/// Gives an experiment's answer while its objects still exist.
fn conclude(seen: String) -> Result<String> {
    announce(&Answer::Seen(seen.clone()));
    Ok(seen)
}

pub fn yes_or_no(fact: bool) -> String {
    if fact { "yes" } else { "no" }.into()
}

/// "yes" or "no", or else how the attempt has failed.
pub fn answer(attempt: Result<bool>) -> Result<String> {
    conclude(attempt.map_or_else(|error| describe(&error), yes_or_no))
}

/// "a fault" or "no fault", or else how the attempt has failed. A card may report a fault a little later.
pub fn fault_after<T>(dpa: &Dpa, attempt: Result<T>) -> Result<String> {
    conclude(match (dpa.wait_fault(QUIET), attempt) {
        (fault @ Error::Fault { .. }, _) | (_, Err(fault)) => describe(&fault),
        (_, Ok(_)) => "no fault".into(),
    })
}

/// The value of an event once it is `expected` and has stayed so, or else after [`LIMIT`].
pub fn settled(event: &SyncEvent, expected: u64) -> Result<u64> {
    match event.wait_until(|value| value >= expected, LIMIT) {
        Ok(_) | Err(Error::Timeout { .. }) => std::thread::sleep(QUIET),
        Err(other) => return Err(other),
    }
    event.get()
}
