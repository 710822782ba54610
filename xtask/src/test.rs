//! `cargo xtask test`

use anyhow::{Error, Result, bail};
use dpacc_build::{Build, Sdk};

use crate::{KERNEL_CRATES, bindgen, cargo, needs, root};

#[derive(clap::Args)]
pub struct Options {
    /// First install the tools that the tests need, showing each command
    #[arg(long)]
    setup: bool,
    /// Run the device tests on this card, in place of all tests on the software device
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// With --device: the function for RDMA, through an extended context. A DPU needs one
    #[arg(long, value_name = "NAME", requires = "device")]
    rdma_device: Option<String>,
    /// With --device: the GID for RDMA
    #[arg(long, value_name = "INDEX", requires = "device")]
    gid_index: Option<u32>,
    /// Run only the tests whose names hold this
    filter: Option<String>,
}

fn on_card(device: &str, options: &Options) -> Result<()> {
    let sdk = Sdk::find().map_err(Error::msg)?;
    let Some(sdk) = sdk.filter(|sdk| !sdk.software) else {
        bail!(
            "there is no card to test on: NVIDIA's DOCA SDK is not installed here, or not at DOCA_ROOT"
        );
    };
    let mut tests = cargo()
        .env("DPA_BACKEND", "doca")
        .env("DOCA_ROOT", &sdk.root)
        .env("DPA_TEST_DEVICE", device);
    let choices = [
        ("DPA_TEST_RDMA_DEVICE", options.rdma_device.clone()),
        ("DPA_TEST_GID_INDEX", options.gid_index.map(|index| index.to_string())),
    ];
    for (name, value) in choices {
        tests = tests.env(name, value.unwrap_or_default());
    }
    // One test at a time, since a card runs a limited number of DPA processes.
    crate::run(
        tests
            .args(["test", "--package", "dpa-host", "--test", "device", "--", "--test-threads=1"])
            .args(&options.filter),
    )
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(device) = &options.device {
        return on_card(device, options);
    }
    needs::require(options.setup)?;
    bindgen(true)?;
    for folder in KERNEL_CRATES {
        if let Some(changed) = Build::at(root().join(folder)).stale()? {
            bail!(
                "the image of {folder} is older than {changed}: run `cargo xtask build-dpa --toolchain open`"
            );
        }
    }
    let tests = cargo().env("DPA_BACKEND", "emu").args([
        "test",
        "--workspace",
        "--no-fail-fast",
        "--",
        "--include-ignored",
    ]);
    crate::run(tests.args(&options.filter))
}
