//! Remote append, scatter and flush through an offload worker.

fn main() -> std::process::ExitCode {
    dpa_host::rdmo::main()
}
