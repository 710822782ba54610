//! What a user does in a project that `cargo dpa new` has made.

use std::fs;
use std::path::Path;

use dpacc_build::{Build, Sdk};

use crate::install::sharing_cargo;
use crate::sdk::{Project, prefix};
use crate::support::{CARGO_DPA, assert_has, program};

fn write(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

#[track_caller]
fn edit(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{} has no {old}", file.display());
    write(file, &text.replacen(old, new, 1));
}

fn output(folder: &Path) -> String {
    sharing_cargo(folder).words("run --quiet").ok().stdout
}

fn complaint(folder: &Path) -> String {
    let stderr = sharing_cargo(folder).words("run --quiet").exits(101).stderr;
    assert!(!stderr.contains("CARGO_ENCODED_RUSTFLAGS") && !stderr.contains("relax"), "{stderr}");
    stderr
}

fn works_at_once(folder: &Path) {
    assert_eq!(output(folder), "emu0 says [10, 20, 30, 40]\n");
    assert_has(
        sharing_cargo(folder).arg("test").env("DPA_EMU_CHECK", "strict").ok().stdout,
        &["1 passed"],
    );
    sharing_cargo(folder).words("fmt --check").ok();
    assert!(!sharing_cargo(folder).arg("build").ok().stderr.contains("Compiling"));
}

/// The file and the line of each error that an editor would be given with this text.
fn places_of_errors(folder: &Path, text: &str) -> Vec<(String, u64)> {
    let stdout = sharing_cargo(folder).words("build --message-format=json").exits(101).stdout;
    let messages = stdout
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["message"].take());
    let errors = messages
        .filter(|it| it["level"] == "error" && it["message"].as_str().unwrap().contains(text));
    let spans = errors.flat_map(|mut it| it["spans"].take().as_array().unwrap().clone());
    let place = |span: serde_json::Value| {
        (span["file_name"].as_str().unwrap().into(), span["line_start"].as_u64().unwrap())
    };
    spans.filter(|span| span["is_primary"] == true).map(place).collect()
}

fn debug_builds_check_kernels(folder: &Path) {
    let (kernel, product) = (folder.join("kernels/src/lib.rs"), "word.wrapping_add(job.factor)");
    for (wrong, report) in [
        ("word - job.factor", "attempt to subtract with overflow"),
        ("{ debug_assert!(word > 4, \"{word} is small\"); word }", "is small"),
    ] {
        edit(&kernel, product, wrong);
        assert_has(
            sharing_cargo(folder).words("run --quiet").exits(1).stderr,
            &[report, "kernels/src/lib.rs:16"],
        );
        edit(&kernel, wrong, product);
    }
}

/// `cargo dpa test` finds a race that the default mode passes, and its last line replays that.
fn one_command_tries_every_mode(folder: &Path, kernel: &Path) {
    let with_tools = |words: &str| {
        let path = format!("{}:{}", Path::new(CARGO_DPA).parent().unwrap().display(), env!("PATH"));
        sharing_cargo(folder).env("PATH", path).words(words)
    };
    let passed = with_tools("dpa test --seeds 2 --tests").ok();
    assert_has(passed.stderr, &["[1/4] default mode", "[4/4] strict mode with seed 2"]);
    assert_has(passed.stdout, &["the tests pass"]);
    let racy = "#[cfg(target_os = \"none\")] job.words.set(0, job.words.get(0)); let word =";
    edit(kernel, "let word =", racy);
    let failed = with_tools("dpa test --tests").exits(1).stderr;
    assert_has(&failed, &["data race", "the tests fail in strict mode"]);
    assert!(
        failed.ends_with("DPA_BACKEND=emu DPA_EMU_CHECK=strict cargo test --tests\n"),
        "{failed}"
    );
    edit(kernel, racy, "let word =");
}

pub fn in_rust(folder: &Path) {
    works_at_once(folder);
    let kernel = folder.join("kernels/src/lib.rs");
    one_command_tries_every_mode(folder, &kernel);
    edit(&kernel, "wrapping_mul", "no_such_method");
    assert_has(
        complaint(folder),
        &["error[E0599]: no method named `no_such_method`", "kernels/src/lib.rs:"],
    );
    assert_eq!(places_of_errors(folder, "no_such_method"), [("kernels/src/lib.rs".into(), 16)]);
    // The host's build of the crate does not see this error.
    let only_on_the_dpa = "#[cfg(target_os = \"none\")] unknown(); let word =";
    edit(&kernel, "no_such_method", "wrapping_add");
    edit(&kernel, "let word =", only_on_the_dpa);
    let places = places_of_errors(folder, "`unknown`");
    assert!(matches!(&places[..], [(file, 15)] if folder.join(file).exists()), "{places:?}");
    edit(&kernel, only_on_the_dpa, "let word =");
    assert_has(output(folder), &["[11, 12, 13, 14]"]);
    let tests = sharing_cargo(folder).words("test --lib").exits(101).stdout;
    assert_has(tests, &["the_second_of_two_threads_takes_every_other_word ... FAILED"]);
    debug_builds_check_kernels(folder);

    let blocks: Vec<_> =
        include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2).collect();
    let code: Vec<_> = blocks.iter().filter_map(|block| block.strip_prefix("rust\n")).collect();
    write(&kernel, &(fs::read_to_string(&kernel).unwrap() + code[0]));
    write(&folder.join("src/main.rs"), code[1]);
    let shown =
        blocks.iter().find_map(|block| block.strip_prefix("console\n$ cargo run --quiet\n"));
    assert_eq!(output(folder), shown.unwrap());
}

