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

/// For each kernel, what keeps qemu busy for about half a second.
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
    let set = |register: u32, value: u64| {
        let value = value as u32;
        [
            (value + 0x800) & !0xfff | register << 7 | 0x37,
            value << 20 | register << 15 | register << 7 | 0x13,
        ]
    };
    let (call, store, system_call) = (0x0002_80e7, 0x00a5_b023, 0x73);
    let start = [
        &[set(10, ARGUMENTS), set(5, entry)].concat()[..],
        &[call],
        &set(11, MEMORY),
        &[store],
        &[set(10, 1), set(12, 8), set(17, 64)].concat(),
        &[system_call],
        &[set(10, 0), set(17, 93)].concat(),
        &[system_call],
    ];
    let start: Vec<_> = start.concat().into_iter().flat_map(u32::to_le_bytes).collect();
    Ok(crate::elf::executable(
        START,
        &[
            (TEXT.start, &executable.text.bytes, 0),
            (START, &start, 0),
            // So many words go by reference.
            (ARGUMENTS, &[which, MEMORY, rounds].map(u64::to_le_bytes).concat(), 0),
            (MEMORY, &[], 8 * WORDS as u64),
            (DATA.start, &executable.data.bytes, executable.data.len),
        ],
    ))
}

pub fn rows(table: &mut Table) -> Result<()> {
    let images = Image::find_all(&std::fs::read(std::env::current_exe()?)?);
    let image = images
        .iter()
        .find(|it| it.executable().address_of("compute").is_some())
        .context("no image")?;
    let folder = tempfile::tempdir()?;
    let (mut means, path) = (vec![[1.0; 3]; table.rounds as usize], folder.path().join("program"));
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
            let (compiled, qemu, interpreted) = (ours("jit")?, timed(qemu)?, ours("interp")?);
            let is_right = qemu.0 == expected.to_le_bytes()
                && [&compiled.0, &interpreted.0] == [format!("{expected}\n").as_bytes(); 2];
            ensure!(is_right, "the results of the {name} differ");
            pairs.push((compiled.1, qemu.1));
            let times = [compiled.1, qemu.1, interpreted.1];
            mean.iter_mut()
                .zip(times)
                .for_each(|(mean, time)| *mean *= time.powf(1.0 / ALL.len() as f64));
        }
        table.add(&format!("Kernel: {name}, against qemu"), "ms", Target::AtMost(1.5), &pairs);
    }
    for (work, side, most) in
        [("Their geometric mean", 0, 1.0), ("The same by the interpreter", 2, 4.0)]
    {
        table.add(
            work,
            "ms",
            Target::AtMost(most),
            &means.iter().map(|it| (it[side], it[1])).collect::<Vec<_>>(),
        );
    }
    Ok(())
}
