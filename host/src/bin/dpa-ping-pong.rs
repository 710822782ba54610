//! Two DPA threads exchange RDMA messages, with the host out of the data path.

fn main() -> std::process::ExitCode {
    dpa_host::ping_pong::main()
}
