//! An initiator that sends whatever it is told, one message a request, as NVIDIA's does.
#![allow(unsafe_code, reason = "the address is a real worker's")]

use std::time::Instant;

use dpa_ucx::{Config, EndpointOptions, Peer, Worker};
use rdmo::{Admission, RemoteQueue, Target};
use rdmo_wire::{Address, EXTENDED, Mark, Notice, Operation, PLAIN, Request, parse_flush_reply};

use crate::support::PATIENCE;

pub struct Raw {
    pub ucx: Worker,
    pub peer: Peer,
    pub address: Vec<u8>,
    pub admission: Option<Admission>,
    /// The ids of the flushes that were answered.
    pub flushed: Vec<u64>,
    pub notices: Vec<Notice>,
}

pub fn append<'a>(queue: &RemoteQueue, record: &'a [u8]) -> Operation<'a> {
    Operation::Append {
        tail: queue.tail,
        tail_key: queue.tail_key,
        data_key: queue.data_key,
        record,
    }
}

impl Raw {
    pub fn join(target: &Target, is_marked: bool) -> Self {
        Self::connect(target, is_marked, true)
    }

    pub fn connect(target: &Target, is_marked: bool, is_admitted: bool) -> Self {
        let config = Config {
            devices: Some("lo".into()),
            remote_memory: true,
            rendezvous: true,
            keepalive: None,
        };
        let mut ucx = Worker::new(&config).unwrap();
        let mark = is_marked.then(|| Mark { release: ucx.ucx_version(), target: 0 });
        let address = Address { ucx: &ucx.address(false).unwrap(), mark }.to_bytes();
        let admission = is_admitted.then(|| target.admit(&address).unwrap());
        let options = EndpointOptions { err_handling: is_marked, reply_ep: true };
        // SAFETY: the address is that of a live worker.
        let peer = unsafe { ucx.create_endpoint(target.worker_address(), options) }.unwrap();
        Self { ucx, peer, address, admission, flushed: Vec::new(), notices: Vec::new() }
    }

    pub fn send(&mut self, header: &[u8], payload: &[u8]) {
        self.ucx.send(self.peer, PLAIN, header.len(), [header, payload].concat()).unwrap();
    }

    pub fn ask(&mut self, target: u64, operation: Operation) {
        let (fenced, mut bytes) = (matches!(operation, Operation::Flush { .. }), Vec::new());
        let header = Request { target, fenced, operation }.write(&mut bytes);
        self.ucx.send(self.peer, PLAIN, header, bytes).unwrap();
    }

    pub fn progress(&mut self) {
        while self.ucx.progress(&mut |message| match message.id {
            EXTENDED => self.notices.push(Notice::parse(message.header).unwrap()),
            _ => self.flushed.push(parse_flush_reply(message.header).unwrap()),
        }) {}
    }

    #[track_caller]
    pub fn until(&mut self, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(
                start.elapsed() < PATIENCE,
                "flushed: {:?}, notices: {:?}",
                self.flushed.last(),
                self.notices
            );
            self.progress();
            std::thread::yield_now();
        }
    }
}
