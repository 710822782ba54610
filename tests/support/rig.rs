//! The device under test, and RDMA contexts that RPCs drive one step at a time.
#![allow(dead_code, reason = "each test program uses a part")]

use doca::{Access, Completion, Device, DeviceCopy, Dpa, DpaRdma, Host, Lend, Mmap};
use doca::{Buf, Connection, Rdma, SyncEvent, Thread};
use doca::{ConnectionId, RdmaOptions, Remote};
use dpa_test_kernels::rdma::{Port, Seen, TAKE};
use dpa_test_kernels::services::{ECHO_WORDS, Echo};

use crate::support::{PATIENCE, eventually};

/// What `cargo xtask test --device` has chosen.
pub fn choice(name: &str) -> Option<String> {
    std::env::var(format!("DPA_TEST_{name}")).ok().filter(|value| !value.is_empty())
}

pub fn device() -> Device {
    choice("DEVICE").map_or_else(Device::first_with_dpa, |name| Device::open(&name)).unwrap()
}

pub fn dpa() -> Dpa {
    Dpa::new(&device(), dpa_test_kernels::APP).unwrap()
}

/// A context on the function that does RDMA.
pub fn rdma_dpa() -> Dpa {
    let extend = |name: String| dpa().extend(&Device::open(&name).unwrap()).unwrap();
    choice("RDMA_DEVICE").map_or_else(dpa, extend)
}

pub fn options() -> RdmaOptions {
    RdmaOptions::default().gid_index(choice("GID_INDEX").map(|index| index.parse().unwrap()))
}

pub fn host<T: DeviceCopy>(device: &Device, data: &[T]) -> Mmap<T, Host> {
    let memory = Mmap::host(device, data.len(), Access::all()).unwrap();
    memory.write(0, data).unwrap();
    memory
}

pub fn as_remote<T: DeviceCopy>(device: &Device, memory: &Mmap<T, Host>) -> Mmap<T, Remote> {
    Mmap::import(device, &memory.export().unwrap()).unwrap()
}

pub struct Side {
    pub dpa: Dpa,
    pub completion: Completion,
    pub rdma: DpaRdma,
    pub port: Port,
}

impl Side {
    pub fn new(dpa: &Dpa, options: RdmaOptions, completions: u32) -> Self {
        let completion = dpa.completion(completions).unwrap();
        let rdma = completion.rdma(options).unwrap();
        let port = Port {
            context: dpa.handle(),
            rdma: rdma.handle(),
            completion: completion.handle(),
            connection: ConnectionId::from_raw(0),
            reserved: 0,
        };
        Self { dpa: dpa.clone(), completion, rdma, port }
    }

    pub fn pair(dpa: &Dpa) -> (Self, Self) {
        let (a, b) = (Self::new(dpa, options(), 16), Self::new(dpa, options(), 16));
        a.rdma.connect(&b.rdma).unwrap();
        (a, b)
    }

    /// The completions that are there now.
    pub fn ready(&self) -> Vec<Seen> {
        let out = self.dpa.alloc(16).unwrap();
        let count = self.dpa.rpc(TAKE, (self.port, out.handle())).unwrap();
        out.to_vec().unwrap()[..count as usize].to_vec()
    }

    /// Waits for `count` completions.
    pub fn take(&self, count: usize) -> Vec<Seen> {
        let mut seen = Vec::new();
        eventually("completions", || {
            seen.extend(self.ready());
            (seen.len() >= count).then_some(())
        });
        seen
    }

    pub fn kinds(&self, count: usize) -> Vec<u32> {
        self.take(count).iter().map(|seen| seen.kind).collect()
    }
}

/// A DPA thread that sends the first word of each message back, with its receives posted.
pub struct EchoServer {
    pub thread: Thread<Echo>,
    pub completion: Completion,
    pub rdma: DpaRdma,
    pub buffers: Mmap<u64>,
    pub failures: SyncEvent,
    pub dpa: Dpa,
}

impl EchoServer {
    /// Each of its four buffers has `words` words.
    pub fn new(connections: u16, words: usize) -> Self {
        let dpa = rdma_dpa();
        let thread = dpa.thread(ECHO_WORDS, ()).unwrap();
        let completion = thread.completion(16).unwrap();
        let rdma = completion.rdma(options().connections(connections).receive_depth(8)).unwrap();
        let buffers = dpa.alloc(4 * words).unwrap().register(Access::LOCAL).unwrap();
        let [woken, failures] = [(); 2].map(|()| dpa.event_for_host().unwrap());
        let echo = Echo {
            context: dpa.handle(),
            completion: thread.lend(&completion),
            rdma: thread.lend(&rdma),
            buffers: thread.lend(&buffers),
            woken: thread.lend(&woken),
            failures: thread.lend(&failures),
        };
        thread.run(&echo).unwrap();
        thread.wake().unwrap();
        woken.wait_gt(0, PATIENCE).unwrap();
        Self { thread, completion, rdma, buffers, failures, dpa }
    }

    /// Connects a new client of this process, and gives the server's id of that too.
    pub fn connect(&self) -> doca::Result<(EchoClient, ConnectionId)> {
        let rdma = Rdma::new(self.dpa.device(), options())?;
        let (ours, theirs) = (rdma.endpoint()?, self.rdma.endpoint()?);
        let connection = ours.connect(theirs.descriptor())?;
        Ok((EchoClient { rdma, connection }, theirs.connect(ours.descriptor())?))
    }
}

pub struct EchoClient {
    pub rdma: Rdma,
    pub connection: Connection,
}

impl EchoClient {
    pub fn send(&self, word: u64) {
        self.connection.send(Buf::of(self.rdma.device(), &word).unwrap()).wait(PATIENCE).unwrap();
    }

    pub fn receive(&self) -> u64 {
        let mut reply = self.rdma.receive(Buf::new(self.rdma.device(), 8).unwrap());
        reply.wait(PATIENCE).unwrap().buf.value().unwrap()
    }

    pub fn echo(&self, word: u64) -> u64 {
        self.send(word);
        self.receive()
    }
}

/// `usual`, or `with_seed` under `DPA_EMU_SEED`. A seed steps through each instruction, and a search
/// of many seeds is for orders of events, which need no volume.
pub fn amount(usual: u64, with_seed: u64) -> u64 {
    if std::env::var_os("DPA_EMU_SEED").is_some_and(|seed| !seed.is_empty()) {
        with_seed
    } else {
        usual
    }
}
