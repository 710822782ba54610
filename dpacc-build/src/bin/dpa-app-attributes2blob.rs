//! Turns a DPA process's attributes from YAML into the blob that `dpacc` takes.

fn main() -> std::process::ExitCode {
    dpacc_build::driver::attributes2blob(std::env::args_os().skip(1).collect())
}
