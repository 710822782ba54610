//! Compares each engine with single-stepping, on seeded programs that loop, call, pause and trap at
//! random.

mod support;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dpa_rv64::{
    CachedLine, Code, Counter, Effect, Engine, Env, Exit, Flow, Hart, Memory, Observation, Profile,
    Protection, RecordedAccess, Registers, host_call,
};
use fastrand::Rng;
use support::encode::{addi, branch, jal, store_offset, with};
use support::isa::{Needs, Pattern, patterns};
use support::{DATA, RET, TEXT, assemble};

const PROGRAMS: u64 = if cfg!(debug_assertions) { 300 } else { 3000 };
const INSTRUCTIONS: u64 = 3000;
const FUNCTIONS: usize = 6;
const STUBS: usize = 2;
/// Memory that can be written, memory that cannot, and the stack. Each has a register that points into it.
const AREAS: [(u64, u64, Protection, u32); 3] = [
    (DATA, 300, Protection::ReadWrite, 8),
    (DATA + 384, 100, Protection::Read, 9),
    (DATA + 4096, 512, Protection::ReadWrite, 2),
];

/// Memory that the `Env` lends by lines, and the register that points into it.
const EXTERNAL: u64 = 1 << 63;
const EXTERNAL_BASE: u32 = 3;
const LINES: usize = 4;

/// Records every callback, serves a few bytes past the first area as a device would, and holds the
/// external memory.
#[derive(PartialEq, Debug)]
struct Recorder(Vec<[u64; 4]>, Vec<[u8; CachedLine::LEN]>);

impl Recorder {
    fn external(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let offset = address.checked_sub(EXTERNAL)? as usize;
        self.1.as_flattened_mut().get_mut(offset..offset + size)
    }
}

impl Env for Recorder {
    fn call(&mut self, number: u16, site: u64, registers: &mut Registers) -> Flow {
        self.0.push([number.into(), site, registers.sp(), registers.arguments()[1]]);
        registers.arguments()[0] = self.0.len() as u64;
        // A loan of a line has ended.
        self.1.rotate_left(1);
        if self.0.len().is_multiple_of(3) { Flow::Pause } else { Flow::Continue }
    }

    fn counter(&mut self, _: Counter) -> u64 {
        self.0.len() as u64
    }

    fn load(&mut self, address: u64, size: usize) -> Option<u64> {
        let from_bytes =
            |bytes: &mut [u8]| bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        let external = self.external(address, size).map(from_bytes);
        external.or((DATA + 320..DATA + 352).contains(&address).then_some(0x80))
    }

    fn store(&mut self, address: u64, size: usize, value: u64, site: u64) -> Option<()> {
        if let Some(bytes) = self.external(address, size) {
            bytes.copy_from_slice(&value.to_le_bytes()[..size]);
            return Some(());
        }
        self.load(address, size).map(|_| self.0.push([address, size as u64, value, site]))
    }

    fn cached_line(&mut self, address: u64, _: Option<u64>) -> Option<CachedLine<'_>> {
        let index = (address - EXTERNAL) as usize / CachedLine::LEN;
        // The last line is left to `load` and `store`.
        let (lines, events) = (&mut self.1, Default::default());
        (index < LINES - 1).then_some(CachedLine { lines, index, has_evicted: false, events })
    }

    fn count_accesses(&mut self, accesses: &[RecordedAccess], counters: &mut [u64]) {
        for access in accesses {
            counters[access.counter(0)] += 1;
            counters[access.counter(1)] = counters[access.counter(1)].wrapping_add(access.address);
        }
    }
}

fn generate(rng: &mut Rng, patterns: &[Pattern]) -> Vec<u32> {
    let mut starts = vec![2 * STUBS];
    for n in 0..FUNCTIONS {
        starts.push(starts[n] + rng.usize(4..if n % 2 == 0 { 20 } else { 130 }));
    }
    let callees: Vec<_> =
        (0..STUBS).map(|stub| 2 * stub).chain(starts[..FUNCTIONS].iter().copied()).collect();
    let mut text: Vec<_> =
        (0..STUBS).flat_map(|number| [host_call(1 + 100 * number as u16), RET]).collect();
    for function in starts.windows(2) {
        while text.len() < function[1] - 1 {
            let distance = |to: usize| 4 * (to as i32 - text.len() as i32);
            let near = distance(rng.usize(function[0]..function[1]));
            let far = distance(callees[rng.usize(..callees.len())]);
            text.extend(match rng.u8(..40) {
                0 | 1 => vec![jal(0xef, far)],
                2 => vec![jal(0x6f, if rng.bool() { far } else { near })],
                3 => vec![
                    5 << 7 | 0x17,
                    with(5 << 15 | rng.u32(..2) << 7 | 0x67, 20, 12, far as u32),
                ],
                4 => vec![5 << 7 | 0x17, addi(5, 5, far), 5 << 15 | rng.u32(..2) << 7 | 0x67],
                5 => vec![addi(2, 2, 16 * rng.i32(-4..4))],
                6 => vec![addi(8, 8, rng.i32(-2..3) << rng.u32(2..4))],
                7 => vec![if rng.bool() { RET } else { 0xc020_2573 }],
                _ => vec![instruction(rng, patterns, near)],
            });
        }
        text.truncate(function[1] - 1);
        text.push(RET);
    }
    text
}

