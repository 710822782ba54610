//! The host's RDMA tasks, as a C program sees them.

use crate::sdk::Project;
use crate::support::{assert_has, program};

#[test]
#[ignore = "needs pkg-config"]
fn lists_notification_and_states_behave_as_in_doca() {
    let project = Project::new();
    let tasks = project.host("tasks", "");
    assert_eq!(program(&tasks).ok().stderr, "");
    let strictly = || program(&tasks).env("DPA_EMU_CHECK", "strict");
    let said = strictly().ok().stderr;
    assert!(
        said.lines().all(|line| line.contains("warning") && line.contains("has failed")),
        "{said}"
    );
    assert_has(
        strictly().arg("x").exits(70).stderr,
        &["5 bytes", "were changed while it was in flight"],
    );
}
