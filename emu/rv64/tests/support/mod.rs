//! What the engine's tests share.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod elf;
pub mod encode;
pub mod isa;

use dpa_rv64::{Code, Counter, Engine, Env, Exit, Flow, Hart, Memory, Registers};

pub const TEXT: u64 = 0x4000_0000;
pub const DATA: u64 = 0x5000_0000;
pub const RET: u32 = 0x0000_8067;

/// Pauses at every host call, and has counters that stand still.
pub struct Bare;

impl Env for Bare {
    fn call(&mut self, _: u16, _: u64, _: &mut Registers) -> Flow {
        Flow::Pause
    }

    fn counter(&mut self, _: Counter) -> u64 {
        0
    }
}

/// Machine code, with each instruction as long as its low bits say.
pub fn assemble(instructions: &[u32]) -> Vec<u8> {
    let bytes = |&word: &u32| word.to_le_bytes().into_iter().take(length(word));
    instructions.iter().flat_map(bytes).collect()
}

pub fn length(instruction: u32) -> usize {
    if instruction & 3 == 3 { 4 } else { 2 }
}

/// Runs `text` with no stack until it stops or has used `fuel`.
pub fn run(text: &[u8], memory: &Memory, arguments: &[u64], fuel: u64) -> (Exit, Hart) {
    run_with(Engine::Interpreter, text, memory, arguments, fuel)
}

pub fn run_with(
    engine: Engine,
    text: &[u8],
    memory: &Memory,
    arguments: &[u64],
    fuel: u64,
) -> (Exit, Hart) {
    let code = Code::new(TEXT, text).with_engine(engine);
    let mut hart = Hart::default();
    hart.enter(&code, TEXT, 0..0).unwrap();
    hart.registers.arguments()[..arguments.len()].copy_from_slice(arguments);
    (hart.run(&code, memory, &mut Bare, fuel), hart)
}
