//! Kernels that only compute, against `qemu-riscv64` on the very same instructions.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use doca::{Device, Dpa, Lend};
use dpa_linker::Image;
use dpa_linker::layout::{DATA, TEXT};
use dpa_test_kernels::compute::{ALL, COMPUTE, WORDS, run};
use dpacc_build::Tool;

use crate::run::{part, timed};
use crate::table::{Table, Target};

/// For each kernel, the number of rounds that keeps qemu busy for about half a second.
const ROUNDS: [u64; ALL.len()] = [300, 250, 700, 150, 150, 1500];
/// All kernels but the last have a few hot loops.
const HOT_KERNELS: usize = ALL.len() - 1;
const START: u64 = 0x5000_0000;
const ARGUMENTS: u64 = 0x5800_0000;
const MEMORY: u64 = 0x6000_0000;

pub fn on_the_device(which: u64, rounds: u64) -> Result<u64> {
    let dpa = Dpa::new(&Device::first_with_dpa()?, dpa_test_kernels::APP)?;
    let memory = dpa.alloc::<u64>(WORDS)?;
    Ok(dpa.rpc(COMPUTE, (which, memory.handle().address(), rounds))?)
}

/// A Linux program that calls the image's `compute`, and writes out the eight bytes of its result.
fn for_qemu(image: &Image, which: u64, rounds: u64) -> Result<Vec<u8>> {
    let executable = image.executable();
    let entry = executable.address_of("compute").context("the image has no `compute`")?;
    // `lui` and `addi`, which load a 32-bit constant.
    let load_constant = |register: u32, value: u64| {
        let value = value as u32;
        [
            (value + 0x800) & !0xfff | register << 7 | 0x37,
            value << 20 | register << 15 | register << 7 | 0x13,
        ]
    };
    let call = 0x0002_80e7; // jalr t0
    let store = 0x00a5_b023; // sd a0, 0(a1)
    let system_call = 0x73; // ecall
    let start = [
        &[load_constant(10, ARGUMENTS), load_constant(5, entry)].concat()[..],
        &[call],
        &load_constant(11, MEMORY),
        &[store],
        &[load_constant(10, 1), load_constant(12, 8), load_constant(17, 64)].concat(),
        &[system_call],
        &[load_constant(10, 0), load_constant(17, 93)].concat(),
        &[system_call],
    ];
    let start: Vec<_> = start.concat().into_iter().flat_map(u32::to_le_bytes).collect();
    Ok(crate::elf::executable(
        START,
        &[
            (TEXT.start, &executable.text.bytes, 0),
            (START, &start, 0),
            // A struct of three words is passed by reference.
            (ARGUMENTS, &[which, MEMORY, rounds].map(u64::to_le_bytes).concat(), 0),
            (MEMORY, &[], 8 * WORDS as u64),
            (DATA.start, &executable.data.bytes, executable.data.len),
        ],
    ))
}

/// The milliseconds of one round of measurements.
#[derive(Clone, Copy)]
struct Times {
    compiled: f64,
    interpreted: f64,
    qemu: f64,
}

/// The image of the tests' kernels.
fn image() -> Result<Image> {
    let mut images = Image::find_all(&std::fs::read(std::env::current_exe()?)?).into_iter();
    images.find(|image| image.executable().address_of("compute").is_some()).context("no image")
}

fn expected(which: u64, rounds: u64) -> Result<u64> {
    Ok(run(which as usize, vec![0; WORDS].as_mut_slice().try_into()?, rounds))
}

/// The milliseconds of a kernel on the software device, with one setting. Its result is checked.
fn ours(which: u64, rounds: u64, (setting, value): (&str, &str), expected: u64) -> Result<f64> {
    let tool = part("compute", &[which, rounds]).env("DPA_EMU_RPC_TIMEOUT", "100");
    let done = timed(tool.env(setting, value))?;
    ensure!(done.stdout == format!("{expected}\n").as_bytes(), "the result with {value} is wrong");
    Ok(done.milliseconds)
}

