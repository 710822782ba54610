//! Runs one kind of RDMA operation between two peers.

fn main() -> std::process::ExitCode {
    dpa_host::rdma::main()
}
