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
const ROUNDS: [u64; 5] = [300, 250, 700, 150, 150];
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

/// The milliseconds of one round under each engine.
#[derive(Clone, Copy)]
struct Times {
    compiled: f64,
    interpreted: f64,
    qemu: f64,
}

pub fn rows(table: &mut Table) -> Result<()> {
    let images = Image::find_all(&std::fs::read(std::env::current_exe()?)?);
    let image = images
        .iter()
        .find(|image| image.executable().address_of("compute").is_some())
        .context("no image")?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("program");
    let mut means =
        vec![Times { compiled: 1.0, interpreted: 1.0, qemu: 1.0 }; table.rounds as usize];
    for ((which, (name, _)), rounds) in (0..).zip(ALL).zip(ROUNDS) {
        std::fs::write(&path, for_qemu(image, which, rounds)?)?;
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o700))?;
        let expected = run(which as usize, vec![0; WORDS].as_mut_slice().try_into()?, rounds);
        let mut pairs = Vec::new();
        for mean in &mut means {
            let ours = |engine| {
                let tool = part("compute", &[which, rounds]).env("DPA_EMU_RPC_TIMEOUT", "100");
                timed(tool.env("DPA_EMU_ENGINE", engine))
            };
            let qemu =
                Tool::new("qemu-riscv64").args(["-cpu", "rv64,zbb=true,zbs=true"]).arg(&path);
            let compiled = ours("jit")?;
            let qemu = timed(qemu)?;
            let interpreted = ours("interp")?;
            let is_right = qemu.stdout == expected.to_le_bytes()
                && [&compiled.stdout, &interpreted.stdout]
                    == [format!("{expected}\n").as_bytes(); 2];
            ensure!(is_right, "the results of the {name} differ");
            pairs.push((compiled.milliseconds, qemu.milliseconds));
            let exponent = 1.0 / ALL.len() as f64;
            mean.compiled *= compiled.milliseconds.powf(exponent);
            mean.interpreted *= interpreted.milliseconds.powf(exponent);
            mean.qemu *= qemu.milliseconds.powf(exponent);
        }
        table.add(&format!("Kernel: {name}, against qemu"), "ms", Target::AtMost(1.5), &pairs);
    }
    let compiled: Vec<_> = means.iter().map(|mean| (mean.compiled, mean.qemu)).collect();
    table.add("Their geometric mean", "ms", Target::AtMost(1.0), &compiled);
    let interpreted: Vec<_> = means.iter().map(|mean| (mean.interpreted, mean.qemu)).collect();
    table.add("The same by the interpreter", "ms", Target::AtMost(4.0), &interpreted);
    Ok(())
}
