//! Wrong uses of the progress engine and of the host's tasks, each with its corrected twin.

use crate::cases::FOUND;
use crate::sdk::{STRICT, flags};
use crate::support::{assert_has, kept_folder, program, root};

#[test]
#[ignore = "needs pkg-config"]
fn strict_mode_keeps_the_progress_engines_protocol() {
    let folder = kept_folder("explain-engine");
    let compiler =
        program("cc").in_folder(&folder).words(STRICT).arg(root().join("tests/explain/c/engine.c"));
    compiler.words("-o engine").words(&flags()).ok();
    let run = |words: &str, check| {
        program(folder.join("engine"))
            .words(words)
            .env("DPA_EMU_CHECK", check)
            .env("DPA_EMU_STALL", "0.2")
    };
    for (case, status, words) in [
        ("notification", FOUND, "reports nothing until doca_pe_clear_notification"),
        ("established", FOUND, "its \"established\" callback never comes"),
        ("burst", FOUND, "it holds 4, each until doca_pe_progress has reported it"),
        ("early_result", FOUND, "before its callback has run"),
        ("one_progress_call", FOUND, "ended == 2"),
        (
            "refusal",
            0,
            "doca_rdma_start_listen_to_port has failed: RDMA context 0 needs a request callback",
        ),
    ] {
        let wrong = format!("{case} wrong");
        assert_eq!(run(case, "default").ok().stderr + &run(case, "strict").ok().stderr, "");
        assert_has(run(&wrong, "strict").exits(status).stderr, &[words]);
        if case == "established" {
            run(&wrong, "default").start().until_it_says(words);
        } else {
            assert_eq!(run(&wrong, "default").ok().stderr, "");
        }
    }
}
