//! The table of costs. Nothing in it was measured by this project: each figure names its public source.

use serde::{Deserialize, Serialize};

use crate::Event::{self, *};
use crate::Timings;

/// The clock of a BlueField-3's DPA (gespel/Masterarbeit 8529856, `experiments/hashing`).
pub const CYCLES_PER_MICROSECOND: f64 = 1800.0;

/// A range of the DPA's cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cycles {
    /// The least.
    pub low: f64,
    /// The most.
    pub high: f64,
}

/// What each of some events adds to the time of one thread that has its core to itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Cost {
    /// Its key in [`Timings`].
    pub name: &'static str,
    /// The events that it is charged for.
    pub events: &'static [Event],
    /// The alternatives that the evidence allows: one for each reading of the pipeline, or else the two ends of a range.
    pub cycles: Vec<f64>,
    /// Where the figure is from.
    pub source: &'static str,
}

/// The costs of all events.
#[derive(Clone, Debug, PartialEq)]
pub struct Costs {
    /// These depend on each other, so an estimate takes the same alternative of each.
    pub pipeline: Vec<Cost>,
    /// These are independent.
    pub others: Vec<Cost>,
    /// The cycles for which each instruction takes up the core that threads share.
    pub core_issue: Cost,
}

type Row<const N: usize> = (&'static str, &'static [Event], [f64; N], &'static str);

const MEASURED: &str = "measured by `cargo dpa probe`";
const HASH_LOOP: &str =
    "fitted to 63 cycles a round of a hash loop (gespel/Masterarbeit 8529856, experiments/hashing)";
const CHASE: &str = "fitted to 10 ns a step of a pointer chase in L1 (SwCC, ATC 2025)";
const MULTIPLY: &str = "about 8 cycles, by a comment with no data (gespel/Masterarbeit 8529856)";
const LOADS: &[Event] = &[StackLoads, HeapLoads, StaticLoads, ConstantLoads, WindowLoads];

/// The public figures do not fix the pipeline, and these three readings all fit them:
///
/// 1. Each instruction takes 2 cycles, and a taken branch 15.
/// 2. One instruction issues each cycle, its result takes 3, and a taken branch 10.
/// 3. One issues every 2 cycles, its result takes 3, and a taken branch costs no more.
const PIPELINE: [Row<3>; 8] = [
    ("instruction", &[Instructions], [2.0, 1.0, 2.0], HASH_LOOP),
    ("taken_jump", &[TakenBranches, Jumps], [13.0, 9.0, 0.0], HASH_LOOP),
    ("wait_for_previous", &[PreviousWaits], [0.0, 2.0, 1.0], HASH_LOOP),
    ("wait_for_second", &[SecondWaits], [0.0, 1.0, 0.0], HASH_LOOP),
    ("load", LOADS, [0.0; 3], CHASE),
    ("wait_for_load", &[LoadWaits], [0.0, 5.0, 11.0], CHASE),
    ("multiply", &[Multiplies], [6.0, 0.0, 0.0], MULTIPLY),
    ("wait_for_multiply", &[MultiplyWaits], [0.0, 7.0, 6.0], MULTIPLY),
];

/// The names of the costs that [`Timings`] must have.
pub const PIPELINE_COSTS: [&str; PIPELINE.len()] = {
    let (mut names, mut index) = ([""; _], 0);
    while index < names.len() {
        (names[index], index) = (PIPELINE[index].0, index + 1);
    }
    names
};

const STORE: &str = "no public figure: from nothing, if stores are buffered, to the cost of a load";

/// The low end of a cache's cost is less the hit in L1, and less the 19% that DPA-Store gained by overlapping loads.
#[rustfmt::skip]
const OTHERS: [Row<2>; 15] = [
    ("divide", &[Divides], [52.0, 87.0], "about 70 cycles, by a remark with no data (gespel/Masterarbeit d6918c2), and a quarter either way"),
    ("l2_load", &[L2Loads], [40.0, 66.0], "62 to 66 cycles (RC4ML/BenchBF3 b703817, dpa_refactor_ddio). That its clusters are L2, L3 and DDR is inferred"),
    ("l3_load", &[L3Loads], [85.0, 131.0], "127 to 131 cycles (RC4ML/BenchBF3 b703817), and 115 (DPA-Store, OSDI 2026)"),
    ("ddr_load", &[DdrLoads], [440.0, 944.0], "568 to 944 cycles (RC4ML/BenchBF3 b703817); 540 (SwCC) and 837 (DPA-Store)"),
    ("first_load", &[FirstLoads], [40.0, 131.0], "inferred: what the host has copied lies in L2 or L3, as received packets do (DPA-Store)"),
    ("l2_store", &[L2Stores], [0.0, 66.0], STORE),
    ("l3_store", &[L3Stores], [0.0, 131.0], STORE),
    ("ddr_store", &[DdrStores], [0.0, 944.0], STORE),
    ("atomic", &[Atomics], [16.0, 131.0], "no public figure: taken to cost as much as a load from L1 to L3"),
    ("fence", &[Fences], [0.0, 66.0], "no public figure: taken to cost up to a load from L2"),
    ("window_switch", &[WindowSwitches], [1080.0, 3060.0], "1.7 us a load, with or without its fetch (choibar/DPUMesh 629bc74, mux_probe)"),
    ("device_call", &[DeviceCalls], [5.0, 108.0], "from a few instructions (assumed) to a Comch poll's 0.06 us (jukebox03/thrift_dpumesh_extended 2587376, bench.md). Only the order of magnitude"),
    ("post", &[Posts], [150.0, 1260.0], "up to half of the 2520 cycles of an RDMA echo with two posts (rayandrew/buddy 01163bd). The low end is assumed. Only the order of magnitude"),
    ("comch_copy", &[ComchCopies], [3100.0, 3834.0], "from 1.8 us with its loop (jukebox03/DPUmesh cdca8ae) to 2.13 us (jukebox03/thrift_dpumesh_extended 2587376)"),
    ("log", &[Logs], [0.0, 1_840_000.0], "no direct figure. The high end is inferred: a launch that logged one line took 1 ms longer than another that did not (shaunakgalvankar/semantic-router 8132970)"),
];

const WRITE_BACK: &str = "from 0.3 GB/s to the Arm cores (gespel/Masterarbeit ce54b15, docs/rdma.md) to the cost of a fetch (assumed)";

#[rustfmt::skip]
const WINDOW_ON_HOST: [Row<2>; 2] = [
    ("window_fetch", &[WindowFetches], [950.0, 1980.0], "0.53 to 0.81 us (choibar/DPUMesh 629bc74), and 0.8 to 1.1 us (jukebox03/thrift_dpumesh_extended 2587376)"),
    ("window_write_back", &[WindowWriteBacks], [380.0, 1980.0], WRITE_BACK),
];
#[rustfmt::skip]
const WINDOW_ON_DPU: [Row<2>; 2] = [
    ("window_fetch", &[WindowFetches], [315.0, 600.0], "404 and 593 cycles from the Arm cores' memory (RC4ML/BenchBF3 b703817)"),
    ("window_write_back", &[WindowWriteBacks], [380.0, 600.0], WRITE_BACK),
];
#[rustfmt::skip]
const CORE_ISSUE: Row<2> = ("core_issue", &[Instructions], [1.0, 1.0], "assumed: a core issues one instruction a cycle");

impl<const N: usize> From<Row<N>> for Cost {
    fn from((name, events, cycles, source): Row<N>) -> Self {
        Self { name, events, cycles: cycles.into(), source }
    }
}

impl Costs {
    /// The costs that card owners have published, for a program on a server or on the DPU.
    pub fn public(is_on_dpu: bool) -> Self {
        let window = if is_on_dpu { WINDOW_ON_DPU } else { WINDOW_ON_HOST };
        Self {
            pipeline: PIPELINE.map(Cost::from).into(),
            others: window.into_iter().chain(OTHERS).map(Cost::from).collect(),
            core_issue: CORE_ISSUE.into(),
        }
    }

    /// Replaces each cost that has been measured on a card.
    #[must_use]
    pub fn with_timings(mut self, timings: &Timings) -> Self {
        for cost in self.pipeline.iter_mut().chain(&mut self.others).chain([&mut self.core_issue]) {
            if let Some(measured) = timings.0.get(cost.name) {
                (cost.cycles, cost.source) = (vec![measured.low, measured.high], MEASURED);
            }
        }
        self
    }

    /// Every cost.
    pub fn all(&self) -> impl Iterator<Item = &Cost> {
        self.pipeline.iter().chain(&self.others).chain([&self.core_issue])
    }
}
