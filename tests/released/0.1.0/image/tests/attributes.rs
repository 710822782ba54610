//! `dpacc` still understands the blobs that `dpa-app-attributes2blob` of 0.1.0 wrote.

use std::fs;
use std::process::ExitCode;

use dpacc_build::Image;

/// Builds an image with the blob, and returns whether its notifications wake threads.
fn notifies(blob: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let (source, archive) = (folder.path().join("kernel.c"), folder.path().join("app.a"));
    fs::write(&source, "__dpa_global__ void nothing(void) {}\n").unwrap();
    let status = dpacc_build::driver::dpacc(vec![
        "-mcpu=nv-dpa-bf3".into(),
        "--app-name=app".into(),
        format!("--dpa-proc-attr={}/attributes/{blob}", env!("CARGO_MANIFEST_DIR")).into(),
        source.into(),
        "-o".into(),
        archive.clone().into(),
    ]);
    assert_eq!(status, ExitCode::SUCCESS);
    Image::find_all(&fs::read(archive).unwrap())[0].manifest().notifies
}

#[test]
#[ignore = "needs clang"]
fn a_blob_turns_notifications_on_or_off() {
    assert!(notifies("notify_on.blob"));
    assert!(!notifies("notify_off.blob"));
}
