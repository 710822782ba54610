//! Two RDMA contexts on the host, connected inside this process.
#![allow(dead_code, reason = "each test program uses a part")]

use doca::{Access, Buf, Connection, Device, DeviceCopy, Host, Mmap, Rdma, RdmaOptions, Remote};

pub struct Peers {
    pub device: Device,
    pub near: Rdma,
    pub far: Rdma,
    pub to_far: Connection,
    pub to_near: Connection,
}

impl Peers {
    pub fn new(device: Device, options: RdmaOptions) -> Self {
        let [near, far] = [(); 2].map(|()| Rdma::new(&device, options).unwrap());
        let (to_far, to_near) = near.connect_local(&far).unwrap();
        Self { device, near, far, to_far, to_near }
    }

    pub fn buf(&self, bytes: &[u8]) -> Buf {
        Buf::copy_of(&self.device, bytes).unwrap()
    }

    /// Zeros at the far side, and the near side's view of them.
    pub fn region<T: DeviceCopy>(
        &self,
        len: usize,
        access: Access,
    ) -> (Mmap<T, Host>, Mmap<T, Remote>) {
        let memory = Mmap::host(&self.device, len, access).unwrap();
        let remote = Mmap::import(&self.device, &memory.export().unwrap()).unwrap();
        (memory, remote)
    }
}
