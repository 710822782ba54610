//! `cargo xtask sdk`

use std::path::PathBuf;

use dpacc_build::sdk::{Request, install};

#[derive(clap::Args)]
pub struct Options {
    /// Where to put include/, lib/ and tools/
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// The side that programs are built for, and see unless DPA_EMU_SIDE is set
    #[arg(long, value_parser = ["host", "dpu"], ignore_case = true, default_value = "host")]
    side: String,
    /// Take the library from a debug build, which is slower but quicker to make
    #[arg(long)]
    debug: bool,
}

pub fn run(Options { prefix, side, debug }: &Options) -> anyhow::Result<()> {
    let request = Request {
        prefix: prefix.clone(),
        is_dpu: side.eq_ignore_ascii_case("dpu"),
        is_debug: *debug,
    };
    println!("{}", install(&request, crate::cargo, &crate::target())?);
    Ok(())
}
