//! C programs, built with our `dpacc` as they would be with NVIDIA's.

use crate::sdk::{Project, source};
use crate::support::{assert_has, program};

const SHOWN: &str = "1.5 -2.0|1e+10 -3|7 0x1122334455667788 9|-2 -8 0.25 0xbeef|ab  |";

fn with_sources() -> Project {
    let project = Project::new();
    for name in ["shapes.h", "shapes_dev.c", "twice_dev.c"] {
        std::fs::copy(source(name), project.path(name)).unwrap();
    }
    project
}

#[test]
#[ignore = "needs clang"]
fn objects_and_device_libraries_make_a_program() {
    let project = with_sources();
    project.dpacc().words("twice_dev.c --gen-libs -o libtwice").ok();
    project.dpacc().words("-c shapes_dev.c").ok();
    let link = project.dpacc().words("shapes_dev.dpa.o -o app.a -flto");
    link.arg("-device-libs=-L. -ltwice_device -ldoca_dpa_dev").ok();
    let done = program(project.host("shapes", "app.a libtwice_host.a")).ok();
    assert_has(done.stdout, &[SHOWN]);
    assert_eq!(done.stderr, "");
}

#[test]
#[ignore = "needs clang"]
fn the_attributes_decide_whether_a_notification_wakes() {
    let project = with_sources();
    for wakes in [true, false] {
        project.write(
            "a.yaml",
            &format!("Feature_list:\r\n  Generating_Empty_CQE: {wakes} # why\r\n"),
        );
        project.tool("dpa-app-attributes2blob").words("a.yaml a.blob").ok();
        project
            .dpacc()
            .words("shapes_dev.c twice_dev.c -shared -o app.so --dpa-proc-attr=a.blob")
            .ok();
        let run = program(project.host("shapes", "./app.so")).in_folder(&project.0);
        let said = run.words(if wakes { "" } else { "no-wait" }).ok().stderr;
        assert_eq!(said.contains("Generating_Empty_CQE"), !wakes, "{said}");
    }
    project.write("a.yaml", "Feature_list:\n  Generating_Empty_CQE: perhaps\n");
    let refusal = project.tool("dpa-app-attributes2blob").words("a.yaml b.blob").exits(1);
    assert_has(refusal.stderr, &["a.yaml", "line 2"]);
}

#[test]
#[ignore = "needs clang"]
fn a_failed_build_says_why_and_a_dry_run_makes_nothing() {
    let project = with_sources();
    assert_has(
        project.dpacc().words("shapes_dev.c -o app.a").exits(1).stderr,
        &["undefined symbol: twice"],
    );
    assert_has(project.dpacc().words("absent.c").exits(1).stderr, &["absent.c"]);
    assert_has(project.dpacc().words("shapes_dev.c --frobnicate").exits(2).stderr, &["frobnicate"]);
    project.write("bad.c", "int f(void) { return missing; }\n");
    assert_has(project.dpacc().words("-c bad.c").exits(1).stderr, &["bad.c:1:", "missing"]);
    assert_has(
        project.dpacc().words("shapes_dev.c -o app.a -dryrun").ok().stdout,
        &["clang", "lld"],
    );
    assert!(!project.path("app.a").exists());
}

#[test]
#[ignore = "needs clang"]
fn zba_gets_a_warning_only_for_a_bluefield_3() {
    let project = Project::new();
    let entry = "__dpa_rpc__ long scale(long a, long b) { return a * 8 + b; }";
    project.write("scale.c", &format!("{entry}\n"));
    let said = |words| project.dpacc().words("scale.c -o app.a").words(words).ok().stderr;
    assert_eq!(said(""), "");
    assert_has(
        said("--devicecc-options=-march=rv64imac_zba"),
        &["dpacc: warning: scale.c has Zba instructions in scale.", "BlueField-3"],
    );
    assert_eq!(said("--devicecc-options=-march=rv64imac_zba -mcpu=nv-dpa-cx8"), "");
}

#[test]
#[ignore = "needs pkg-config"]
fn argp_reads_flags_and_files_of_flags() {
    let project = Project::new();
    let flags = project.host("flags", "");
    let run = |words, code| {
        let done = program(&flags).in_folder(&project.0).words(words).exits(code);
        done.stdout + &done.stderr
    };
    let plain = run("-pf_dev x --count=-4", 0);
    assert_has(&plain, &["config name=x", "config count=-4"]);
    assert!(!plain.contains("in detail"));
    assert_has(run("--name y -l 60", 0), &["name=y", "in detail"]);
    project.write("f.json", r#"{"doca_program_flags": {"name": "z", "count": 3}}"#);
    assert_has(run("--json f.json", 0), &["name=z", "count=3"]);
    assert_has(run("--help", 0), &["-pf_dev", "--count", "a flag"]);
    for (words, part) in
        [("-c 1", "name"), ("--name a -c one", "one"), ("--name a --what", "--what")]
    {
        assert_has(run(words, 2), &[part]);
    }
}

#[test]
#[ignore = "needs clang"]
fn the_flags_of_doca_2_are_taken_and_a_thread_local_is_named() {
    let project = with_sources();
    project.write("more options", "\u{feff}twice_dev.c -o 'an app.a'\r\n-ldpa\r\n");
    let run = project.dpacc().words("shapes_dev.c --common-include-path=. -src-dir=unused -optf");
    run.arg("more options").words("-hostcc-options=-flto").ok();
    std::fs::rename(project.path("an app.a"), project.path("app.a")).unwrap();
    assert_has(program(project.host("shapes", "app.a")).ok().stdout, &[SHOWN]);
    project.write("loop", "-optf loop");
    assert_has(project.dpacc().words("-optf loop").exits(2).stderr, &["include each other"]);
    project.write(
        "own.c",
        "_Thread_local int count;\n__dpa_rpc__ long next(void) { return count++; }\n",
    );
    assert_has(project.dpacc().words("own.c -o own.a").exits(1).stderr, &["`_Thread_local`"]);
}