const LIBRARY: &str =
    "cmake_minimum_required(VERSION 3.13)\nproject(bonus C)\nadd_library(bonus bonus.c)\n";
const SECOND: &str = "#![no_std]\ndpa_device::app!();\n\
    #[dpa_device::rpc]\npub fn name() -> u64 { 2 }\n";
const FIRST: &str = "#[rpc]\npub fn name() -> u64 { helper::ONE }\n";
const BOTH: &str = r#"let first = doca::Dpa::new(&device, kernels::APP)?.rpc(kernels::NAME, ())?;
    let second = doca::Dpa::new(&device, second::APP)?.rpc(second::NAME, ())?;
    println!("images {first} and {second}");
    let scaled"#;

pub fn in_c(folder: &Path) {
    works_at_once(folder);
    let at = |path: &str| folder.join(path);
    let (kernel, manifest) =
        (at("kernels/c/scale.c"), fs::read_to_string(at("kernels/Cargo.toml")).unwrap());
    edit(&kernel, "job.factor", "job.factr");
    assert_has(
        complaint(folder),
        &["scale.c:10:", "error: no member named 'factr' in 'struct Job'"],
    );

    let places = places_of_errors(folder, "factr");
    assert!(
        matches!(&places[..], [(file, 10)] if file.ends_with("kernels/c/scale.c")),
        "{places:?}"
    );

    // All that an image can be made of, and a second image beside it.
    let options = r#"new().include("my headers").c_file("more/extra.c").define("DEFINED", 100).cmake("bonus")"#;
    edit(&at("kernels/build.rs"), "new()", options);
    write(
        &at("kernels/my headers/terms.h"),
        "#define INCLUDED 1000\nint bonus(void), extra(void);\n",
    );
    write(&at("kernels/more/extra.c"), "int extra(void) { return 10000; }\n");
    write(&at("kernels/bonus/CMakeLists.txt"), LIBRARY);
    write(&at("kernels/bonus/bonus.c"), "int bonus(void) { return DEFINED * 1000; }\n");
    edit(&kernel, "/* Multiplies", "#include <terms.h>\n/* Multiplies");
    edit(&kernel, "job.factr", "job.factor + DEFINED + INCLUDED + extra() + bonus()");
    // It has an image of its own too.
    write(
        &at("helper/Cargo.toml"),
        &manifest.replace("in-c-kernels", "helper").replace("in_c_kernels", "helper"),
    );
    write(&at("helper/build.rs"), "fn main() { dpacc_build::Build::new().embed(); }\n");
    write(&at("helper/src/lib.rs"), "#![no_std]\ndpa_device::app!();\npub const ONE: u64 = 1;\n");
    edit(&at("kernels/Cargo.toml"), "[dependencies]", "[dependencies]\nhelper.path = '../helper'");
    edit(&at("kernels/src/lib.rs"), "c_entries!", &format!("{FIRST}c_entries!"));
    write(
        &at("second/Cargo.toml"),
        &manifest.replace("in-c-kernels", "second").replace("in_c_kernels", "second"),
    );
    write(&at("second/build.rs"), "fn main() { dpacc_build::Build::new().embed(); }\n");
    write(&at("second/src/lib.rs"), SECOND);
    edit(&at("Cargo.toml"), "[dependencies]", "[dependencies]\nsecond.path = 'second'");
    edit(&at("src/main.rs"), "let scaled", BOTH);
    assert_has(output(folder), &["images 1 and 2", "[111110, "]);

    for (file, old, new, shown) in [
        ("kernels/my headers/terms.h", "1000", "2000", "[112110, "),
        ("kernels/bonus/bonus.c", "1000", "3000", "[312110, "),
        ("helper/src/lib.rs", "= 1", "= 5", "images 5 and 2"),
    ] {
        edit(&at(file), old, new);
        assert_has(output(folder), &[shown]);
    }
    // The fields change places, which only a kernel that is built anew can know.
    let shared = at("kernels/src/shared.rs");
    edit(&shared, "    pub factor: u64,\n", "");
    edit(&shared, "    pub words", "    pub factor: u64,\n    pub words");
    assert_has(output(folder), &["[312110, 624220, "]);

    // The route to a card takes the same sources, though its tool takes no space in an option.
    fs::rename(at("kernels/my headers"), at("kernels/headers")).unwrap();
    let (sdk, plain) = (Sdk::at(prefix()).unwrap(), Project::new());
    std::os::unix::fs::symlink(folder, plain.path("link")).unwrap();
    let build = Build::at(plain.path("link/kernels")).include("headers").c_file("more/extra.c");
    let archive =
        build.define("DEFINED", 1).cmake("bonus").archive(&sdk, &plain.path("work")).unwrap();
    assert_has(program(CARGO_DPA).arg("inspect").arg(archive).ok().stdout, &["scale", "name"]);
}

#[test]
fn a_new_project_takes_no_bad_name_and_overwrites_nothing() {
    let project = Project::new();
    let new = |name: &str| program(CARGO_DPA).in_folder(&project.0).arg("new").arg(name);
    for (name, why) in [
        ("1st", "begins with a letter"),
        ("a.b", "only ASCII"),
        ("match", "taken"),
        ("doca", "taken"),
        ("..", "letter"),
    ] {
        assert_has(new(name).exits(1).stderr, &[name, why]);
    }
    project.write("mine/notes", "keep");
    assert_has(new("mine").exits(1).stderr, &["exists already"]);
    assert_eq!(fs::read_dir(project.path("mine")).unwrap().count(), 1);
    new("fresh").ok();
    assert_has(
        fs::read_to_string(project.path("fresh/Cargo.toml")).unwrap(),
        &["path = ", "crates/doca"],
    );
}
