//! Experiments on the DPU with memory and a Comch connection of a helper on the server.

use std::time::{Duration, Instant};

use doca::comch::{Connection, FromDpa, Representor, Server};
use doca::dma::Dma;
use doca::{Access, Buf, Device, Error, ErrorKind, HostMemory, Lend, Mmap, PciMmap, Result};
use dpa_probe_kernels::memory::{COPY_AND_TELL, LOAD_FROM_HOST};
use rustix::process::{Signal, getpid, kill_process};

use super::{Experiment, Needs, ask};
use crate::rig::{LIMIT, QUIET, Rig, answer, host_memory, yes_or_no};

pub const ALL: &[Experiment] = &[
    ask(
        "killed-peer",
        "Does a Comch connection end within 2 s when its peer is killed?",
        "yes",
        killed_peer,
    )
    .needs(Needs::OtherSide),
    ask(
        "last-message",
        "Does a message arrive whose sender is killed once the send has completed?",
        "yes",
        last_message,
    )
    .needs(Needs::OtherSide),
    ask(
        "dma-after-failure",
        "Does a DMA context copy again after a failed copy, also what was flushed?",
        "yes",
        dma_after_failure,
    )
    .needs(Needs::OtherSide),
    ask(
        "window-over-pci",
        "Does a kernel's window reach memory that was imported over PCI?",
        "yes",
        window_over_pci,
    )
    .needs(Needs::OtherSide),
    ask(
        "copy-over-pci",
        "Does a kernel's Comch copy take such memory, at an odd address?",
        "yes",
        copy_over_pci,
    )
    .needs(Needs::OtherSide),
    ask(
        "dma-order",
        "Does a short DMA copy complete after a long one that was posted before it?",
        "yes",
        dma_order,
    )
    .needs(Needs::OtherSide),
    ask(
        "write-after-stop",
        "Does a DMA write land after its mmap has been stopped?",
        "no",
        write_after_stop,
    )
    .needs(Needs::OtherSide),
];

pub const NAME: &str = "dpa-probe";
/// What the helper can be asked to do.
const ANSWER_AND_DIE: u64 = 0;
const STOP_UNDER_WRITES: u64 = 1;
const LAST_WORDS: u64 = 42;

/// What the helper exports, for reading only.
fn pattern() -> Vec<u8> {
    (0..=255).collect()
}

/// The helper sends its descriptor twice, and starts a consumer with one receive. It ends with the connection.
pub fn help(rig: &Rig) -> Result<()> {
    let (device, start, limit) =
        (rig.device()?, Instant::now(), Duration::from_secs(rig.0.timeout.into()));
    let dpu = loop {
        match Connection::connect(&device, NAME, LIMIT) {
            Err(_) if start.elapsed() < limit => std::thread::sleep(Duration::from_millis(20)),
            connected => break connected?,
        }
    };
    let memory = Mmap::<u8, _>::host(&device, 256, Access::PCI_READ_ONLY)?;
    memory.write(0, &pattern())?;
    let descriptor = memory.export_pci()?;
    for mut send in [(); 2].map(|()| dpu.send_bytes(&descriptor)) {
        send.wait(LIMIT)?;
    }
    let _consumer = dpu.consumer(1, 64);
    while let Ok(request) = dpu.receive::<u64>().wait(limit) {
        if request == STOP_UNDER_WRITES {
            stop_under_writes(&device, &dpu)?;
        } else {
            dpu.send(&LAST_WORDS).wait(LIMIT)?;
            kill_process(getpid(), Signal::KILL).ok();
        }
    }
    Ok(())
}

/// Exports a word, stops its mmap once the DPU is writing to it, and sends whether a write lands after that.
fn stop_under_writes(device: &Device, dpu: &Connection) -> Result<()> {
    let (mut word, start) = (HostMemory::new(vec![0u64]), Instant::now());
    let mmap = word.register::<u64>(device, Access::PCI_READ_WRITE)?;
    dpu.send_bytes(&mmap.export_pci()?).wait(LIMIT)?;
    while mmap.to_vec()? == [0] && start.elapsed() < LIMIT {}
    mmap.close()?;
    let mut word = word.into_inner()?;
    word[0] = 0;
    std::thread::sleep(QUIET);
    Ok(dpu.send(&std::hint::black_box(&word)[0]).wait(LIMIT)?)
}

