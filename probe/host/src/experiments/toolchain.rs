//! What NVIDIA's compiler and loader take.

use doca::Result;
use dpa_probe_kernels::memory::{ADD_IN_RUST, IN_INCLUDED_FILE, Kilobyte, SUM_ARGUMENT};

use super::{Experiment, Run, ask};
use crate::child::Answer;
use crate::rig::{Rig, answer, yes_or_no};

pub const ALL: &[Experiment] = &[
    ask("rust-entry", "Does an entry in Rust run?", "yes", rust_entry),
    ask(
        "included-entry",
        "Does an entry run that is defined in an included file, behind a #line?",
        "yes",
        included_entry,
    ),
    ask("large-argument", "Does an argument of 1 KiB arrive whole?", "yes", large_argument),
    Experiment::new(
        "dpacc-help",
        "Does `dpacc --help` name mcpu and dpa-proc-attr?",
        "yes",
        Run::AskIfPossible(dpacc_help),
    ),
    Experiment::new(
        "cmake-objects",
        "Does dpacc take a CMake project's objects?",
        "yes",
        Run::Cannot("only building such a project shows that"),
    ),
    Experiment::new(
        "largest-image",
        "Does a card load an image of 128 MiB?",
        "yes",
        Run::Cannot("it needs an image of that size"),
    ),
    Experiment::new(
        "syndromes",
        "Do error syndromes have mlx5's values?",
        "yes",
        Run::Cannot("DOCA 3.0 lacks the call, and the probe must build there"),
    ),
];

fn rust_entry(rig: &Rig) -> Result<String> {
    answer(rig.dpa()?.rpc(ADD_IN_RUST, (40, 2)).map(|sum| sum == 42))
}

fn included_entry(rig: &Rig) -> Result<String> {
    answer(rig.dpa()?.rpc(IN_INCLUDED_FILE, ()).map(|result| result == 42))
}

fn large_argument(rig: &Rig) -> Result<String> {
    let words = std::array::from_fn(|index| 1 << (index % 50));
    answer(
        rig.dpa()?
            .rpc(SUM_ARGUMENT, (Kilobyte { words },))
            .map(|sum| sum == words.iter().sum::<u64>()),
    )
}

fn dpacc_help(_: &Rig) -> Result<Answer> {
    let sdk = dpa_abi::Sdk::find().ok().flatten();
    let help = sdk
        .and_then(|sdk| std::process::Command::new(sdk.tool("dpacc")).arg("--help").output().ok());
    let Some(help) = help else {
        return Ok(Answer::NotAsked("there is no SDK with a dpacc".into()));
    };
    let text = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
    Ok(Answer::Seen(yes_or_no(text.contains("mcpu") && text.contains("dpa-proc-attr"))))
}
