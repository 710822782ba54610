//! Measures the profiler's costs. Each is the cycles that one event adds to those of its instruction.

use doca::comch::FromDpa;
use doca::{Dpa, Lend, Result};
use dpa_probe_kernels::timing::*;
use dpa_profile::{Cycles, THREADS_PER_CORE, Timings};

use crate::experiments::{Experiment, Needs, Run};
use crate::rig::{LIMIT, Rig, host_memory};

const SAMPLES: usize = 7;
const LINE_WORDS: usize = 8;
/// The lines of a working set that each level holds, and no smaller one.
const IN_L1: usize = 8;
const IN_L2: usize = 2 << 10;
const IN_L3: usize = 36 << 10;
const IN_DDR: usize = 256 << 10;

const fn time(
    id: &'static str,
    question: &'static str,
    time: fn(&Rig) -> Result<Timings>,
) -> Experiment {
    Experiment::new(id, question, "it can be timed", Run::Time(time))
}

pub const ALL: &[Experiment] = &[
    time("time-pipeline", "What do instructions, branches and stalls cost?", pipeline),
    time("time-l2", "What do loads and stores cost that miss L1?", l2),
    time("time-l3-and-ddr", "What do they cost beyond L2?", l3_and_ddr).needs(Needs::WholeCard),
    time("time-window", "What do fences, a window's lines and a log message cost?", window),
    time("time-calls", "What do a poll and a post cost?", calls),
    time("time-comch-copy", "What does a Comch copy cost?", comch_copy),
    time(
        "time-shared-core",
        "For how long does an instruction take up a core of 16 threads?",
        shared_core,
    ),
    time("time-window-switch", "What does a switch between windows cost?", window_switch)
        .needs(Needs::WholeCard),
];

/// Measures several times, and gives each cost's range without its least and its greatest sample.
fn sample<const N: usize>(
    names: [&str; N],
    mut measure: impl FnMut() -> Result<[f64; N]>,
) -> Result<Timings> {
    let samples = (0..SAMPLES).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    let range = |(index, name): (usize, &str)| {
        let mut sorted = Vec::from_iter(
            samples.iter().map(|sample| (sample[index].max(0.0) * 100.0).round() / 100.0),
        );
        sorted.sort_by(f64::total_cmp);
        (name.into(), Cycles { low: sorted[1], high: sorted[SAMPLES - 2] })
    };
    Ok(Timings(names.into_iter().enumerate().map(range).collect()))
}

fn pipeline(rig: &Rig) -> Result<Timings> {
    const ROUNDS: u32 = 2000;
    let dpa = rig.dpa()?;
    let word = dpa.alloc(1)?;
    let names = [
        "instruction",
        "taken_jump",
        "wait_for_previous",
        "wait_for_second",
        "load",
        "wait_for_load",
        "multiply",
        "wait_for_multiply",
        "divide",
        "atomic",
    ];
    sample(names, || {
        let whole =
            |block| dpa.rpc(TIME_BLOCK, (block, ROUNDS, word.handle())).map(|cycles| cycles as f64);
        let empty = whole(BLOCK_EMPTY)?;
        let each =
            |block| whole(block).map(|cycles| (cycles - empty) / f64::from(ROUNDS * REPEATS));
        let (one, load, multiply) =
            (each(BLOCK_INDEPENDENT)?, each(BLOCK_LOAD)?, each(BLOCK_MULTIPLY)?);
        Ok([
            one,
            each(BLOCK_TAKEN)? - one,
            each(BLOCK_CHAIN)? - one,
            each(BLOCK_TWO_CHAINS)? - 2.0 * one,
            load - one,
            each(BLOCK_LOAD_CHAIN)? - load,
            multiply - one,
            each(BLOCK_MULTIPLY_CHAIN)? - multiply,
            each(BLOCK_DIVIDE)? - one,
            each(BLOCK_ATOMIC)? - one,
        ])
    })
}

/// The cycles of a step of a pointer chase through `lines` in a random order, after so many passes.
fn chase(dpa: &Dpa, lines: usize, earlier_passes: u64) -> Result<f64> {
    let memory = dpa.alloc::<u64>(lines * LINE_WORDS)?;
    let (mut order, mut words) = (Vec::from_iter(0..lines), vec![0; memory.len()]);
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    for (line, next) in order.iter().zip(order.iter().cycle().skip(1)) {
        words[line * LINE_WORDS] = memory.as_raw() + (next * LINE_WORDS * 8) as u64;
    }
    // One owner saw larger copies corrupted, and a wrong pointer would fault.
    for (start, part) in (0..).step_by(8192).zip(words.chunks(8192)) {
        memory.write(start, part)?;
    }
    let steps = IN_L2 as u64;
    Ok(dpa.rpc(TIME_CHASE, (memory.as_raw(), earlier_passes * lines as u64, steps))? as f64
        / steps as f64)
}

