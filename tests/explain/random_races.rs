//! Random programs draw no race report, and do with one lock or one fence taken out.

use std::fmt::Write;

use fastrand::Rng;

use crate::cases::FOUND;
use crate::sdk::Project;
use crate::support::{assert_has, program, root};

const PROGRAMS: u64 = 40;
const FENCES: [&str; 3] = [
    "__dpa_thread_memory_fence(__DPA_RW, __DPA_RW);",
    "__dpa_thread_system_fence();",
    "__atomic_thread_fence(__ATOMIC_ACQ_REL);",
];

/// A line of a kernel, and whether the kernel races without it. `@` stands for the phase's own words.
type Line = (String, bool);

fn line(text: &str) -> Line {
    (text.into(), false)
}

fn fence(rng: &mut Rng) -> Line {
    (FENCES[rng.usize(..FENCES.len())].into(), true)
}

/// Every thread adds to a counter under a lock.
fn locked(rng: &mut Rng) -> Vec<Line> {
    let add = line(&format!("@[2] += {};", rng.u8(1..)));
    let body = match rng.u8(..3) {
        0 => vec![
            ("while (__atomic_exchange_n(@, 1, __ATOMIC_ACQUIRE)) {}".into(), true),
            add,
            line("__atomic_store_n(@, 0, __ATOMIC_RELEASE);"),
        ],
        1 => vec![
            line("while (__atomic_exchange_n(@, 1, __ATOMIC_RELAXED)) while (@[0]) {}"),
            fence(rng),
            add,
            fence(rng),
            line("__atomic_exchange_n(@, 0, __ATOMIC_RELAXED);"),
        ],
        _ => vec![
            line("uint64_t ticket = __atomic_fetch_add(@, 1, __ATOMIC_RELAXED);"),
            line("while (@[1] != ticket) {}"),
            fence(rng),
            add,
            fence(rng),
            line("@[1] = ticket + 1;"),
        ],
    };
    [vec![line(&format!("for (int i = 0; i < {}; i++) {{", rng.u8(1..4)))], body, vec![line("}")]]
        .concat()
}

/// One thread hands a word to all the others by a flag.
fn handed_over(rng: &mut Rng, threads: u32) -> Vec<Line> {
    let writer = line(&format!("if (rank == {}) {{ @[1] = 5;", rng.u32(..threads)));
    let reader = line("@[0] = 1; } else { while (!@[0]) {}");
    vec![writer, fence(rng), reader, fence(rng), line("@[2 + rank] = @[1] + 1; }")]
}

/// Each thread writes a word, and reads its neighbour's after a barrier.
fn exchanged(rng: &mut Rng) -> Vec<Line> {
    let barrier = line("__atomic_fetch_add(@, 1, __ATOMIC_RELAXED); while (@[0] < threads) {}");
    let read = line("@[8 + rank] = @[1 + (rank + 1) % threads];");
    vec![line("@[1 + rank] = rank + 1;"), fence(rng), barrier, fence(rng), read]
}

/// The kernels `whole_N` and `broken_N` of the seed N, and their number of threads.
fn kernels(seed: u64) -> (String, u32) {
    let mut rng = Rng::with_seed(seed);
    let (threads, mut lines) = (rng.u32(2..6), Vec::new());
    for phase in 0..rng.u8(2..6) {
        let new = match rng.u8(..3) {
            0 => locked(&mut rng),
            1 => handed_over(&mut rng, threads),
            _ => exchanged(&mut rng),
        };
        let words = format!("({} + {phase} * 16)", if rng.bool() { "heap" } else { "statics" });
        lines.extend(
            new.into_iter().map(|(text, is_needed)| (text.replace('@', &words), is_needed)),
        );
    }
    let needed = Vec::from_iter((0..lines.len()).filter(|&index| lines[index].1));
    let mut source = String::new();
    for (name, removed) in [("whole", None), ("broken", rng.choice(needed))] {
        writeln!(source, "__dpa_global__ void {name}_{seed}(volatile uint64_t *heap) {{").unwrap();
        source +=
            "unsigned rank = doca_dpa_dev_thread_rank(), threads = doca_dpa_dev_num_threads();\n";
        let kept = lines.iter().enumerate().filter(|(index, _)| Some(*index) != removed);
        kept.for_each(|(_, (text, _))| writeln!(source, "{text}").unwrap());
        source += "}\n";
    }
    (source, threads)
}

#[test]
#[ignore = "needs clang"]
fn a_race_is_reported_exactly_when_a_lock_or_a_fence_is_missing() {
    let (project, mut table) = (Project::new(), String::new());
    let mut source = String::from(
        "#include <doca_dpa_dev.h>\n#include <dpaintrin.h>\nstatic volatile uint64_t statics[128];\n",
    );
    for seed in 0..PROGRAMS {
        let (text, threads) = kernels(seed);
        source += &text;
        writeln!(table, "PROGRAM(whole_{seed}, {threads}) PROGRAM(broken_{seed}, {threads})")
            .unwrap();
    }
    project.write("kernels.c", &source);
    project.write("programs.h", &table);
    for level in ["-O0", "-O2"] {
        let dpacc =
            project.tool("dpacc").words("-mcpu=nv-dpa-bf3 --app-name=test_app kernels.c -o app.a");
        dpacc.arg(format!("--devicecc-options={level}")).ok();
        let compiler = program("cc")
            .in_folder(project.path(""))
            .arg(root().join("tests/explain/c/launcher.c"));
        compiler.words("-I. app.a -o launcher").words(&crate::sdk::flags()).ok();
        let ways = |seed: u64| {
            [
                ("DPA_EMU_ENGINE", "eager".into()),
                ("DPA_EMU_ENGINE", "interp".into()),
                ("DPA_EMU_SEED", seed.to_string()),
            ]
            .map(|way| (seed, way))
        };
        for (seed, (setting, value)) in (0..PROGRAMS).flat_map(ways) {
            let run = |name| {
                let launcher = program(project.path("launcher")).arg(format!("{name}_{seed}"));
                launcher.env("DPA_EMU_CHECK", "strict").env(setting, &value).arg(level)
            };
            assert_eq!(run("whole").ok().stderr, "");
            assert_has(run("broken").exits(FOUND).stderr, &["data race"]);
        }
    }
}
