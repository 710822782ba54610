//! The host's RDMA tasks, as a C program sees them.

use crate::sdk::Project;
use crate::support::program;

#[test]
#[ignore = "needs pkg-config"]
fn lists_notification_and_states_behave_as_in_doca() {
    let project = Project::new();
    assert_eq!(program(project.host("tasks", "")).ok().stderr, "");
}
