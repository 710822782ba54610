//! Installing, with no checkout and no RISC-V tools.

use crate::sdk::Project;
use crate::support::{assert_has, cargo, kept_folder, program, root};

#[test]
#[ignore = "needs git and UCX"]
fn cargo_installs_the_programs_from_a_git_url() {
    let project = Project::new();
    // The files as they are now, committed or not.
    let git = |words| {
        let git = program("git").in_folder(root()).env("GIT_DIR", project.path("repository"));
        git.words("-c user.name=test -c user.email=test@example.invalid").words(words).ok()
    };
    git("init --bare");
    git("--work-tree=. add --all");
    git("--work-tree=. commit --quiet --no-gpg-sign --message=all");
    let url = format!("file://{}", project.path("repository").display());
    let install =
        cargo().words("install --locked --debug dpa-host --git").arg(url).in_folder(&project.0);
    let install = install.words("--root .").env("DPA_LLD", "no-such-lld");
    // Cargo would take our crates for unchanged, as it looks at the checkout of the last run.
    let target = kept_folder("install");
    for built in
        std::fs::read_dir(target.join("debug/.fingerprint")).into_iter().flatten().flatten()
    {
        if ["doca", "dpa", "rdmo"]
            .iter()
            .any(|ours| built.file_name().to_string_lossy().starts_with(ours))
        {
            std::fs::remove_dir_all(built.path()).unwrap();
        }
    }
    install.env("CARGO_TARGET_DIR", target).ok();
    std::fs::remove_dir_all(project.path("repository")).unwrap();
    let run = program(project.path("bin/dpa-ping-pong")).in_folder(&project.0);
    assert_has(run.ok().stdout, &["100 pings and 100 pongs"]);
    // It has no plugin file and no worker program beside it.
    assert_has(program(project.path("bin/dpa-rdmo")).ok().stdout, &["every byte checked"]);
}
