//! Installing with no checkout, and making projects with what was installed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::projects;
use crate::sdk::{Project, UNOPTIMISED, is_ours, source, warm_folder};
use crate::support::{Run, assert_has, cargo, program, root};

const PROGRAMS: [&str; 4] = ["cargo-dpa", "dpa-ping-pong", "dpa-rdma", "dpa-rdmo"];

/// Cargo, with one folder and one profile for all these builds, so that they share other people's crates.
pub fn sharing_cargo(folder: &Path) -> Run {
    let cargo = cargo().in_folder(folder).env("CARGO_TARGET_DIR", warm_folder("install"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0")
}

/// Cargo would take our crates for unchanged, as it looks at the sources of the last run.
fn forget_our_crates() {
    let built = fs::read_dir(warm_folder("install").join("debug/.fingerprint"));
    for built in built.into_iter().flatten().flatten() {
        if is_ours(&built.file_name()) {
            fs::remove_dir_all(built.path()).unwrap();
        }
    }
}

fn check_programs(bin: &Path) {
    let run = |name: &str| program(bin.join(name)).in_folder(bin);
    assert_has(run("dpa-ping-pong").ok().stdout, &["100 pings and 100 pongs"]);
    assert_has(run("dpa-rdma").arg("send").ok().stdout, &["Hi DOCA RDMA!"]);
    // It has no plugin file and no worker program beside it.
    assert_has(run("dpa-rdmo").ok().stdout, &["every byte checked"]);
    for name in PROGRAMS {
        assert_has(
            run(name).words("--completions bash").ok().stdout,
            &["complete -F", name, "--format"],
        );
    }
}

fn lay_out_sdk(project: &Project) {
    // The releases that are built already.
    let builder = warm_folder("install").join("sdk-project");
    fs::create_dir_all(&builder).unwrap();
    fs::copy(root().join("Cargo.lock"), builder.join("Cargo.lock")).unwrap();
    let path = std::env::var("PATH").unwrap();
    let path = format!("{}:{path}", project.path("git/bin").display());
    sharing_cargo(project.0.path()).env("PATH", path).words("dpa sdk --debug --prefix sdk").ok();
    let script = r#". sdk/env.sh; dpacc --version; cc "$0" $(pkg-config --cflags --libs doca-argp); ./a.out --list"#;
    let run = program("sh").arg("-ec").arg(script).arg(source("commands.c"));
    assert_has(run.in_folder(&project.0).ok().stdout, &["dpacc of dpa-rs", "list 1;"]);
}

fn from_git(project: &Project) {
    // The files as they are now, committed or not.
    let git = |words| {
        let git = program("git").in_folder(root()).env("GIT_DIR", project.path("repository"));
        git.words("-c user.name=test -c user.email=test@example.invalid").words(words).ok()
    };
    git("init --bare");
    git("--work-tree=. add --all");
    git("--work-tree=. commit --quiet --no-gpg-sign --message=all");
    let url = format!("file://{}", project.path("repository").display());
    let install = sharing_cargo(project.0.path())
        .words("install --locked --debug --config .cargo/config.toml --root git dpa-host --git");
    install.arg(&url).env("DPA_LLD", "no-such-lld").ok();
    check_programs(&project.path("git/bin"));

    lay_out_sdk(project);

    let new = |name: &str, language: &str| {
        let folder = project.path("my projects").join(name);
        program(project.path("git/bin/cargo-dpa"))
            .words("dpa new --lang")
            .arg(language)
            .arg(&folder)
            .ok();
        assert_has(
            fs::read_to_string(folder.join("Cargo.toml")).unwrap(),
            &[&format!("git = \"{url}\"")],
        );
        // The releases that are built already.
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        folder
    };
    projects::in_rust(&new("in rust", "rust"));
    projects::in_c(&new("in c", "c"));
}

fn from_packages(project: &Project) {
    let package = cargo()
        .words("package --workspace --no-verify --allow-dirty --target-dir")
        .arg(project.path("made"));
    package.words("--exclude xtask --exclude dpa-test-* --exclude dpa-example*").ok();
    let mut patches = String::from("[patch.crates-io]\n");
    let mut host = PathBuf::new();
    for file in fs::read_dir(project.path("made/package")).unwrap().map(|it| it.unwrap().path()) {
        let Some(folder) = file.file_name().unwrap().to_str().unwrap().strip_suffix(".crate")
        else {
            continue;
        };
        program("tar").in_folder(&project.0).arg("-xf").arg(&file).ok();
        match folder.rsplit_once('-').unwrap().0 {
            "dpa-host" => host = project.path(folder),
            name => patches += &format!("{name}.path = {:?}\n", project.path(folder)),
        }
    }
    project.write("patches.toml", &patches);
    let install = sharing_cargo(project.0.path())
        .words("install --debug --root packages --config patches.toml --path");
    install.arg(host).env("DPA_LLD", "no-such-lld").ok();
    check_programs(&project.path("packages/bin"));
    program(project.path("packages/bin/cargo-dpa")).in_folder(&project.0).words("new third").ok();
    assert_has(fs::read_to_string(project.path("third/Cargo.toml")).unwrap(), &["doca = \"0."]);
}

/// One test, since the builds take turns anyway.
#[test]
#[ignore = "needs git, UCX, clang and CMake"]
fn what_is_installed_from_git_or_from_packages_works_and_makes_projects_that_do() {
    let project = Project::new();
    project.write(".cargo/config.toml", UNOPTIMISED);
    forget_our_crates();
    from_git(&project);
    from_packages(&project);
}
