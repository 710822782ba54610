//! The decoder, the bounds and the traps.

mod support;

use dpa_rv64::{Access, Code, Exit, GRANULE, Hart, Memory, Protection, Trap, host_call};
use proptest::prelude::*;
use support::isa::{Pattern, patterns};
use support::{Bare, DATA, RET, TEXT, assemble, run};

const LOAD: u32 = 0x0005_3503; // ld a0, 0(a0)
const STORE: u32 = 0x00b5_3023; // sd a1, 0(a0)

fn check_decoding(word: u32, patterns: &[Pattern], memory: &Memory) {
    let (exit, _) = run(&assemble(&[word]), memory, &[], 1);
    let refused = matches!(exit, Exit::Trap(Trap::Illegal(_)));
    let known = patterns.iter().find(|pattern| pattern.matches(word));
    assert_eq!(refused, known.is_none(), "{word:#x} is {known:?}");
}

#[test]
fn every_compressed_encoding_is_accepted_exactly_when_the_table_has_it() {
    let (patterns, memory) = (patterns(), Memory::new().unwrap());
    for half in (0..=0xffff).filter(|half| half & 3 != 3) {
        check_decoding(half, &patterns, &memory);
    }
}

proptest! {
    #[test]
    fn words_near_an_instruction_are_accepted_exactly_when_the_table_has_them(
        noise: u32,
        flipped in 2..32u32,
    ) {
        let (patterns, memory) = (patterns(), Memory::new().unwrap());
        check_decoding(noise | 3, &patterns, &memory);
        for pattern in patterns.iter().filter(|pattern| pattern.bits & 3 == 3) {
            let word = noise & !pattern.mask | pattern.bits;
            check_decoding(word, &patterns, &memory);
            check_decoding(word ^ 1 << flipped, &patterns, &memory);
        }
    }

    #[test]
    fn any_bytes_stop_within_their_fuel_and_leave_zero_alone(
        text in prop::collection::vec(any::<u8>(), 2..200),
    ) {
        let (_, hart) = run(&text, &Memory::new().unwrap(), &[], 1000);
        prop_assert!(hart.retired() <= 1000 + text.len() as u64);
        prop_assert_eq!(hart.registers.all()[0], 0);
    }

    #[test]
    fn bounds_are_exact_to_the_byte(len in 1..3 * GRANULE, offset in -16..400i64) {
        let memory = Memory::new().unwrap();
        memory.map(DATA, len, Protection::ReadWrite);
        let address = DATA.wrapping_add_signed(offset);
        let inside = offset >= 0 && offset as u64 + 8 <= len;
        prop_assert_eq!(memory.bytes(address, 8, Protection::Read).is_some(), inside);
        for (instruction, access) in [(LOAD, Access::Load), (STORE, Access::Store)] {
            let (exit, _) = run(&assemble(&[instruction, RET]), &memory, &[address], 10);
            let trap = Exit::Trap(Trap::Memory { access, address, size: 8 });
            prop_assert_eq!(exit, if inside && offset % 8 == 0 { Exit::Returned } else { trap });
        }
    }
}

#[test]
fn read_only_unmapped_and_far_addresses_trap() {
    let memory = Memory::new().unwrap();
    let returns = |instruction, address| {
        run(&assemble(&[instruction, RET]), &memory, &[address], 10).0 == Exit::Returned
    };
    memory.map(DATA, 8, Protection::Read);
    assert!(returns(LOAD, DATA));
    assert!(!returns(STORE, DATA));
    assert!(!returns(LOAD, DATA + (1 << 32)));
    memory.unmap(DATA, 8);
    assert!(!returns(LOAD, DATA));
}

#[test]
fn runaway_recursion_overflows_the_stack_and_leaves_its_callers() {
    // addi sp, sp, -16; jal ra, -4
    let code = Code::new(TEXT, &assemble(&[0xff01_0113, 0xffdf_f0ef]));
    let mut hart = Hart::default();
    hart.enter(&code, TEXT, DATA..DATA + 160).unwrap();
    let exit = hart.run(&code, &Memory::new().unwrap(), &mut Bare, 1000);
    assert_eq!(exit, Exit::Trap(Trap::StackOverflow(DATA - 16)));
    assert_eq!(hart.callers(&code).collect::<Vec<_>>(), [TEXT + 4; 10]);
    assert_eq!((hart.pc(&code), hart.retired()), (TEXT, 20));
}

#[test]
fn the_count_of_instructions_is_the_same_however_the_run_is_cut() {
    // addi a0, a0, -1; a host call; bnez a0, -8; ret
    let code = Code::new(TEXT, &assemble(&[0xfff5_0513, host_call(7), 0xfe05_1ce3, RET]));
    let memory = Memory::new().unwrap();
    for fuel in [1, 2, 1000] {
        let mut hart = Hart::default();
        hart.enter(&code, TEXT, 0..0).unwrap();
        hart.registers.arguments()[0] = 50;
        while hart.run(&code, &memory, &mut Bare, fuel) != Exit::Returned {}
        assert_eq!(hart.retired(), 3 * 50 + 1);
    }
}

#[test]
fn atomics_lose_no_update_between_host_threads() {
    let memory = Memory::new().unwrap();
    let counter = memory.map(DATA, 8, Protection::ReadWrite);
    // Each round adds one by `amoadd.d` and one by `lr.d` and `sc.d`.
    let text = assemble(&[
        0x00c5_302f,
        0x1005_32af,
        0x00c2_82b3,
        0x1855_332f,
        0xfe03_1ae3,
        0xfff5_8593,
        0xfe05_94e3,
        RET,
    ]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| run(&text, &memory, &[DATA, 100_000, 1], u64::MAX));
        }
    });
    assert_eq!(counter.to_vec(), 800_000u64.to_le_bytes());
}

#[test]
fn ctzw_of_a_zero_low_word_is_32() {
    let (_, hart) = run(&assemble(&[0x6015_151b, RET]), &Memory::new().unwrap(), &[1 << 40], 10);
    assert_eq!(hart.registers.all()[10], 32);
}
