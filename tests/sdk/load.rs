//! Kernels under load: many launches, much allocation, and threads that spin on memory.

use std::path::PathBuf;

use crate::sdk::{Project, source};
use crate::support::{assert_has, program};

fn built(project: &Project, optimisation: &str) -> PathBuf {
    project.dpacc().arg(source("load_dev.c")).words(optimisation).words("-o app.a").ok();
    project.host("load", "app.a")
}

#[test]
#[ignore = "needs clang"]
fn launches_queue_and_freed_heap_goes_back() {
    let project = Project::new();
    let load = built(&project, "-O2");
    for part in ["backlog", "later-launch", "heap"] {
        assert_eq!(program(&load).arg(part).ok().stderr, "", "{part}");
    }
}

#[test]
#[ignore = "needs clang"]
fn a_spin_gives_way_and_one_in_vain_is_a_stall() {
    for optimisation in ["-O0", "-O2"] {
        let project = Project::new();
        let load = built(&project, optimisation);
        let run = |part| program(&load).arg(part).env("DPA_EMU_STALL", "0.2");
        for (name, value) in
            [("DPA_EMU_CHECK", "default"), ("DPA_EMU_CHECK", "strict"), ("DPA_EMU_SEED", "1")]
        {
            assert_eq!(run("lock").env(name, value).ok().stderr, "");
            let report = run("spin").env(name, value).start().until_it_says("`spin_in_vain`");
            assert_has(report, &["load_dev.c:", "spins on the memory"]);
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn own_sections_weak_symbols_complex_numbers_and_element_details_work() {
    let project = Project::new();
    let load = built(&project, "-O2");
    assert_eq!(program(&load).arg("unusual").ok().stderr, "");
    assert_eq!(program(&load).arg("elements").ok().stdout, "failed at line 0\n");
}
