//! Starts the processes that are measured.

use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::Result;
use dpacc_build::Tool;

/// The command that runs this program again to make one measurement.
pub fn part(name: &str, numbers: &[u64]) -> Tool {
    let this = std::env::current_exe().expect("the program knows its own path");
    Tool::new(this).args(["--part", name]).args(numbers.iter().map(u64::to_string))
}

/// Runs `tool`, and returns the number that it prints.
pub fn figure(tool: Tool) -> Result<f64> {
    Ok(tool.read()?.trim().parse()?)
}

pub struct TimedRun {
    pub stdout: Vec<u8>,
    pub milliseconds: f64,
}

/// Runs `tool`, and measures its wall time.
pub fn timed(tool: Tool) -> Result<TimedRun> {
    let start = Instant::now();
    let stdout = tool.run()?.stdout;
    Ok(TimedRun { stdout, milliseconds: start.elapsed().as_secs_f64() * 1e3 })
}

/// The program and arguments of `tool`, pinned to `cores` by `taskset`.
pub fn on_cores(cores: &str, tool: &Tool) -> Tool {
    Tool::new("taskset").args(["-c", cores]).arg(tool.0.get_program()).args(tool.0.get_args())
}

pub fn free_port() -> Result<String> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string())
}

/// The server process of a measurement, which is killed on drop.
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
