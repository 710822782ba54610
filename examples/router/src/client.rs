//! A blocking client, which sends messages of every length to an echo client and checks the replies.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use doca::{BufPool, Device, Meeting, Offer, Rdma, RdmaOptions};
use kernels::{HEADER_SIZE, MESSAGE_SIZE};

use crate::LIMIT;

/// How many messages may be without their reply. All clients' together must fit in the router.
const WINDOW: usize = 4;

/// The message number `sequence` of the client `address`. Its reply must be the same bytes.
fn message(address: u32, to: u32, sequence: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(u64::from(address) << 32 | sequence);
    // Every other message is short, and so lands in a buffer that holds bytes of a longer one.
    let longest = if sequence.is_multiple_of(2) { MESSAGE_SIZE } else { HEADER_SIZE + 2 };
    let mut bytes = vec![0; random.usize(HEADER_SIZE..=longest)];
    random.fill(&mut bytes);
    bytes[..HEADER_SIZE].copy_from_slice(&to.to_le_bytes());
    bytes
}

pub fn run(server: &str, to: u32, count: u64) -> Result<()> {
    let device = Device::first()?;
    let rdma = Rdma::new(&device, RdmaOptions::default())?;
    let pool = BufPool::new(&device, 2 * WINDOW, MESSAGE_SIZE)?;
    let take = || pool.take().context("the pool is empty");
    let mut router = rdma.meet(&mut Meeting::guest(server)?, &Offer::default(), LIMIT)?;
    let address = u32::from_le_bytes(router.channel.receive(LIMIT)?[..].try_into()?);

    // The router must drop this: it ends inside its header.
    let mut cut_short = take()?;
    cut_short.set_bytes(&to.to_le_bytes()[..2])?;
    router.connection.send(cut_short).wait(LIMIT)?;

    let mut in_flight = VecDeque::new();
    let mut sequences = 0..count;
    loop {
        while in_flight.len() < WINDOW
            && let Some(sequence) = sequences.next()
        {
            let (bytes, mut buf) = (message(address, to, sequence), take()?);
            buf.set_bytes(&bytes)?;
            in_flight.push_back((rdma.receive(take()?), router.connection.send(buf), bytes));
        }
        let Some((mut reply, mut sent, expected)) = in_flight.pop_front() else { return Ok(()) };
        sent.wait(LIMIT)?;
        ensure!(*reply.wait(LIMIT)?.buf == expected, "client {address} got a wrong reply");
    }
}
