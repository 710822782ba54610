//! The Rust template and the tutorial of 0.1.0 still do what that tutorial shows.

mod device;
#[path = "../../support.rs"]
mod support;

use support::run;

#[test]
fn the_template_scales_its_words() {
    assert_eq!(run(env!("CARGO_BIN_EXE_template-0-1")), "emu0 says [10, 20, 30, 40]\n");
}

#[test]
fn the_tutorial_answers_with_running_totals() {
    assert_eq!(run(env!("CARGO_BIN_EXE_tutorial-0-1")), "total 5\ntotal 12\ntotal 42\n");
}
