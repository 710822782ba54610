//! Names the counts of one instruction as a profile's events.

use dpa_linker::DeviceCall as Call;
use dpa_profile::Counts;
use dpa_profile::Event::{self, *};
use dpa_rv64::{Access, Class, Dependence, InstructionCounts};

use crate::dpa::profiling::Counter;

const OF_LOADS: &[(Counter, Event)] = &[
    (Counter::Stack, StackLoads),
    (Counter::Static, StaticLoads),
    (Counter::Constant, ConstantLoads),
    (Counter::Window, WindowLoads),
    (Counter::L2, L2Loads),
    (Counter::L3, L3Loads),
    (Counter::Ddr, DdrLoads),
    (Counter::FirstUse, FirstLoads),
];
const OF_STORES: &[(Counter, Event)] = &[
    (Counter::Stack, StackStores),
    (Counter::Static, StaticStores),
    (Counter::Window, WindowStores),
    (Counter::L2, L2Stores),
    (Counter::L3, L3Stores),
    (Counter::Ddr, DdrStores),
    (Counter::FirstUse, L3Stores),
];
/// The cost of an atomic covers the caches.
const OF_ATOMICS: &[(Counter, Event)] = &[(Counter::Ddr, DdrLoads)];
const OF_ANY: &[(Counter, Event)] = &[
    (Counter::WindowSwitches, WindowSwitches),
    (Counter::WindowFetches, WindowFetches),
    (Counter::WindowRefetches, WindowRefetches),
    (Counter::WindowWriteBacks, WindowWriteBacks),
];

/// The event of a device call that costs more than reading a queue.
fn costly(call: Call) -> Option<Event> {
    match call {
        Call::Log | Call::Printf | Call::TraceFlush => Some(Logs),
        Call::ProducerCopy => Some(ComchCopies),
        Call::Notify | Call::EventAdd | Call::EventSet | Call::SignalSet | Call::SignalAdd => {
            Some(Posts)
        }
        _ => call.symbol().contains("_post_").then_some(Posts),
    }
}

pub fn counts_of(instruction: &InstructionCounts) -> Counts {
    let &InstructionCounts { class, dependence, executed, taken, env, .. } = instruction;
    let mut counts = Counts::from([(Instructions, executed)]);
    let (event, counters) = match class {
        Class::Jump => (Some(Jumps), &[][..]),
        Class::Multiply => (Some(Multiplies), &[][..]),
        Class::Divide => (Some(Divides), &[][..]),
        Class::Fence => (Some(Fences), &[][..]),
        Class::HostCall(_) => (Some(DeviceCalls), &[][..]),
        Class::StackAccess(Access::Store) => (Some(StackStores), &[][..]),
        Class::StackAccess(_) => (Some(StackLoads), &[][..]),
        Class::Access(Access::Load) => (Some(HeapLoads), OF_LOADS),
        Class::Access(Access::Store) => (Some(HeapStores), OF_STORES),
        Class::Access(Access::Atomic) => (Some(Atomics), OF_ATOMICS),
        Class::Branch | Class::Other => (None, &[][..]),
    };
    let wait = dependence.map(|dependence| match dependence {
        Dependence::OnPrevious => PreviousWaits,
        Dependence::OnSecondPrevious => SecondWaits,
        Dependence::ResultAwaited if class == Class::Multiply => MultiplyWaits,
        Dependence::ResultAwaited => LoadWaits,
    });
    let call = match class {
        Class::HostCall(number) => Call::ALL.get(usize::from(number)).copied().and_then(costly),
        _ => None,
    };
    [event, wait, call].into_iter().flatten().for_each(|event| counts[event] = executed);
    if let Some(in_heap @ (HeapLoads | HeapStores)) = event {
        let elsewhere = [Counter::Stack, Counter::Static, Counter::Constant, Counter::Window];
        counts[in_heap] -= elsewhere.iter().map(|&kind| env[kind as usize]).sum::<u64>();
    }
    counts[TakenBranches] = if class == Class::Branch { taken } else { 0 };
    for &(counter, event) in counters.iter().chain(OF_ANY) {
        counts[event] += env[counter as usize];
    }
    counts
}