fn measure(image: &Image, which: u64, count: u32) -> Result<Vec<Times>> {
    let (folder, rounds) = (tempfile::tempdir()?, ROUNDS[which as usize]);
    let (path, expected) = (folder.path().join("program"), expected(which, rounds)?);
    std::fs::write(&path, for_qemu(image, which, rounds)?)?;
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o700))?;
    let round = |_| {
        let compiled = ours(which, rounds, ("DPA_EMU_ENGINE", "jit"), expected)?;
        let qemu =
            timed(Tool::new("qemu-riscv64").args(["-cpu", "rv64,zbb=true,zbs=true"]).arg(&path))?;
        ensure!(qemu.stdout == expected.to_le_bytes(), "qemu's result is wrong");
        let interpreted = ours(which, rounds, ("DPA_EMU_ENGINE", "interp"), expected)?;
        Ok(Times { compiled, interpreted, qemu: qemu.milliseconds })
    };
    (0..count).map(round).collect()
}

/// For each round, the geometric means of the kernels' pairs.
fn geometric_means(kernels: &[Vec<(f64, f64)>]) -> Vec<(f64, f64)> {
    let root = |product: f64| product.powf(1.0 / kernels.len() as f64);
    let of_round = |round: usize| {
        let (ours, peer) =
            kernels.iter().fold((1.0, 1.0), |all, it| (all.0 * it[round].0, all.1 * it[round].1));
        (root(ours), root(peer))
    };
    (0..kernels[0].len()).map(of_round).collect()
}

pub fn rows(table: &mut Table) -> Result<()> {
    let image = image()?;
    let pairs =
        |times: &[Times], pair: fn(&Times) -> (f64, f64)| Vec::from_iter(times.iter().map(pair));
    let (mut compiled, mut interpreted) = (Vec::new(), Vec::new());
    for (which, (name, _)) in (0..).zip(&ALL[..HOT_KERNELS]) {
        let times = measure(&image, which, table.rounds)?;
        let against_qemu = pairs(&times, |it| (it.compiled, it.qemu));
        table.add(
            &format!("Kernel: {name}, against qemu"),
            "ms",
            Target::AtMost(1.5),
            &against_qemu,
        );
        compiled.push(against_qemu);
        interpreted.push(pairs(&times, |it| (it.interpreted, it.qemu)));
    }
    table.add("Their geometric mean", "ms", Target::AtMost(1.0), &geometric_means(&compiled));
    table.add(
        "The same by the interpreter",
        "ms",
        Target::AtMost(4.0),
        &geometric_means(&interpreted),
    );
    let flat = measure(&image, HOT_KERNELS as u64, table.rounds)?;
    let work = "Code with a flat profile, against qemu";
    table.add(work, "ms", Target::AtMost(1.5), &pairs(&flat, |it| (it.compiled, it.qemu)));
    let work = "The same, against the interpreter";
    table.add(work, "ms", Target::AtMost(1.0), &pairs(&flat, |it| (it.compiled, it.interpreted)));
    Ok(())
}

/// What strict mode costs each kernel, with a fifth of its rounds.
pub fn strict_rows(table: &mut Table) -> Result<()> {
    for ((which, (name, _)), rounds) in (0..).zip(&ALL[..HOT_KERNELS]).zip(ROUNDS) {
        let (rounds, work) =
            (rounds / 5, format!("Kernel: {name}, strict mode against the default"));
        let expected = expected(which, rounds)?;
        let in_mode = |mode| move || ours(which, rounds, ("DPA_EMU_CHECK", mode), expected);
        table.compare(&work, "ms", Target::AtMost(20.0), in_mode("strict"), in_mode("default"))?;
    }
    Ok(())
}

/// What the profiler costs each kernel, with half of its rounds.
pub fn profile_rows(table: &mut Table) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let file = file.path().to_str().context("the path is not UTF-8")?;
    for ((which, (name, _)), rounds) in (0..).zip(&ALL).zip(ROUNDS) {
        let (rounds, work) = (rounds / 2, format!("Kernel: {name}, profiled against plain"));
        let expected = expected(which, rounds)?;
        let with = |file| move || ours(which, rounds, ("DPA_EMU_PROFILE", file), expected);
        table.compare(&work, "ms", Target::AtMost(5.0), with(file), with(""))?;
    }
    Ok(())
}
