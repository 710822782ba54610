//! The host hands the DPU a ring over Comch, and a DPA thread copies its payloads by DMA. `docs/pci.md` is its guide.
//!
//! Run `pci-ring dpu` and then `pci-ring host`. With no argument it starts both on the software device.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use doca::comch::{Connection, FromDpa, Representor, Server, ToDpa};
use doca::{Access, Device, Dpa, Mmap, PciMmap};
use kernels::pci_ring::{Entry, FORWARD, Pipeline, SLOT_LEN};

const NAME: &str = "pci-ring";
const SLOTS: u64 = 64;
const BATCH: u64 = 16;
const PAYLOADS: u64 = 250 * BATCH;
const LIMIT: Duration = Duration::from_secs(30);

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("dpu") => dpu(),
        Some("host") => host(),
        Some(other) => bail!("`{other}` is no side: give `dpu`, `host` or nothing"),
        None => both_sides(),
    }
}

/// Both sides can work out what each payload must be.
fn payload(sequence: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(sequence);
    let mut bytes = vec![0; rng.usize(1..=SLOT_LEN)];
    rng.fill(&mut bytes);
    bytes
}

fn slot_of(sequence: u64) -> usize {
    (sequence % SLOTS) as usize
}

fn host() -> Result<()> {
    let device = Device::first()?;
    let ring = Mmap::<Entry, _>::host(&device, SLOTS as usize, Access::PCI_READ_ONLY)?;
    let payloads = Mmap::<u8, _>::host(&device, SLOTS as usize * SLOT_LEN, Access::PCI_READ_ONLY)?;
    let dpu = Connection::connect(&device, NAME, LIMIT)?;
    dpu.send_bytes(&ring.export_pci()?).wait(LIMIT)?;
    dpu.send_bytes(&payloads.export_pci()?).wait(LIMIT)?;

    let (mut produced, mut checked) = (0, 0);
    while checked < PAYLOADS {
        if produced == PAYLOADS || produced + BATCH - checked > SLOTS {
            checked = dpu.receive::<u64>().wait(LIMIT)?;
            continue;
        }
        for sequence in produced..produced + BATCH {
            let (slot, bytes) = (slot_of(sequence), payload(sequence));
            payloads.write(slot * SLOT_LEN, &bytes)?;
            ring.write(slot, &[Entry { sequence, len: bytes.len() as u64 }])?;
        }
        produced += BATCH;
        dpu.send(&produced).wait(LIMIT)?;
    }
    println!("host: the DPU has confirmed {checked} payloads");
    Ok(())
}

fn dpu() -> Result<()> {
    let device = Device::first_with_dpa()?;
    let server = Server::new(&device, &Representor::first(&device)?, NAME)?;
    println!("dpu: waiting for the host");
    let host = server.accept().wait(LIMIT)?;
    let ring = PciMmap::<Entry>::import(&device, &host.receive_bytes().wait(LIMIT)?)?;
    let payloads = PciMmap::<u8>::import(&device, &host.receive_bytes().wait(LIMIT)?)?;
    let landing = Mmap::<u8, _>::host(&device, SLOTS as usize * SLOT_LEN, Access::LOCAL)?;

    let dpa = Dpa::new(&device, kernels::APP)?;
    let thread = dpa.thread(FORWARD, 0)?;
    let (doorbells, landed) = (ToDpa::new(&thread, 4)?, FromDpa::new(&dpa, BATCH as u32)?);
    thread.run(&Pipeline {
        ring: thread.lend(&ring),
        payloads: thread.lend(&payloads),
        landing: thread.lend(&landing),
        doorbells: thread.lend(&doorbells),
        landed: thread.lend(&landed),
    })?;

    let (mut checked, mut bytes_checked) = (0, 0);
    while checked < PAYLOADS {
        let produced = host.receive::<u64>().wait(LIMIT)?;
        doorbells.send(&produced).wait(LIMIT)?;
        for sequence in checked..produced {
            let (entry, expected) = (landed.receive().wait(LIMIT)?, payload(sequence));
            let mut bytes = vec![0; expected.len()];
            landing.read(slot_of(sequence) * SLOT_LEN, &mut bytes)?;
            ensure!(
                entry == Entry { sequence, len: bytes.len() as u64 } && bytes == expected,
                "payload {sequence} is wrong"
            );
            bytes_checked += bytes.len();
        }
        checked = produced;
        host.send(&checked).wait(LIMIT)?;
    }
    println!("dpu: each of {bytes_checked} bytes in {checked} payloads is as the host wrote it");
    Ok(())
}

/// Runs this program twice, on an emulated card of their own.
fn both_sides() -> Result<()> {
    let side = |name| -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg(name)
            .env("DPA_EMU_SIDE", name)
            .env("DPA_EMU_CARD", format!("{NAME}-{}", std::process::id()));
        Ok(command)
    };
    let mut dpu = side("dpu")?.stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(dpu.stdout.take().context("the DPU has no output")?).lines();
    // Its first line says that the server has started. Each of the waits of both sides has a limit.
    println!("{}", lines.next().context("the DPU's side has not started")??);
    let host = side("host")?.status()?;
    lines.try_for_each(|line| line.map(|line| println!("{line}")))?;
    ensure!(dpu.wait()?.success() && host.success(), "a side has failed");
    Ok(())
}
