//! `cargo dpa inspect`

use serde_json::{Value, json};

use crate::cases::{CALL_FAILED, built, wrong};
use crate::sdk::Project;
use crate::support::{CARGO_DPA, PING_PONG, Run, assert_has, program, root};

fn inspect(file: impl AsRef<std::ffi::OsStr>) -> Run {
    program(CARGO_DPA).words("dpa inspect").arg(file)
}

fn entry<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["images"][0]["entries"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == name)
        .unwrap()
}

#[test]
fn it_reads_an_image_alone_or_in_a_program() {
    let alone = inspect(root().join("dpa-kernels/image/kernels.dpa")).ok().stdout;
    assert_has(&alone, &["thread_kernel", "bytes of code", "with line numbers", "stack (of 8192)"]);
    assert_eq!(inspect(PING_PONG).ok().stdout, alone);
    assert_has(
        inspect(root().join("README.md")).exits(1).stderr,
        &["README.md", "no dpa-rs image"],
    );
    assert_has(inspect("absent").exits(1).stderr, &["absent", "No such file"]);
}

#[test]
fn recursion_has_no_bound() {
    let summary =
        inspect(root().join("tests/kernels/image/kernels.dpa")).words("--format json").ok().json();
    assert_has(&entry(&summary, "recurse")["stack_caveat"], &["no bound", "descend is recursive"]);
    assert!(entry(&summary, "peek")["stack_caveat"].is_null());
}

#[test]
#[ignore = "needs clang"]
fn it_foresees_the_overflow_that_a_run_meets() {
    inspect(built(false)).ok();
    assert_has(inspect(built(true)).exits(1).stdout, &["TOO MUCH: stack_overflow > with_table"]);
    let summary = inspect(built(true)).words("--format json").exits(1).json();
    let foreseen = format!("it needs {} bytes", entry(&summary, "stack_overflow")["stack_bytes"]);
    assert_has(wrong("stack_overflow").exits(CALL_FAILED).stderr, &[&foreseen]);
}

/// The archive that our `dpacc` makes of `source`, as `app.a`.
fn compiled(source: &str) -> Project {
    let project = Project::new();
    project.write("kernels.c", &format!("#include <stdint.h>\n{source}"));
    project.dpacc().words("kernels.c -o app.a --devicecc-options=-march=rv64imac_zba_zbb_zbs").ok();
    project
}

#[test]
#[ignore = "needs clang"]
fn it_names_each_lr_sc_and_zba_instruction_and_no_other() {
    let cases = [
        (Some("LR/SC"), "lr.w t0,(a0); lr.d.aqrl t0,(a0); sc.w t0,a1,(a0); sc.d.aqrl t0,a1,(a0)"),
        (Some("Zba"), "sh1add t0,a0,a1; sh2add t0,a0,a1; sh3add t0,a0,a1; add.uw t0,a0,a1"),
        (Some("Zba"), "sh1add.uw t0,a0,a1; sh2add.uw t0,a0,a1; sh3add.uw t0,a0,a1"),
        (Some("Zba"), "slli.uw t0,a0,1; slli.uw t0,a0,63; zext.w t0,a0"),
        (None, "amoswap.d.aqrl t0,a1,(a0); amoxor.w t0,a1,(a0); amoadd.d t0,a1,(a0)"),
        (None, "zext.h t0,a0; slliw t0,a0,1; addw t0,a0,a1; xnor t0,a0,a1; bseti t0,a0,3"),
        // The upper half of the first and the lower half of the second would read as `lr.w`.
        (None, "lui t0,0x202f0\\n.2byte 0x1000"),
    ];
    let cases = cases.iter().flat_map(|(group, list)| list.split("; ").map(move |it| (group, it)));
    let function = |(index, (_, code))| {
        format!("__dpa_global__ void e{index}(void) {{ __asm__ volatile(\"{code}\"); }}\n")
    };
    let project = compiled(&cases.clone().enumerate().map(function).collect::<String>());
    let summary = inspect(project.path("app.a")).words("--format json").ok().json();
    for (index, (group, code)) in cases.enumerate() {
        let name = format!("e{index}");
        let found =
            group.map(|it| json!({"extension": it, "function": name, "through_pointer": false}));
        let expected = Value::from_iter(found);
        assert_eq!(entry(&summary, &name)["unsupported_instructions"], expected, "{code}");
    }
}

const RISKY: &str = "
#define CALLED __attribute__((noinline)) static
CALLED uint64_t claim(uint64_t *word) { return __sync_val_compare_and_swap(word, 0, 1); }
CALLED uint64_t outer(uint64_t *word) { return claim(word) + 1; }
CALLED uint64_t scale(uint64_t a, uint64_t b) { return a * 8 + b; }
static uint64_t (*volatile pointer)(uint64_t, uint64_t) = scale;
__dpa_rpc__ uint64_t locks(uint64_t a) { return outer((uint64_t *)a); }
__dpa_rpc__ uint64_t points(uint64_t a) { return pointer(a, a) + 1; }
__dpa_rpc__ uint64_t counts(uint64_t a) { return __sync_fetch_and_add((uint64_t *)a, 1); }
__dpa_rpc__ uint64_t roomy(uint64_t a) { volatile char bytes[6000]; return bytes[a]; }
__dpa_rpc__ uint64_t tight(uint64_t a) { volatile char bytes[6200]; return bytes[a]; }
";

#[test]
#[ignore = "needs clang"]
fn what_may_fail_on_a_card_is_a_warning_and_no_failure() {
    let project = compiled(RISKY);
    let text = inspect(project.path("app.a")).ok().stdout;
    let warnings: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("warning: ")).collect();
    let [stack, lr_sc, zba] = warnings[..] else { panic!("{text}") };
    assert_has(stack, &["`tight` can need 62", "within 6144", "DOCA's own frames"]);
    assert_has(lr_sc, &["LR/SC is used by `locks` in claim. One card owner reports", "AMOs"]);
    assert_has(
        zba,
        &["Zba is used by `points` in scale, perhaps, through a pointer. ", "BlueField-3"],
    );

    let summary = inspect(project.path("app.a")).words("--format json").ok().json();
    assert_eq!(summary["images"][0]["warnings"], json!(warnings));
    for (name, expected) in [
        ("locks", json!([{"extension": "LR/SC", "function": "claim", "through_pointer": false}])),
        ("points", json!([{"extension": "Zba", "function": "scale", "through_pointer": true}])),
        ("counts", json!([])),
    ] {
        assert_eq!(entry(&summary, name)["unsupported_instructions"], expected, "{name}");
    }
    assert_eq!(entry(&summary, "roomy")["stack_warning"], false);
    assert_eq!(entry(&summary, "tight")["stack_warning"], true);
}

/// Checks the stored image of the crate in `folder`.
#[track_caller]
fn assert_no_lr_sc_or_zba(folder: &str) {
    let path = root().join(folder).join("image/kernels.dpa");
    let image = dpa_linker::Image::parse(&std::fs::read(&path).unwrap()).unwrap();
    let uses = dpa_linker::extension_uses(image.elf());
    assert!(uses.is_empty(), "{}", inspect(&path).ok().stdout);
}

#[test]
fn the_kernels_of_the_programs_use_no_lr_sc_or_zba() {
    assert_no_lr_sc_or_zba("dpa-kernels");
}

#[test]
fn the_kernels_of_the_examples_use_no_lr_sc_or_zba() {
    assert_no_lr_sc_or_zba("examples/kernels");
}
