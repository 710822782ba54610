//! Runs programs for tests, each within a time limit.
#![allow(dead_code, reason = "each test program uses a part")]

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const PING_PONG: &str = env!("CARGO_BIN_EXE_dpa-ping-pong");
pub const CARGO_DPA: &str = env!("CARGO_BIN_EXE_cargo-dpa");
pub const RDMA: &str = env!("CARGO_BIN_EXE_dpa-rdma");
pub const RDMO: &str = env!("CARGO_BIN_EXE_dpa-rdmo");
/// Far more than anything takes, so that only a hang meets it.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A folder under the target folder that outlives the tests, for builds.
pub fn kept_folder(name: &str) -> PathBuf {
    // Runs of the tests that share a checkout take turns with these folders.
    static TURN: std::sync::OnceLock<std::fs::File> = std::sync::OnceLock::new();
    TURN.get_or_init(|| {
        let file =
            std::fs::File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("turn")).unwrap();
        file.lock().map(|()| file).unwrap()
    });
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// Waits until `ready` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

pub struct Run {
    pub command: Command,
    limit: Duration,
}

pub fn program(path: impl AsRef<OsStr>) -> Run {
    let mut command = Command::new(path);
    command.env_remove("RUST_LOG").env("UCX_NET_DEVICES", "lo").stdin(Stdio::null());
    Run { command, limit: 3 * PATIENCE }
}

/// Cargo in the checkout, without what the outer cargo has said about this package.
pub fn cargo() -> Run {
    let mut cargo = program(env!("CARGO")).in_folder(root());
    for (name, _) in std::env::vars() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|it| name.starts_with(it)) {
            cargo.command.env_remove(name);
        }
    }
    Run { limit: 15 * PATIENCE, ..cargo }
}

/// This test program, running only the test `name`, with `DPA_TEST_ALONE` set.
pub fn alone(name: &str) -> Run {
    let this = program(std::env::current_exe().unwrap()).env("DPA_TEST_ALONE", "1");
    this.arg(name).words("--exact --nocapture --include-ignored")
}

/// Runs `body` in a process of its own with these variables, and returns what that printed.
pub fn in_own_process(variables: &[(&str, &str)], body: impl FnOnce()) -> Done {
    if std::env::var_os("DPA_TEST_ALONE").is_some() {
        body();
        println!("the body passed");
        std::process::exit(0);
    }
    let child = alone(std::thread::current().name().unwrap());
    let done = variables.iter().fold(child, |child, (name, value)| child.env(name, value)).ok();
    assert_has(&done.stdout, &["the body passed"]);
    done
}

impl Run {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn words(self, words: &str) -> Self {
        words.split_whitespace().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn start(mut self) -> Running {
        let output = TempDir::new().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        let name = format!("{:?}", self.command);
        let child = self.command.stdout(file("out")).stderr(file("err")).spawn();
        let child = child.unwrap_or_else(|error| panic!("{name}: {error}"));
        Running { child, output, name, limit: self.limit }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Done {
        self.start().exits(code)
    }

    #[track_caller]
    pub fn ok(self) -> Done {
        self.exits(0)
    }
}

/// A child, which is killed if the test ends first.
pub struct Running {
    pub child: Child,
    output: TempDir,
    name: String,
    limit: Duration,
}

impl Running {
    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path().join(name)).unwrap()).into()
    }

    /// Waits until it has printed `text` on either stream, and returns the rest of that line.
    #[track_caller]
    pub fn until_it_says(&self, text: &str) -> String {
        eventually(&format!("`{text}` from {}", self.name), || {
            let said = self.read("out") + &self.read("err");
            Some(said.split_once(text)?.1.split_once('\n')?.0.into())
        })
    }

    pub fn signal(&self, name: &str) {
        signal(self.id(), name);
    }

    /// A field of `/proc/PID/status`, in its own unit.
    pub fn status(&self, field: &str) -> Option<u64> {
        status(self.id(), field)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn end(mut self) -> Done {
        let start = Instant::now();
        let status = loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                break status;
            }
            assert!(start.elapsed() < self.limit, "{} hangs:\n{}", self.name, self.read("err"));
            std::thread::sleep(Duration::from_millis(2));
        };
        Done { status, stdout: self.read("out"), stderr: self.read("err") }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Done {
        let name = self.name.clone();
        let done = self.end();
        assert_eq!(done.status.code(), Some(code), "{name}\n{}\n{}", done.stdout, done.stderr);
        done
    }

    #[track_caller]
    pub fn ok(self) -> Done {
        self.exits(0)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

pub struct Done {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

/// A port of loopback that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A field of `/proc/PID/status`, in its own unit.
pub fn status(process: u32, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once(&format!("{field}:"))?.1.split_whitespace().next()?.parse().ok()
}

pub fn signal(process: u32, name: &str) {
    program("sh").arg("-c").arg(format!("kill -{name} {process}")).ok();
}
