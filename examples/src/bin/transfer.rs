//! Moves a file between two processes by RDMA writes, from one mapped file straight into the other.
//! `docs/memory.md` is its guide.
#![allow(unsafe_code, reason = "a mapped file can be changed by other programs")]

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use doca::{Access, Device, HostMemory, Meeting, Offer, Rdma, RdmaOptions, WorkRequest};

const MIB: usize = 1 << 20;
/// Each write moves a MiB, and each batch of writes has one doorbell and one completion.
const BATCH: usize = 16 * MIB;
const BATCHES_IN_FLIGHT: usize = 2;
const LIMIT: Duration = Duration::from_secs(60);

const USAGE: &str = "usage:
  transfer [MIB]                    move a random file between two processes, and compare every byte
  transfer receive HOST:PORT FILE   listen, and store what comes in FILE, which must not exist
  transfer send HOST:PORT FILE";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => demo(64),
        [mib] if let Ok(mib) = mib.parse() => demo(mib),
        ["receive", address, file] => receive(address, file),
        ["send", address, file] => send(address, file),
        _ => bail!(USAGE),
    }
}

fn map(path: &str) -> Result<memmap2::Mmap> {
    let file = File::open(path).with_context(|| format!("cannot open {path}"))?;
    // SAFETY: the user must not change the file during the transfer.
    unsafe { memmap2::Mmap::map(&file) }.with_context(|| format!("cannot map {path}"))
}

fn send(address: &str, path: &str) -> Result<()> {
    let (device, file) = (Device::first()?, map(path)?);
    let mut memory = HostMemory::new(file);
    let source = memory.register_read_only::<u8>(&device, Access::LOCAL)?;
    let len = source.len();

    let rdma = Rdma::new(&device, RdmaOptions::default())?;
    let mut channel = Meeting::guest(address)?.open(LIMIT)?;
    channel.send(&(len as u64).to_le_bytes(), LIMIT)?;
    let mut peer = rdma.meet_on(channel, &Offer::default(), LIMIT)?;
    let destination = peer.memory::<u8>(0)?;

    let start = Instant::now();
    let mut in_flight = VecDeque::new();
    for first in (0..len).step_by(BATCH) {
        let write = |at: usize| {
            Ok(WorkRequest::write(source.range(at..len.min(at + MIB))?, &destination, at))
        };
        let batch = (first..len.min(first + BATCH)).step_by(MIB).map(write);
        in_flight.push_back(peer.connection.post_all(batch.collect::<Result<Vec<_>>>()?));
        while in_flight.len() >= BATCHES_IN_FLIGHT
            && let Some(mut oldest) = in_flight.pop_front()
        {
            oldest.wait(LIMIT)?;
        }
    }
    for mut batch in in_flight {
        batch.wait(LIMIT)?;
    }
    let elapsed = start.elapsed();

    // With the last use of the registration gone, the mapping is the program's again.
    source.close()?;
    let checksum = crc32fast::hash(&memory.into_inner()?);
    let theirs = peer.channel.swap(&checksum.to_le_bytes(), LIMIT)?;
    ensure!(theirs == checksum.to_le_bytes(), "the receiver has other bytes");
    println!("sent {len} bytes in {elapsed:.1?}, with a peak of {} KiB resident", peak_memory()?);
    Ok(())
}

fn receive(address: &str, path: &str) -> Result<()> {
    let (device, mut meeting) = (Device::first()?, Meeting::host(address)?);
    let file = File::create_new(path).with_context(|| format!("cannot create {path}"))?;
    println!("listening at {}", meeting.address()?);
    receive_into(&device, &mut meeting, &file).inspect_err(|_| drop(std::fs::remove_file(path)))
}

fn receive_into(device: &Device, meeting: &mut Meeting, file: &File) -> Result<()> {
    let mut channel = meeting.open(LIMIT)?;
    let len = u64::from_le_bytes(channel.receive(LIMIT)?[..].try_into()?);
    file.set_len(len)?;
    // SAFETY: the file is new, so nothing else uses it.
    let mut memory = HostMemory::new(unsafe { memmap2::MmapMut::map_mut(file) }?);
    let destination = memory
        .register::<u8>(device, Access::REMOTE_WRITE)
        .context("cannot register the file, which on a card must be on tmpfs or hugetlbfs")?;

    let rdma = Rdma::new(device, RdmaOptions::default())?;
    let mut peer = rdma.meet_on(channel, &Offer::default().memory(&destination)?, LIMIT)?;
    // The sender's checksum also says that its writes are done. If the sender dies, this wait ends.
    let theirs = peer.channel.receive(Duration::MAX)?;
    destination.close()?;
    let mapping = memory.into_inner()?;
    let checksum = crc32fast::hash(&mapping).to_le_bytes();
    mapping.flush()?;
    peer.channel.send(&checksum, LIMIT)?;
    ensure!(theirs == checksum, "the sender has other bytes");
    println!("received {len} bytes, with a peak of {} KiB resident", peak_memory()?);
    Ok(())
}

fn peak_memory() -> Result<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(peak.context("no peak of memory")?.into())
}

fn demo(mib: usize) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [from, to] = ["from", "to"].map(|name| format!("{}/{name}", folder.path().display()));
    let (mut file, mut block) = (File::create(&from)?, vec![0; MIB]);
    fastrand::fill(&mut block);
    for number in 0..mib {
        // No two blocks are alike, so one in the wrong place is noticed.
        block[..8].copy_from_slice(&(number as u64).to_le_bytes());
        file.write_all(&block)?;
    }

    let this = || std::env::current_exe().map(Command::new);
    let mut receiver =
        this()?.args(["receive", "127.0.0.1:0", &to]).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(receiver.stdout.take().context("no pipe")?).lines();
    let listening = lines.next().context("the receiver has failed")??;
    let sender =
        this()?.args(["send", listening.trim_start_matches("listening at "), &from]).status()?;
    ensure!(receiver.wait()?.success() && sender.success(), "the transfer has failed");
    println!("{}", lines.next().context("the receiver says nothing")??);
    ensure!(*map(&from)? == *map(&to)?, "the files differ");
    println!("every byte of {mib} MiB is the same");
    Ok(())
}
