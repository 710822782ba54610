//! A known result gives what the host call does, in every engine.

mod support;

use dpa_rv64::{
    Code, Counter, Engine, Env, Exit, Flow, Hart, KnownResult, Memory, Registers, host_call,
};
use support::encode::{addi, branch, jal};
use support::{RET, TEXT, assemble};

/// Call 0 returns a number that call 2 changes. Call 1 triples its argument.
struct Device {
    number: u64,
    calls: usize,
}

impl Env for Device {
    fn call(&mut self, call: u16, _: u64, registers: &mut Registers) -> Flow {
        let argument = registers.arguments()[0];
        self.calls += 1;
        if call == 2 {
            self.number = (self.number + argument + 1) % 331;
            let known = if self.number.is_multiple_of(5) {
                KnownResult::None
            } else {
                KnownResult::Always(self.number)
            };
            registers.set_known_result(0, known);
            let next = self.number + 1 - self.number % 2;
            registers.set_known_result(
                1,
                KnownResult::For { argument: next, result: next.wrapping_mul(3) },
            );
        }
        registers.arguments()[0] = if call == 1 { argument.wrapping_mul(3) } else { self.number };
        Flow::Continue
    }

    fn counter(&mut self, _: Counter) -> u64 {
        0
    }
}

#[test]
fn every_engine_gives_the_same_results_and_counts_and_compiled_code_makes_fewer_calls() {
    const SAVE_RETURN: u32 = 0x0000_8493; // mv s1, ra
    const RESTORE_RETURN: u32 = 0x0004_8093; // mv ra, s1
    const ADD_TO_SUM: u32 = 0x00a9_0933; // add s2, s2, a0
    let call = |instructions: i32| jal(0xef, 4 * instructions);
    let program = [
        &[SAVE_RETURN, addi(8, 0, 2000)][..],
        &[call(8), call(9), ADD_TO_SUM, call(11), addi(8, 8, -1), branch(0x0004_1063, -20)],
        &[RESTORE_RETURN, RET],
        &[host_call(0), RET, host_call(1), RET, host_call(2), RET],
        // A tail call.
        &[addi(10, 10, 1), jal(0x6f, -4 * 3)],
    ];
    let (text, memory) = (assemble(&program.concat()), Memory::new().unwrap());
    let run = |engine| {
        let code = Code::new(TEXT, &text).with_known_results([0, 1, 2]).with_engine(engine);
        let (mut hart, mut device) = (Hart::default(), Device { number: 7, calls: 0 });
        hart.enter(&code, TEXT, 0..0).unwrap();
        assert_eq!(hart.run(&code, &memory, &mut device, 1 << 20), Exit::Returned);
        ((hart.registers.all().to_vec(), hart.retired(), device.number), device.calls)
    };
    let (expected, calls) = run(Engine::Interpreter);
    assert_eq!(calls, 6000);
    for &(name, engine) in Engine::ALL {
        let (found, calls) = run(engine);
        assert_eq!(found, expected, "{name}");
        assert!(name != "eager" || (2500..5000).contains(&calls), "{calls}");
    }
}
