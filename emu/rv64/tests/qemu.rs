//! Compares the engines with `qemu-riscv64`, on seeded random programs.

mod support;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use dpa_rv64::{Engine, Exit, Memory, Protection, Trap};
use fastrand::Rng;
use support::elf::executable;
use support::encode::*;
use support::isa::{Needs, Pattern, patterns};
use support::{DATA, TEXT, assemble, length, run_with};

const PROGRAMS: u64 = 200;
/// Compiling all of one takes a second or more, and far longer with a compiler that is not optimised.
const COMPILED_PROGRAMS: u64 = if cfg!(debug_assertions) { 1 } else { 12 };
/// How often each program but the first uses each instruction.
const ROUNDS: usize = 8;
/// Loads and stores stay in the first half. The second holds operands and is never written.
const SCRATCH: u32 = 8192;
const OPERANDS: u32 = 4096;
/// Holds a running digest of results, so that none is lost by being overwritten.
const DIGEST: u32 = 31;
const ECALL: u32 = 0x73;

struct Program {
    rng: Rng,
    text: Vec<u32>,
}

impl Program {
    fn point(&mut self, register: u32, offset: u32) {
        let address = DATA as u32 + offset;
        self.text.push((address + 0x800) & !0xfff | register << 7 | 0x37);
        self.text.push(addi(register, register, (address << 20) as i32 >> 20));
    }

    fn load_operand(&mut self, register: u32) {
        if register != 0 && register != DIGEST {
            let offset = SCRATCH + self.rng.u32(..OPERANDS / 8) * 8;
            self.point(register, offset);
            self.text.push(register << 15 | register << 7 | 0x3003);
        }
    }

    /// `digest = rotate(digest, 7) + register`
    fn digest(&mut self, register: u32) {
        self.text.push(7 << 20 | DIGEST << 15 | DIGEST << 7 | 0x6000_5013);
        self.text.push(register << 20 | DIGEST << 15 | DIGEST << 7 | 0x33);
    }

    /// Emits `jump(offset)` with a target before or after it. Each way changes the digest.
    fn jump(&mut self, reach: i32, jump: impl Fn(i32) -> u32) {
        let size = length(jump(0)) as i32;
        let steps = self.rng.i32(1..reach / 4 - 4);
        let filler = (0..steps).map(|step| addi(DIGEST, DIGEST, step % 2000 + 1));
        if self.rng.bool() {
            self.text.push(jump(size + 4 * steps));
            self.text.extend(filler);
        } else {
            self.text.push(jal(0x6f, 4 * steps + 8));
            self.text.extend(filler);
            self.text.extend([jal(0x6f, 4 + size), jump(-4 * steps - 4)]);
        }
    }

    fn jump_register(&mut self, base: u32, offset: i32, word: u32) {
        // The lowest bit of the target must be ignored.
        let distance = 8 + length(word) as i32 + 4 + self.rng.i32(0..2);
        self.text.extend([base << 7 | 0x17, addi(base, base, distance - offset), word]);
        self.text.push(addi(DIGEST, DIGEST, 1));
    }

    fn random(&mut self, pattern: &Pattern) -> u32 {
        loop {
            let word = self.rng.u32(..) & !pattern.mask | pattern.bits;
            let word = if length(word) == 2 { word & 0xffff } else { word };
            if pattern.matches(word) && word >> 7 & 31 != DIGEST {
                return word;
            }
        }
    }

