//! A key-value server whose requests never reach the host's cores.
//!
//! It starts its client as another process, which checks each answer against a map of its own.

use std::collections::HashMap;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doca::{Access, Buf, Device, Dpa, Lend, Meeting, Offer, Rdma, RdmaOptions};
use kernels::kv::{OPEN, Packet, SERVE, Session};

const THREADS: u32 = 4;
const KEYS: u32 = 1000;
const ROUNDS: u64 = 2500;
const LIMIT: Duration = Duration::from_secs(30);

fn main() -> Result<()> {
    let device = Device::first_with_dpa()?;
    match std::env::args().nth(1) {
        Some(server) => client(&device, &server),
        None => server(&device),
    }
}

fn server(device: &Device) -> Result<()> {
    let dpa = Dpa::new(device, kernels::APP)?;
    let table = dpa.hash_table(KEYS)?;
    let mut meeting = Meeting::host("127.0.0.1:0")?;
    let mut client =
        Command::new(std::env::current_exe()?).arg(meeting.address()?.to_string()).spawn()?;

    let mut threads = Vec::new();
    for _ in 0..THREADS {
        let thread = dpa.thread(SERVE, ())?;
        let packets = dpa.alloc::<Packet>(2)?.register(Access::LOCAL)?;
        let completion = thread.completion(4)?;
        let rdma = completion.rdma(RdmaOptions::default())?;
        // A sync event is not thread-safe either, so each thread has its own.
        let answered = dpa.event_for_host()?;
        // The thread keeps alive all that it is lent.
        let session = Session {
            context: dpa.handle(),
            table: thread.lend(&table),
            completion: thread.lend(&completion),
            rdma: thread.lend(&rdma),
            packets: thread.lend(&packets),
            answered: thread.lend(&answered),
        };
        thread.run(&session)?;
        rdma.meet(&mut meeting, &Offer::default(), LIMIT)?;
        dpa.rpc(OPEN, (session,))?;
        threads.push((thread, answered));
    }

    // Each of the client's own waits has a limit.
    ensure!(client.wait()?.success(), "the client has failed");
    let mut count = 0;
    for (_, answered) in &threads {
        count += answered.wait_gt(ROUNDS - 1, LIMIT)?;
    }
    println!("server: {THREADS} DPA threads answered {count} requests");
    Ok(())
}

/// Applies a request to `model` as the server will, and returns the expected answer.
fn apply(model: &mut HashMap<u32, u64>, Packet { kind, key, value }: Packet) -> Packet {
    let before = match kind {
        Packet::PUT => model.insert(key, value),
        Packet::REMOVE => model.remove(&key),
        _ => model.get(&key).copied(),
    };
    let kind = if before.is_some() { Packet::FOUND } else { Packet::ABSENT };
    Packet { kind, key, value: before.unwrap_or(0) }
}

fn client(device: &Device, server: &str) -> Result<()> {
    let rdma = Rdma::new(device, RdmaOptions::default().connections(THREADS as u16))?;
    let mut meeting = Meeting::guest(server)?;
    let peers = (0..THREADS).map(|_| rdma.meet(&mut meeting, &Offer::default(), LIMIT));
    let peers = peers.collect::<Result<Vec<_>, _>>()?;

    let mut model = HashMap::new();
    let start = Instant::now();
    for _ in 0..ROUNDS {
        // One request for each thread at once, with different keys, so that their order does not matter.
        let first = fastrand::u32(..KEYS);
        let mut expected_answers = HashMap::new();
        let mut pending = Vec::new();
        for (key, peer) in (first..).map(|key| key % KEYS).zip(&peers) {
            let request = Packet {
                kind: fastrand::u32(Packet::GET..=Packet::REMOVE),
                key,
                value: fastrand::u64(..),
            };
            expected_answers.insert(key, apply(&mut model, request));
            let answer = rdma.receive(Buf::new(device, size_of::<Packet>())?);
            pending.push((peer.connection.send(Buf::of(device, &request)?), answer));
        }
        for (mut sent, mut answer) in pending {
            sent.wait(LIMIT)?;
            let answer: Packet = answer.wait(LIMIT)?.buf.value()?;
            let expected = expected_answers.remove(&answer.key);
            ensure!(
                expected == Some(answer),
                "the server says {answer:?}, and the host {expected:?}"
            );
        }
    }
    println!(
        "client: each answer was right, in {:.1?}; {} keys are left",
        start.elapsed(),
        model.len()
    );
    Ok(())
}
