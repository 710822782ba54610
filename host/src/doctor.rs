//! `cargo dpa doctor`

use std::process::ExitCode;

use dpacc_build::tools::{self, Core, Rustc};
use dpacc_build::{Backend, Sdk, Tool};

use crate::program::{self, Format};

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// The tool is missing, and only some uses need it.
    Absent,
    Problem,
}

#[derive(serde::Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
}

/// Turns `outcome` into a check. An error, whose text includes the fix, gets the status
/// `on_failure`.
fn check(name: &'static str, on_failure: Status, outcome: Result<String, impl ToString>) -> Check {
    let (status, detail) =
        outcome.map_or_else(|error| (on_failure, error.to_string()), |found| (Status::Ok, found));
    Check { name, status, detail }
}

fn first_line(tool: Tool) -> Result<String, String> {
    tool.read()
        .map(|text| text.lines().next().unwrap_or_default().into())
        .map_err(|error| error.to_string())
}

fn toolchain() -> Vec<Check> {
    let compiler = std::env::var_os("CC").unwrap_or("cc".into());
    let host = first_line(Tool::new(compiler).arg("--version"));
    let core = Rustc::find().and_then(|rustc| rustc.core()).map(|core| match core {
        Core::Target => format!("the target {}", tools::TARGET),
        Core::Source(folder) => format!("built from {}", folder.display()),
    });
    vec![
        check("rustc", Status::Problem, Rustc::find().map(|rustc| rustc.release)),
        check(
            "C compiler",
            Status::Problem,
            host.map_err(|_| "It is missing. To get it: sudo apt-get install gcc"),
        ),
        check("core for RISC-V", Status::Absent, core),
        check("linker", Status::Absent, tools::lld().map(|linker| linker.0.display().to_string())),
        check("clang", Status::Absent, tools::clang().map(|path| path.display().to_string())),
    ]
}

fn sdk() -> Vec<Check> {
    let sdk = match Backend::choose() {
        Ok(Backend::Doca(sdk)) => sdk,
        Err(why) => return vec![check("DOCA SDK", Status::Problem, Err(why))],
        Ok(Backend::Software) => {
            let why = match Sdk::find() {
                Ok(Some(sdk)) => format!("{} is not used. To use it: DPA_BACKEND=doca", sdk.root.display()),
                _ => "None is found, so builds use the software device. For a card, install DOCA 3.x or set DOCA_ROOT".into(),
            };
            return vec![check("DOCA SDK", Status::Absent, Err(why))];
        }
    };
    let whose = if sdk.software { "the software device's" } else { "NVIDIA's" };
    let dpacc = first_line(Tool::new(sdk.tool("dpacc")).arg("--version"));
    let libclang = tools::libclang()
        .ok_or("It reads DOCA's headers. To get it: sudo apt-get install libclang-dev");
    vec![
        check(
            "DOCA SDK",
            Status::Problem,
            Ok::<_, String>(format!("{whose} {} at {}", sdk.version, sdk.root.display())),
        ),
        check(
            "dpacc",
            Status::Problem,
            dpacc
                .map_err(|why| format!("Install DOCA's DPA tools, which doca-all includes: {why}")),
        ),
        check("libclang", Status::Problem, libclang.map(|path| path.display().to_string())),
    ]
}

fn devices() -> Vec<Check> {
    let names = doca::Device::list()
        .map(|all| all.into_iter().map(|device| device.name).collect::<Vec<_>>().join(", "));
    let started = doca::Device::first_with_dpa().and_then(|device| {
        doca::Dpa::new(&device, dpa_kernels::APP)
            .map(|_| format!("one starts on {}", program::device_name(device.name())))
    });
    let mut checks = vec![
        check(
            "devices",
            Status::Problem,
            names.map(|names| format!("{names} ({})", program::backend())),
        ),
        check("DPA context", Status::Problem, started),
    ];
    if doca::SDK_VERSION.is_none() && matches!(Backend::choose(), Ok(Backend::Doca(_))) {
        let why = "It was built without the SDK, so it cannot see a card. Run `cargo clean`, and build it again";
        checks.push(check("this program", Status::Absent, Err(why)));
    }
    checks
}

fn ucx() -> Check {
    let version = first_line(Tool::new("ucx_info").arg("-v"))
        .map(|line| line.trim_start_matches("# ").into());
    check(
        "UCX",
        Status::Absent,
        version.map_err(|_| "Work between processes and the benchmarks need it. To get it: sudo apt-get install ucx-utils"),
    )
}

/// Prints each check. The exit code is 1 for a `Problem`, but not for a tool that is only `Absent`.
pub fn main(format: Format) -> ExitCode {
    let checks: Vec<_> =
        [toolchain(), sdk(), devices(), vec![ucx()]].into_iter().flatten().collect();
    let problems = checks.iter().filter(|check| check.status == Status::Problem).count();
    let line = |Check { name, status, detail }: &Check| {
        let status = match status {
            Status::Ok => "ok",
            Status::Absent => "absent",
            Status::Problem => "PROBLEM",
        };
        format!("{status:<8} {name:<16} {detail}")
    };
    let text = match format {
        Format::Text => checks.iter().map(line).collect::<Vec<_>>().join("\n"),
        Format::Json => serde_json::json!({"emulated": doca::emu::is_emulated(), "problems": problems, "checks": checks}).to_string(),
    };
    program::finish(
        Some(text),
        (problems > 0).then(|| format!("{problems} of the checks found a problem")).as_deref(),
    )
}
