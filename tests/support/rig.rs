//! The device under test, and RDMA contexts that RPCs drive one step at a time.
#![allow(dead_code, reason = "each test program uses a part")]

use doca::{Access, Completion, Device, DeviceCopy, Dpa, DpaRdma, Host, Lend, Mmap};
use doca::{ConnectionId, RdmaOptions, Remote};
use dpa_test_kernels::rdma::{Port, Seen, TAKE};

use crate::support::eventually;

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