/// The cycles that a load and a store take more in a working set of `lines` than in L1.
fn misses(dpa: &Dpa, lines: usize) -> Result<[f64; 2]> {
    let store = |lines: usize| -> Result<f64> {
        let memory = dpa.alloc(lines * LINE_WORDS)?;
        Ok(dpa.rpc(TIME_STORES, (memory.handle(),))? as f64 / lines as f64)
    };
    Ok([chase(dpa, lines, 1)? - chase(dpa, IN_L1, 1)?, store(lines)? - store(IN_L1)?])
}

fn l2(rig: &Rig) -> Result<Timings> {
    let dpa = rig.dpa()?;
    sample(["first_load", "l2_load", "l2_store"], || {
        let [load, store] = misses(&dpa, IN_L2)?;
        Ok([chase(&dpa, IN_L2, 0)? - chase(&dpa, IN_L1, 1)?, load, store])
    })
}

/// This evicts what other users of the card have in its caches.
fn l3_and_ddr(rig: &Rig) -> Result<Timings> {
    let dpa = rig.dpa()?;
    let mut timings = sample(["l3_load", "l3_store"], || misses(&dpa, IN_L3))?;
    timings.0.extend(sample(["ddr_load", "ddr_store"], || misses(&dpa, IN_DDR))?.0);
    Ok(timings)
}

/// Gives the cycles of one round of a `STEP_` constant, of so many.
fn step_timer(rig: &Rig) -> Result<impl Fn(u32, u32) -> Result<f64>> {
    let dpa = rig.dpa()?;
    let (first, second) =
        (host_memory(dpa.device(), &[0u64; 8])?, host_memory(dpa.device(), &[0u64; 8])?);
    Ok(move |step, rounds| {
        let whole = |step| dpa.rpc(TIME_STEP, (step, rounds, first.handle(), second.handle()));
        Ok((whole(step)? as f64 - whole(STEP_NOTHING)? as f64) / f64::from(rounds))
    })
}

fn window(rig: &Rig) -> Result<Timings> {
    let step = step_timer(rig)?;
    let mut timings = sample(["fence", "window_fetch", "window_write_back", "log"], || {
        let fence = step(STEP_FENCES, 1000)? / 2.0;
        Ok([
            fence,
            step(STEP_FETCH, 1000)? - fence,
            step(STEP_WRITE_BACK, 1000)? - fence,
            step(STEP_LOG, 1)?,
        ])
    })?;
    // A message below the log's level costs no more than its call.
    timings.0.entry("log".into()).and_modify(|cycles| cycles.low = 0.0);
    Ok(timings)
}

fn window_switch(rig: &Rig) -> Result<Timings> {
    let step = step_timer(rig)?;
    sample(["window_switch"], || Ok([step(STEP_SWITCH, 100)? / 2.0]))
}

fn calls(rig: &Rig) -> Result<Timings> {
    const ROUNDS: u32 = 16;
    sample(["device_call", "post"], || {
        let (a, b) = rig.pair()?;
        b.post_receives(ROUNDS, 8)?;
        let each = |call| {
            a.dpa.rpc(TIME_CALLS, (a.port, call, ROUNDS)).map(|it| it as f64 / f64::from(ROUNDS))
        };
        let (nothing, poll, post) = (each(CALL_NOTHING)?, each(CALL_POLL)?, each(CALL_POST)?);
        a.take(ROUNDS as usize)?;
        Ok([poll - nothing, post - poll])
    })
}

/// Many more copies than the queue holds, so that each must wait for an earlier one to end.
fn comch_copy(rig: &Rig) -> Result<Timings> {
    const COPIES: u64 = 1000;
    let dpa = rig.dpa()?;
    let (to, from) =
        (host_memory(dpa.device(), &[0u8; 128])?, host_memory(dpa.device(), &[0u8; 128])?);
    let (queue, out) = (FromDpa::new(&dpa, 64)?, dpa.alloc(1)?);
    sample(["comch_copy"], || {
        let launch = dpa.launch(TIME_COPIES, 1);
        let arguments =
            (launch.lend(&queue), launch.lend(&to), launch.lend(&from), COPIES, launch.lend(&out));
        let launched = launch.start(arguments)?;
        (0..COPIES).try_for_each(|_| queue.receive().wait(LIMIT).map(drop))?;
        launched.wait(LIMIT)?;
        Ok([out.to_vec()?[0] as f64 / COPIES as f64])
    })
}

/// The threads of a launch are taken to fill one core first.
fn shared_core(rig: &Rig) -> Result<Timings> {
    const ROUNDS: u32 = 5000;
    let dpa = rig.dpa()?;
    let out = dpa.alloc::<u64>(THREADS_PER_CORE as usize)?;
    sample(["core_issue"], || {
        let launch = dpa.launch(TIME_BLOCK_TOGETHER, THREADS_PER_CORE);
        launch.start((ROUNDS, launch.lend(&out)))?.wait(LIMIT)?;
        let slowest = out.to_vec()?.into_iter().max().unwrap_or(0);
        Ok([slowest as f64 / f64::from(ROUNDS * REPEATS * THREADS_PER_CORE)])
    })
}
