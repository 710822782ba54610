//! `dpa-rdma` with bad files, dying peers and a hostile machine.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::{TempDir, tempdir};

use crate::rdma::{both, sides};
use crate::support::{RDMA, Run, Running, assert_has, eventually, free_port, program};

fn responder(folder: &TempDir, words: &str) -> Run {
    let [_, responder] = sides(words, Some(folder));
    responder
}

fn requester(folder: &TempDir, words: &str) -> Run {
    let [requester, _] = sides(words, Some(folder));
    requester
}

/// Starts a responder, and waits for its descriptor.
fn waiting_responder(folder: &TempDir, words: &str) -> (Running, Vec<u8>) {
    let running = responder(folder, words).start();
    (running, eventually("the descriptor", || fs::read(folder.path().join("b")).ok()))
}

#[test]
fn files_are_private_and_gone_after_a_signal() {
    let folder = tempdir().unwrap();
    let (running, _) = waiting_responder(&folder, "read");
    for name in ["b", "m"] {
        assert_eq!(
            fs::metadata(folder.path().join(name)).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    assert_has(responder(&folder, "read").exits(1).stderr, &["another dpa-rdma is using it"]);
    // What somebody else has put in a file's place is not ours to remove.
    fs::remove_file(folder.path().join("m")).unwrap();
    fs::write(folder.path().join("m"), "mine").unwrap();
    running.signal("INT");
    running.exits(130);
    let left: Vec<_> =
        folder.path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(left, ["m"]);
}

#[test]
fn no_link_is_followed_and_no_other_file_replaced() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a"), "precious").unwrap();
    symlink("a", folder.path().join("b")).unwrap();
    assert_has(responder(&folder, "send").exits(1).stderr, &["symbolic link"]);
    assert_has(requester(&folder, "send").exits(1).stderr, &["holds something else"]);
    assert_eq!(fs::read(folder.path().join("b")).unwrap(), b"precious");
}

#[test]
fn a_descriptor_that_never_becomes_usable_says_why() {
    let folder = tempdir().unwrap();
    let complaint = || requester(&folder, "read --timeout 0.1").exits(1).stderr;
    assert_has(complaint(), &["timed out", "has not written b"]);
    let (running, descriptor) = waiting_responder(&folder, "read");
    let without_ucx = requester(&folder, "read --timeout 0.1").env("DPA_UCX_LIBRARY", "absent.so");
    assert_has(without_ucx.exits(1).stderr, &["needs UCX", "apt-get install"]);
    running.signal("KILL");
    running.end();
    let memory = fs::read(folder.path().join("m")).unwrap();
    for (bytes, why) in [
        (&[][..], "is empty"),
        (&descriptor[..60], "cut short"),
        (b"text", "damaged"),
        (&memory, "wrong kind"),
    ] {
        fs::write(folder.path().join("b"), bytes).unwrap();
        assert_has(complaint(), &["b cannot be used", why]);
    }
}

#[test]
#[ignore = "needs UCX"]
fn a_dead_peers_file_is_named_and_then_replaced() {
    let folder = tempdir().unwrap();
    let (dead, _) = waiting_responder(&folder, "read");
    dead.signal("KILL");
    dead.end();
    let patient = requester(&folder, "read").start();
    patient.until_it_says("Waiting for the peer");
    responder(&folder, "read").ok();
    assert_has(patient.ok().stderr, &["the process that made the descriptor has ended"]);
}

#[test]
#[ignore = "needs UCX"]
fn a_peer_that_is_killed_at_any_moment_fails_the_other() {
    for (round, operation) in
        ["send", "write", "read", "fetch-add", "write-imm", "sync-event"].into_iter().enumerate()
    {
        for transports in ["all", "tcp"] {
            let words = format!("{operation} --iterations 10000000 --log-level info");
            let mut sides = sides(&words, None).map(|side| side.env("UCX_TLS", transports).start());
            sides.iter().for_each(|side| drop(side.until_it_says("connected")));
            sides.rotate_left(round % 2);
            std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(..30)));
            let [victim, other] = sides;
            victim.signal("KILL");
            assert_has(other.exits(1).stderr, &["CONNECTION_ABORTED"]);
        }
    }
}

#[test]
#[ignore = "needs UCX"]
fn junk_and_silence_on_the_port_disturb_nobody() {
    let port = free_port();
    let side = |words| program(RDMA).words(&format!("send -cm -lp {port} {words}"));
    let server = side("--role responder").start();
    let call = || TcpStream::connect(("127.0.0.1", port)).ok();
    let mut strangers = vec![eventually("the listener", call)];
    strangers.extend((0..100).map(|_| call().unwrap()));
    let mut random = fastrand::Rng::with_seed(1);
    for stranger in strangers.iter_mut().step_by(3) {
        // The server may have hung up on it already.
        stranger
            .write_all(&(0..random.usize(..500)).map(|_| random.u8(..)).collect::<Vec<_>>())
            .ok();
    }
    side("--role requester -sa 127.0.0.1").ok();
    assert_has(server.ok().stdout, &["Hi DOCA RDMA!"]);
}

#[test]
#[ignore = "needs UCX and user namespaces"]
fn a_full_dev_shm_falls_back_to_tcp_with_a_message() {
    let folder = tempdir().unwrap();
    // Both sides are in one namespace, since only then would they share memory.
    let script =
        "mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/full || exit
        \"$1\" write --role responder -ld b -re a -m m >/dev/null &
        \"$1\" write --role requester -ld a -re b -m m --format json && wait $!";
    let cramped = program("unshare").words("-rm sh -c").arg(script).arg("sh").arg(RDMA);
    let done = cramped.in_folder(&folder).ok();
    assert_eq!(done.json()["route"], "tcp");
    assert_has(done.stderr, &["falling back to TCP", "/dev/shm"]);
}

#[test]
#[ignore = "needs UCX"]
fn the_requester_may_be_the_side_that_listens() {
    let port = free_port();
    let side = |words| {
        program(RDMA).words(&format!("read -cm -lp {port} -r this --format json --role {words}"))
    };
    assert_eq!(both([side("requester"), side("responder -sa ::1")])[0]["received"][0], "this");
}

#[test]
#[ignore = "needs UCX"]
fn a_peer_with_another_release_of_ucx_is_named() {
    let folder = tempdir().unwrap();
    let source = "void ucp_get_version(int *a, int *b, int *c) { *a = 1, *b = 99, *c = 0; }";
    fs::write(folder.path().join("other.c"), source).unwrap();
    program("cc")
        .words("-shared -fPIC other.c -o other.so -Wl,--no-as-needed -lucp")
        .in_folder(&folder)
        .ok();
    let other = responder(&folder, "send").env("DPA_UCX_LIBRARY", folder.path().join("other.so"));
    let sides = [other.start(), requester(&folder, "send").start()];
    sides.iter().for_each(|side| drop(side.until_it_says("which are incompatible")));
    for side in sides {
        side.signal("INT");
        assert_has(side.exits(130).stderr, &["1.99"]);
    }
}
