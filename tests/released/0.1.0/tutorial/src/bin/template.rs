use std::process::ExitCode;

use doca::{Device, Result};

/// The argument is a device, such as mlx5_0. Without one, it takes the first.
fn run() -> Result<()> {
    let device = match std::env::args().nth(1) {
        Some(name) => Device::open(&name)?,
        None => Device::first_with_dpa()?,
    };
    let scaled = the_project::scale(&device, &[1, 2, 3, 4], 10)?;
    println!("{} says {scaled:?}", device.name());
    Ok(())
}

fn main() -> ExitCode {
    let outcome = run().inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
