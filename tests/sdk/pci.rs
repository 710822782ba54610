//! DMA, Comch and sync events over PCI, as C programs see them.

use std::collections::BTreeSet;

use crate::sdk::Project;
use crate::support::{assert_has, program};

#[test]
#[ignore = "needs pkg-config"]
fn dma_pools_and_graphs_behave_as_in_doca() {
    let project = Project::new();
    let dma = project.host("dma", "");
    assert_has(
        program(&dma).ok().stderr,
        &["DMA context 0 stops itself", "its source has no data"],
    );
    let strictly = || program(&dma).env("DPA_EMU_CHECK", "strict").env("DPA_EMU_STALL", "0.2");
    strictly().ok();
    assert_has(
        strictly().arg("changed").exits(70).stderr,
        &["4 bytes", "were changed while it was in flight"],
    );
    assert_has(
        strictly().arg("unreported").exits(70).stderr,
        &["Likely cause: task 0 of DMA context 0", "OPTIMIZE_REPORTS"],
    );

    let order = |seed: u32, words| {
        program(&dma).env("DPA_EMU_SEED", seed.to_string()).words(words).ok().stdout
    };
    let orders = BTreeSet::from_iter((0..4).map(|seed| order(seed, "any-order")));
    assert!(orders.len() > 1 && orders.contains(&order(0, "any-order")));
    assert_eq!(order(0, "any-order but-ordered"), "1234567\n");
}

#[test]
#[ignore = "needs pkg-config"]
fn comch_objects_have_the_states_of_doca() {
    let project = Project::new();
    let comch = project.host("comch", "");
    let on_dpu = || {
        program(&comch)
            .env("DPA_EMU_SIDE", "dpu")
            .env("DPA_EMU_CARD", format!("c-{}", std::process::id()))
    };
    on_dpu().env("DPA_EMU_CHECK", "strict").ok();
    assert_eq!(on_dpu().arg("frees").ok().stderr, "");
    assert_has(
        on_dpu().arg("frees").env("DPA_EMU_CHECK", "strict").exits(70).stderr,
        &["frees a task of consumer 0 that is in flight"],
    );
}

#[test]
#[ignore = "needs pkg-config"]
fn both_sides_update_a_sync_event_and_neither_waits_for_one_that_has_gone() {
    let project = Project::new();
    let event = project.host("pci_event", "");
    let side = |role| {
        program(&event).arg(role).arg(project.path("descriptor")).env("DPA_EMU_CHECK", "strict")
    };
    let start = |words| {
        let exporter = side("export").words(words).env("DPA_EMU_SIDE", "dpu").start();
        exporter.until_it_says("exported");
        exporter
    };
    let exporter = start("");
    assert_has(
        side("import").arg("stay").ok().stdout,
        &["nobody is left to update sync event 0", "its exporter has stopped it"],
    );
    exporter.ok();
    assert_has(
        side("import").exits(2).stdout,
        &["cannot be imported", "has died or has stopped it"],
    );

    for victim in 0..2 {
        let mut sides = vec![start("stay"), side("import").arg("stay").start()];
        sides.iter().for_each(|side| drop(side.until_it_says("staying")));
        drop(sides.remove(victim));
        assert_has(sides.remove(0).ok().stdout, &["the peer's process has died"]);
    }
}
