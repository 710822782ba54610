//! DMA and Comch between the two sides of a card, against UCX's own benchmark.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doca::comch::{Connection, Representor, Server};
use doca::dma::Dma;
use doca::{Access, Buf, Device, ErrorKind, Mmap, PciMmap};

use crate::messages::{BANDWIDTH, LATENCY, SHARED_MEMORY, ucx};
use crate::run::{self, figure, on_cores, part};
use crate::table::Table;
use crate::table::Target::AtLeast;

const NAME: &str = "benchmark";
const COPY_LEN: usize = 1 << 20;
const COPIES: u64 = 4000;
const IN_FLIGHT: usize = 4;
const ROUND_TRIPS: u64 = 100_000;
const LIMIT: Duration = Duration::from_secs(30);

/// Exports memory, and then sends each message back.
pub fn host() -> Result<f64> {
    let (device, start) = (Device::first()?, Instant::now());
    let memory = Mmap::<u8, _>::host(&device, COPY_LEN, Access::PCI_READ_WRITE)?;
    memory.write(0, &vec![1; COPY_LEN])?;
    let dpu = loop {
        match Connection::connect(&device, NAME, LIMIT) {
            // The server may not be listening yet.
            Err(error) if error.kind() == ErrorKind::PeerLost && start.elapsed() < LIMIT => {
                std::thread::sleep(Duration::from_millis(5))
            }
            outcome => break outcome?,
        }
    };
    dpu.send_bytes(&memory.export_pci()?).wait(LIMIT)?;
    loop {
        dpu.send(&dpu.receive::<u64>().wait(LIMIT)?).wait(LIMIT)?;
    }
}

fn accept(device: &Device) -> Result<(Connection, PciMmap<u8>)> {
    let host = Server::new(device, &Representor::first(device)?, NAME)?.accept().wait(LIMIT)?;
    let memory = PciMmap::import(device, &host.receive_bytes().wait(LIMIT)?)?;
    Ok((host, memory))
}

/// The MiB a second that the DPU reads from the host, or writes to it. As in UCX's benchmark, each copy has
/// the same source and destination.
pub fn copy_rate(is_write: bool) -> Result<f64> {
    let device = Device::first()?;
    let ((_host, theirs), dma) = (accept(&device)?, Dma::new(&device)?);
    let ours = Mmap::<u8, _>::host(&device, COPY_LEN, Access::LOCAL)?;
    let (from, to) = if is_write {
        (ours.range(..)?, theirs.range(..)?)
    } else {
        (theirs.range(..)?, ours.range(..)?)
    };
    let (start, mut in_flight) = (Instant::now(), VecDeque::new());
    for number in 1..=COPIES {
        in_flight.push_back(dma.copy(from.clone(), to.clone()));
        while in_flight.len() > if number < COPIES { IN_FLIGHT } else { 0 } {
            in_flight.pop_front().map(|mut copy| copy.wait(LIMIT)).transpose()?;
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    let on_host = dma.read(Buf::new(&device, COPY_LEN)?, &theirs, 0).wait(LIMIT)?;
    ensure!(*on_host == ours.to_vec()?, "the two sides differ");
    Ok((COPIES * (COPY_LEN as u64 >> 20)) as f64 / seconds)
}

/// The nanoseconds of a round trip of one word.
pub fn round_trip_time() -> Result<f64> {
    let (host, _) = accept(&Device::first()?)?;
    let start = Instant::now();
    for number in 0..ROUND_TRIPS {
        host.send(&number).wait(LIMIT)?;
        ensure!(host.receive::<u64>().wait(LIMIT)? == number, "another word has come back");
    }
    Ok(start.elapsed().as_secs_f64() * 1e9 / ROUND_TRIPS as f64)
}

/// Runs a part on the DPU, beside the host's.
fn on_dpu(name: &str) -> Result<f64> {
    let card = format!("{NAME}-{}", std::process::id());
    let side = |core, name, side| {
        on_cores(core, &part(name, &[])).env("DPA_EMU_SIDE", side).env("DPA_EMU_CARD", &card)
    };
    let _host = run::Server::start(side("0", "pci-host", "host"))?;
    figure(side("1", name, "dpu"))
}

pub fn rows(table: &mut Table) -> Result<()> {
    for (name, way) in [("dma-read", "from"), ("dma-write", "to")] {
        let peer = || ucx(SHARED_MEMORY, "ucp_am_bw", COPY_LEN as u64, COPIES, BANDWIDTH);
        let work = format!("DMA of 1 MiB {way} the host, against `ucp_am_bw`");
        table.compare(&work, "MiB/s", AtLeast(0.8), || on_dpu(name), peer)?;
    }
    let peer = || Ok(2e3 * ucx(SHARED_MEMORY, "ucp_am_lat", 8, 1_000_000, LATENCY)?);
    let pairs = table.measure(|| on_dpu("comch"), peer)?;
    table.show("Comch round trip of 8 B, against `ucp_am_lat`", "ns", &pairs);
    Ok(())
}
