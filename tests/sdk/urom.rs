//! UROM as a C program sees it, and the worker as a plugin file.

use std::path::PathBuf;

use crate::sdk::{Project, STRICT, prefix, source};
use crate::support::{RDMO, assert_has, program};

fn plugin() -> PathBuf {
    prefix().join("lib/doca_plugins/worker_rdmo.so")
}

#[test]
#[ignore = "needs pkg-config and UCX's headers"]
fn a_c_host_drives_a_c_plugin() {
    let project = Project::new();
    let compiler =
        program("cc").in_folder(&project.0).words(STRICT).arg("-I").arg(prefix().join("include"));
    compiler.arg(source("echo_plugin.c")).words("-shared -fPIC -o echo.so").ok();
    project.write("broken.so", "not a library");
    let done = program(project.host("urom", "")).env("UROM_PLUGIN_PATH", project.0.path()).ok();
    assert_has(
        done.stderr,
        &["the plugin broken is left out", "its process is lost", "its open failed"],
    );
}

#[test]
#[ignore = "needs UCX and nm"]
fn the_plugin_exports_two_functions_and_works_from_its_file() {
    let listed =
        program("nm").words("--dynamic --defined-only --format=just-symbols").arg(plugin()).ok();
    assert_eq!(listed.stdout, "urom_plugin_get_iface\nurom_plugin_get_version\n");

    // A file takes the place of the built-in plugin, as the broken one shows.
    let project = Project::new();
    let run = || program(RDMO).env("UROM_PLUGIN_PATH", project.0.path());
    project.write("worker_rdmo.so", "not a library");
    assert_has(run().exits(1).stderr, &["the plugin worker_rdmo is left out"]);
    std::fs::copy(plugin(), project.path("worker_rdmo.so")).unwrap();
    assert_has(run().ok().stdout, &["every byte checked"]);
}