    fn emit(&mut self, pattern: &Pattern) {
        let word = self.random(pattern);
        let (rd, short_base) = (word >> 7 & 31, 8 + (word >> 7 & 7));
        let registers = match length(word) {
            4 => vec![rd, word >> 15 & 31, word >> 20 & 31],
            _ => vec![rd, word >> 2 & 31, short_base, 8 + (word >> 2 & 7)],
        };
        for &register in &registers {
            if self.rng.u8(..4) != 0 {
                self.load_operand(register);
            }
        }
        let base = self.rng.u32(1..DIGEST);
        let based = with(word, 15, 5, base);
        let middle = 2048 + self.rng.u32(..256) * 8;
        match pattern.needs {
            // qemu 7.2 counts on past bit 31 when the low word is zero, so set that bit.
            Needs::Nothing if pattern.name == "ctzw" => {
                self.text.extend([word & 31 << 15 | base << 7 | 31 << 20 | 0x2800_1013, based]);
            }
            Needs::Nothing => self.text.push(word),
            Needs::Load(size) => {
                self.point(base, middle);
                self.text.push(based & !((size - 1) << 20));
            }
            Needs::Store(size) => {
                self.point(base, middle);
                self.text.push(based & !((size - 1) << 7));
            }
            Needs::Atomic => {
                self.point(base, middle);
                if pattern.name.starts_with("sc") && self.rng.bool() {
                    self.text.push(0x1000_002f | word & 0x7000 | base << 15);
                }
                self.text.push(based);
                if pattern.name.starts_with("lr") {
                    // Ends the reservation: engines may differ on what else would.
                    self.point(base, middle ^ 8);
                    self.text.push(0x1800_302f | base << 15);
                }
            }
            Needs::ShortAccess | Needs::StackAccess => {
                self.point(
                    if pattern.needs == Needs::StackAccess { 2 } else { short_base },
                    middle,
                );
                self.text.push(word);
            }
            Needs::Branch => self.jump(4096, |offset| branch(word, offset)),
            Needs::Jump => self.jump(16384, |offset| jal(word, offset)),
            Needs::ShortBranch => self.jump(256, |offset| {
                scatter(scatter(word, 12, &[8, 4, 3], offset), 6, &[7, 6, 2, 1, 5], offset)
            }),
            Needs::ShortJump => self.jump(2048, |offset| {
                scatter(word, 12, &[11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5], offset)
            }),
            Needs::JumpRegister => {
                let offset = self.rng.i32(-2000..2000);
                self.jump_register(base, offset, with(based, 20, 12, offset as u32));
            }
            Needs::ShortJumpRegister => self.jump_register(rd, 0, word),
            Needs::Environment => unreachable!(),
        }
        for register in registers.into_iter().chain([1]) {
            self.digest(register);
        }
    }

    /// Ends by storing the registers over the scratch memory's start and writing it all out.
    fn generate(seed: u64, patterns: &[Pattern]) -> (Vec<u8>, Vec<u8>) {
        let mut program = Self { rng: Rng::with_seed(seed), text: vec![addi(DIGEST, 0, 0)] };
        (1..DIGEST).for_each(|register| program.load_operand(register));
        let mut order = patterns.repeat(if seed == 0 { 1 } else { ROUNDS });
        program.rng.shuffle(&mut order);
        order.iter().for_each(|pattern| program.emit(pattern));

        program.digest(11);
        program.point(11, 0);
        let saves = (0..32).map(|x| store_offset(x << 20 | 11 << 15 | 0x3023, x * 8));
        program.text.extend(saves);
        let (write, exit) = (addi(17, 0, 64), addi(17, 0, 93));
        program.text.extend([addi(10, 0, 1), SCRATCH | 12 << 7 | 0x37, write, ECALL]);
        program.text.extend([addi(10, 0, 0), exit, ECALL]);

        let rng = &mut program.rng;
        let edges = [0, 1, -1, i64::MIN, i64::MAX, 1 << 31, -1 << 31, (1 << 31) - 1, (1 << 32) - 1];
        let data = (0..(SCRATCH + OPERANDS) / 8).flat_map(|_| {
            let value = match rng.u8(..4) {
                0 | 1 => edges[rng.usize(..edges.len())],
                2 => rng.i64(..) >> rng.u32(..64),
                _ => rng.i64(..),
            };
            value.to_le_bytes()
        });
        (assemble(&program.text), data.collect())
    }
}

#[test]
#[ignore = "needs qemu-riscv64"]
fn random_programs_leave_the_same_registers_and_memory() {
    let mut patterns = patterns();
    patterns.retain(|pattern| pattern.needs != Needs::Environment);
    // I 50 with fence, Zifencei 1, M 13, A 22, C 31, Zba 8, Zbb 24, Zbs 8.
    assert_eq!(patterns.len(), 157);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program");
    let memory = Memory::new().unwrap();

    for seed in 0..PROGRAMS {
        let (text, data) = Program::generate(seed, &patterns);
        std::fs::write(&path, executable(TEXT, &[(TEXT, &text, 0), (DATA, &data, 0)])).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o700)).unwrap();
        let qemu = Command::new("qemu-riscv64")
            .args(["-cpu", "rv64,zba=true,zbb=true,zbs=true"])
            .arg(&path)
            .output()
            .expect("qemu-riscv64 runs");
        assert!(qemu.status.success(), "seed {seed}: {qemu:?}");

        for &(name, engine) in
            Engine::ALL.iter().filter(|(name, _)| *name != "eager" || seed < COMPILED_PROGRAMS)
        {
            let bytes = memory.map(DATA, data.len() as u64, Protection::ReadWrite);
            bytes.write(&data);
            let (exit, _) = run_with(engine, &text, &memory, &[], u64::MAX);
            assert_eq!(exit, Exit::Trap(Trap::Ecall), "seed {seed}");
            assert_eq!(qemu.stdout.len(), SCRATCH as usize);
            let differs = qemu.stdout.iter().zip(bytes.to_vec()).position(|(&a, b)| a != b);
            assert_eq!(differs, None, "seed {seed}, {name}: first byte that differs");
        }
    }
}