fn instruction(rng: &mut Rng, patterns: &[Pattern], near: i32) -> u32 {
    let wants_arithmetic = rng.bool();
    let fits = |pattern: &&Pattern| {
        pattern.bits & 3 == 3 && (pattern.needs == Needs::Nothing) == wants_arithmetic
    };
    let pattern = rng.choice(patterns.iter().filter(fits).collect::<Vec<_>>()).unwrap();
    // Some are in host registers and some are not, and an instruction often has one twice.
    let mut register =
        || [0, 6, 10, 10, 10, 11, 11, 12, 16, 17, 18, 28, 28, 29, 30, 31][rng.usize(..16)];
    let fields = register() << 7 | register() << 15 | register() << 20 | rng.u32(..) << 25;
    let word = fields & !pattern.mask | pattern.bits;
    let based = with(word, 15, 5, AREAS.get(rng.usize(..4)).map_or(EXTERNAL_BASE, |area| area.3));
    let mut offset =
        |size: u32| (rng.i32(-40..80) & -(size as i32) | i32::from(rng.u8(..30) == 0)) as u32;
    match pattern.needs {
        Needs::Load(size) => with(based, 20, 12, offset(size)),
        Needs::Store(size) => store_offset(based, offset(size)),
        Needs::Atomic => based,
        Needs::Branch => branch(word, near),
        Needs::Nothing => word,
        _ => addi(10, 0, 1),
    }
}

/// The address spaces of two machines. All programs share them, since qemu-user is slow to reserve one.
type Memories = [Memory; 2];

fn memories() -> Memories {
    [(); 2].map(|()| Memory::new().unwrap())
}

struct Machine<'a> {
    code: Code,
    memory: &'a Memory,
    hart: Hart,
    env: Recorder,
}

impl<'a> Machine<'a> {
    fn new(text: &[u32], engine: Engine, memory: &'a Memory) -> Self {
        let code = Code::new(TEXT, &assemble(text)).with_engine(engine);
        for (address, len, protection, _) in AREAS {
            memory.map(address, len, protection).fill(0xc3);
        }
        Self {
            code,
            memory,
            hart: Hart::default(),
            env: Recorder(Vec::new(), vec![[0x96; _]; LINES]),
        }
    }

    fn enter(&mut self, address: u64, mut registers: [u64; 32]) {
        self.hart.enter(&self.code, address, AREAS[2].0..AREAS[2].0 + 448).unwrap();
        registers[1..3].copy_from_slice(&self.hart.registers.all()[1..3]);
        (registers[8], registers[9]) = (DATA + 256, AREAS[1].0 + 32);
        // One instruction may meet both kinds of memory.
        let is_external = !registers[31].is_multiple_of(4);
        registers[EXTERNAL_BASE as usize] = if is_external { EXTERNAL } else { DATA } + 128;
        self.hart.registers.set_all(&registers);
        self.hart.start_profile(address as u32);
    }

    fn with_profile(
        self,
        boundaries: &[u64],
        filtered: std::ops::Range<u32>,
    ) -> (Self, Arc<Profile>) {
        let profile = Arc::new(Profile::new(&self.code, boundaries.iter().copied(), filtered));
        (Self { code: self.code.with_profile(profile.clone()), ..self }, profile)
    }

    fn state(&self) -> impl PartialEq + std::fmt::Debug {
        let bytes = AREAS.map(|(address, len, ..)| {
            self.memory.bytes(address, len, Protection::Read).unwrap().to_vec()
        });
        (
            self.hart.pc(&self.code),
            self.hart.retired(),
            self.hart.registers.all(),
            // Past the depth that a stack allows, the oldest records are overwritten.
            self.hart.callers(&self.code).take(256).collect::<Vec<_>>(),
            &self.env,
            bytes,
        )
    }

    /// Single-steps to where the other machine stopped, after `retired` instructions and with
    /// `exit`.
    fn catch_up(&mut self, retired: u64, exit: Exit) -> Exit {
        while self.hart.retired() < retired || exit != Exit::OutOfFuel {
            if let Some(exit) = self.hart.step(&self.code, self.memory, &mut self.env) {
                return exit;
            }
            assert!(self.hart.retired() <= retired);
        }
        Exit::OutOfFuel
    }
}

