//! Starts the processes that are measured.

use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::Result;
use dpacc_build::Tool;

/// This program, making one measurement.
pub fn part(name: &str, numbers: &[u64]) -> Tool {
    let this = std::env::current_exe().expect("the program knows its own path");
    Tool::new(this).args(["--part", name]).args(numbers.iter().map(u64::to_string))
}

pub fn figure(tool: Tool) -> Result<f64> {
    Ok(tool.read()?.trim().parse()?)
}

/// What it printed, and the milliseconds from its start to its end.
pub fn timed(tool: Tool) -> Result<(Vec<u8>, f64)> {
    let start = Instant::now();
    Ok((tool.run()?.stdout, start.elapsed().as_secs_f64() * 1e3))
}

/// The same program, allowed only these cores.
pub fn on_cores(cores: &str, tool: &Tool) -> Tool {
    Tool::new("taskset").args(["-c", cores]).arg(tool.0.get_program()).args(tool.0.get_args())
}

pub fn free_port() -> Result<String> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string())
}

/// The other side of a measurement, which ends with it.
pub struct Server(Child);

impl Server {
    pub fn start(mut tool: Tool) -> Result<Self> {
        Ok(Self(tool.0.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
