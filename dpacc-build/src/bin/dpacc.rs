//! Builds C kernels for the software device, from the command lines of NVIDIA's `dpacc`.

fn main() -> std::process::ExitCode {
    dpacc_build::driver::dpacc(std::env::args_os().skip(1).collect())
}