/// Returns how many regions were compiled, and the kinds of exit that were met.
fn compare(
    seed: u64,
    engine: Engine,
    patterns: &[Pattern],
    memories: &Memories,
) -> (usize, [usize; 3]) {
    let rng = &mut Rng::with_seed(seed);
    let text = generate(rng, patterns);
    let (mut tested, mut reference) = (
        Machine::new(&text, engine, &memories[0]),
        Machine::new(&text, Engine::Interpreter, &memories[1]),
    );
    let entries = [(); 3].map(|()| TEXT + 4 * rng.u64(4..text.len() as u64));
    let (mut exit, mut exits) = (Exit::Returned, [0; 3]);
    for _ in 0..INSTRUCTIONS / 10 {
        if exit != Exit::Paused && (exit != Exit::OutOfFuel || rng.u8(..8) == 0) {
            let registers = std::array::from_fn(|_| (rng.i64(..) >> rng.u32(..64)) as u64);
            let entry = entries[rng.usize(..3)];
            tested.enter(entry, registers);
            reference.enter(entry, registers);
        }
        let (Machine { code, memory, hart, env }, fuel) = (&mut tested, rng.u64(1..200));
        exit = match rng.bool() {
            true => hart.run(code, memory, env, fuel),
            false => hart.run_typed(code, memory, env, fuel),
        };
        assert_eq!(reference.catch_up(tested.hart.retired(), exit), exit, "seed {seed}");
        assert_eq!(tested.state(), reference.state(), "seed {seed}");
        exits[[Exit::Returned, Exit::Paused].iter().position(|kind| *kind == exit).unwrap_or(2)] +=
            1;
    }
    (tested.code.compiled(), exits)
}

#[test]
fn the_engines_agree_on_results_traps_calls_and_counts() {
    let (patterns, memories) = (patterns(), memories());
    for &(name, engine) in Engine::ALL {
        let runs: Vec<_> =
            (0..PROGRAMS).map(|seed| compare(seed, engine, &patterns, &memories)).collect();
        assert!((0..3).all(|kind| runs.iter().any(|(_, exits)| exits[kind] > 0)));
        assert!(name != "eager" || runs.iter().all(|&(compiled, _)| compiled > 0));
    }
}

/// For each address: how often it has retired, and the sum of the addresses that it has accessed.
type Tally = BTreeMap<u64, (u64, u64)>;

/// Steps a machine that has no profile to where another has stopped, and tallies each instruction.
fn tally_to(machine: &mut Machine, retired: u64, exit: Exit, tally: &mut Tally) {
    let Machine { code, memory, hart, env } = machine;
    while hart.retired() < retired || exit != Exit::OutOfFuel {
        let (site, effect, before) = (hart.pc(code), hart.effect(code), hart.retired());
        let stopped = hart.step(code, memory, env);
        if hart.retired() > before {
            let (count, sum) = tally.entry(site).or_default();
            *count += 1;
            if let Some(Effect::Memory { address, .. }) = effect {
                *sum = sum.wrapping_add(address);
            }
        }
        if stopped.is_some() {
            return;
        }
    }
}

#[test]
fn a_profile_counts_what_stepping_does_and_has_the_same_contexts_under_each_engine() {
    let (patterns, memories) = (patterns(), [(); 3].map(|()| Memory::new().unwrap()));
    let mut deepest = 0;
    for (seed, &(_, engine)) in (0..PROGRAMS).zip(Engine::ALL.iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let text = generate(rng, &patterns);
        let mut anywhere = || TEXT + 4 * rng.u64(..text.len() as u64);
        // These cut through the real functions and stubs too.
        let (boundaries, entries) = ([(); 12].map(|()| anywhere()), [(); 3].map(|()| anywhere()));
        let filtered = if seed % 2 == 0 { DATA as u32..DATA as u32 + 384 } else { 0..0 };
        let new = |engine, which: usize| Machine::new(&text, engine, &memories[which]);
        let (mut tested, profile) = new(engine, 0).with_profile(&boundaries, filtered.clone());
        let (mut stepped, stepped_profile) =
            new(Engine::Interpreter, 1).with_profile(&boundaries, filtered.clone());
        let (mut plain, mut tally) = (new(Engine::Interpreter, 2), Tally::new());
        let mut exit = Exit::Returned;
        for _ in 0..INSTRUCTIONS / 20 {
            if exit != Exit::Paused && (exit != Exit::OutOfFuel || rng.u8(..8) == 0) {
                let registers = std::array::from_fn(|_| (rng.i64(..) >> rng.u32(..64)) as u64);
                let entry = entries[rng.usize(..3)];
                for machine in [&mut tested, &mut stepped, &mut plain] {
                    machine.enter(entry, registers);
                }
            }
            let fuel = rng.u64(1..200) * if rng.u8(..40) == 0 { 10 } else { 1 };
            exit = tested.hart.run_typed(&tested.code, tested.memory, &mut tested.env, fuel);
            assert_eq!(stepped.catch_up(tested.hart.retired(), exit), exit, "seed {seed}");
            tally_to(&mut plain, tested.hart.retired(), exit, &mut tally);
            assert_eq!(tested.state(), plain.state(), "seed {seed}");
        }
        let contexts = profile.contexts(Duration::ZERO).unwrap();
        assert!(contexts == stepped_profile.contexts(Duration::ZERO).unwrap(), "seed {seed}");
        let mut counted = Tally::new();
        for it in contexts.iter().flat_map(|context| &context.instructions) {
            let (count, sum) = counted.entry(it.address).or_default();
            *count += it.executed;
            *sum = match it.class {
                dpa_rv64::Class::StackAccess(_) => tally[&it.address].1,
                _ if !filtered.is_empty() => tally[&it.address].1,
                _ => sum.wrapping_add(it.env[1]),
            };
        }
        assert_eq!(counted, tally, "seed {seed}");
        let depth =
            |at| std::iter::successors(Some(at), |&at: &usize| Some(contexts[at].caller?.0));
        deepest = (0..contexts.len()).map(|at| depth(at).count()).fold(deepest, usize::max);
    }
    assert!(deepest > 3, "{deepest}");
}