struct Helper {
    connection: Connection,
    descriptor: Vec<u8>,
    _server: Server,
}

impl Helper {
    fn accept(device: &Device) -> Result<Self> {
        let server = Server::new(device, &Representor::first(device)?, NAME)?;
        let connection = server.accept().wait(4 * LIMIT)?;
        connection.receive_bytes().wait(LIMIT)?;
        let descriptor = connection.receive_bytes().wait(LIMIT)?.to_vec();
        Ok(Self { connection, descriptor, _server: server })
    }
}

fn killed_peer(rig: &Rig) -> Result<String> {
    let helper = Helper::accept(&rig.device()?)?;
    helper.connection.send(&ANSWER_AND_DIE).wait(LIMIT)?;
    loop {
        if let Err(failed) = helper.connection.receive::<u64>().wait(Duration::from_secs(2)) {
            return Ok(yes_or_no(failed.kind() != ErrorKind::Timeout));
        }
    }
}

fn last_message(rig: &Rig) -> Result<String> {
    let helper = Helper::accept(&rig.device()?)?;
    helper.connection.send(&ANSWER_AND_DIE).wait(LIMIT)?;
    Ok(yes_or_no(
        helper.connection.receive::<u64>().wait(LIMIT).is_ok_and(|word| word == LAST_WORDS),
    ))
}

fn dma_after_failure(rig: &Rig) -> Result<String> {
    let device = rig.device()?;
    let (helper, dma) = (Helper::accept(&device)?, Dma::new(&device)?);
    let theirs = PciMmap::<u8>::import(&device, &helper.descriptor)?;
    let (from, to) = (Buf::new(&device, 8)?, Buf::new(&device, 256)?);
    let (mut forbidden, mut next) = (dma.write(from, &theirs, 0), dma.read(to, &theirs, 0));
    if forbidden.wait(LIMIT).is_ok() {
        return Ok("a write to read-only memory succeeds".into());
    }
    answer(next.wait(LIMIT).map(|bytes| bytes[..] == pattern()).map_err(Error::from))
}

fn window_over_pci(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let helper = Helper::accept(dpa.device())?;
    let theirs = PciMmap::<u64>::import(dpa.device(), &helper.descriptor)?;
    answer(
        dpa.rpc(LOAD_FROM_HOST, (theirs.handle(),))
            .map(|word| word.to_le_bytes() == pattern()[..8]),
    )
}

fn copy_over_pci(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let (helper, queue) = (Helper::accept(dpa.device())?, FromDpa::new(&dpa, 4)?);
    let theirs = PciMmap::<u8>::import(dpa.device(), &helper.descriptor)?;
    let ours = host_memory(dpa.device(), &[0u8; 128])?;
    dpa.rpc(COPY_AND_TELL, (queue.handle(), ours.handle(), theirs.handle().slice(3..131)))?;
    let told = queue.receive().wait(LIMIT).map_err(Error::from);
    answer(told.and_then(|_| Ok(ours.to_vec()? == pattern()[3..131])))
}

fn dma_order(rig: &Rig) -> Result<String> {
    let device = rig.device()?;
    let (_helper, dma) = (Helper::accept(&device)?, Dma::new(&device)?);
    let pair = |len| -> Result<_> { Ok((Buf::new(&device, len)?, Buf::new(&device, len)?)) };
    for _ in 0..20 {
        let [long, mut short] = [pair(1 << 20)?, pair(8)?].map(|(from, to)| dma.copy(from, to));
        short.wait(LIMIT)?;
        if !long.is_done() {
            return Ok("no".into());
        }
    }
    Ok("yes".into())
}

fn write_after_stop(rig: &Rig) -> Result<String> {
    let device = rig.device()?;
    let (helper, dma) = (Helper::accept(&device)?, Dma::new(&device)?);
    helper.connection.send(&STOP_UNDER_WRITES).wait(LIMIT)?;
    let theirs = PciMmap::<u64>::import(&device, &helper.connection.receive_bytes().wait(LIMIT)?)?;
    let mut found = helper.connection.receive::<u64>();
    while !found.is_done() && dma.write(Buf::of(&device, &1u64)?, &theirs, 0).wait(LIMIT).is_ok() {}
    answer(found.wait(LIMIT).map(|word| word != 0).map_err(Error::from))
}