/// Returns how many accesses were observed.
#[cfg(feature = "jit")]
fn compare_observed(seed: u64, patterns: &[Pattern], memories: &Memories) -> usize {
    let rng = &mut Rng::with_seed(seed);
    let text = generate(rng, patterns);
    let (mut tested, mut reference) = (
        Machine::new(&text, Engine::Eager, &memories[0]),
        Machine::new(&text, Engine::Interpreter, &memories[1]),
    );
    let (mut has_ended, mut count) = (true, 0);
    for _ in 0..INSTRUCTIONS / 10 {
        if has_ended {
            let registers = std::array::from_fn(|_| (rng.i64(..) >> rng.u32(..64)) as u64);
            let entry = TEXT + 4 * rng.u64(4..text.len() as u64);
            tested.enter(entry, registers);
            reference.enter(entry, registers);
        }
        let (mut seen, mut expected, fuel) = (Vec::new(), Vec::new(), rng.u64(1..200));
        let mut observer = |Observation { access, address, size, site, caller, .. }| {
            let accepts = rng.u8(..8) != 0;
            seen.extend(accepts.then_some((access, address, size, site, caller)));
            accepts
        };
        tested.hart.run_observed(&tested.code, tested.memory, &mut observer, fuel);
        let Machine { code, memory, hart, env } = &mut reference;
        while hart.retired() < tested.hart.retired() {
            assert_eq!(hart.ordering(code), None, "seed {seed}");
            let (site, effect) = (hart.pc(code), hart.effect(code));
            assert_eq!(hart.step(code, memory, env), None, "seed {seed}");
            if let Some(Effect::Memory { access, address, size, .. }) = effect {
                expected.push((access, address, size, site, hart.callers(code).next()));
            }
        }
        assert_eq!((&seen, tested.state()), (&expected, reference.state()), "seed {seed}");
        count += seen.len();
        let [exit, other] =
            [&mut tested, &mut reference].map(|it| it.hart.step(&it.code, it.memory, &mut it.env));
        assert_eq!(exit, other, "seed {seed}");
        has_ended = !matches!(exit, None | Some(Exit::Paused)) || rng.u8(..32) == 0;
    }
    count
}

#[test]
#[cfg(feature = "jit")]
fn an_observed_run_shows_each_access_that_stepping_makes() {
    let (patterns, memories) = (patterns(), memories());
    let count: usize = (0..PROGRAMS).map(|seed| compare_observed(seed, &patterns, &memories)).sum();
    assert!(count > 10 * PROGRAMS as usize, "{count}");
}

#[test]
#[cfg(feature = "jit")]
fn a_hot_loop_is_compiled_while_it_runs_and_a_cold_one_is_not() {
    let text = [addi(10, 10, -1), branch(10 << 15 | 0x1063, -4), RET];
    let memory = Memory::new().unwrap();
    let mut machine = Machine::new(&text, Engine::Jit, &memory);
    let mut count_down = |turns: u64| {
        let before = machine.hart.retired();
        machine.enter(TEXT, [turns; 32]);
        assert_eq!(
            machine.hart.run(&machine.code, machine.memory, &mut machine.env, u64::MAX),
            Exit::Returned
        );
        assert_eq!(machine.hart.retired() - before, 2 * turns + 1);
        machine.code.compiled()
    };
    assert_eq!(count_down(1000), 0);
    assert_eq!(count_down(1_000_000), 1);
    count_down(1_000_000);
}
