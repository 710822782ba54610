//! `dpa-rdmo`, as a user runs it.

use std::io::Write;
use std::net::TcpStream;

use crate::rig::{TRANSPORTS, children, has_ended, helpers};
use crate::support::{
    RDMO, Run, Running, assert_has, eventually, free_port, program, signal, status,
};

/// Long enough to be killed in, and only as much memory as it gets to touch.
const ENDLESS: &str = "--records 400000000 --size 1";

fn rdmo(transports: &str, words: &str) -> Run {
    program(RDMO).env("UCX_TLS", transports).words(words)
}

/// Starts a server or a worker, and gives its port.
fn listening(run: Run) -> (Running, String) {
    let running = run.words("--port 0").start();
    let port = running.until_it_says("listening at 127.0.0.1:");
    (running, port)
}

/// Waits until records reach the server, which shows as memory that it has touched.
fn until_busy(server: &Running) {
    let before = status(server.id(), "RssAnon").unwrap();
    eventually("records arrive", || (status(server.id(), "RssAnon")? > before + 400).then_some(()));
}

#[test]
#[ignore = "needs UCX"]
fn eight_clients_append_a_hundred_thousand_records_each() {
    for (transports, name) in TRANSPORTS {
        assert_has(
            rdmo(transports, "").ok().stdout,
            &["appended 8 B and scattered 128 B", name, "emu0 (emulated)"],
        );
        let report = rdmo(transports, "--clients 8 --records 100000 --format json").ok().json();
        assert_eq!((&report["records"], &report["size"]), (&800_000.into(), &64.into()));
    }
}

#[test]
#[ignore = "needs UCX"]
fn a_server_serves_its_client_whoever_else_calls() {
    let (server, port) = listening(rdmo("all", "-m server -d emu1"));
    let framed = [&40u64.to_le_bytes()[..], &[b'x'; 40]].concat();
    let callers = [&b""[..], b"GET / HTTP/1.1\r\n\r\n", &framed].map(|junk| {
        let mut caller = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        caller.write_all(junk).map(|()| caller).unwrap()
    });
    assert_has(
        rdmo("all", &format!("-m client -s 127.0.0.1 -d emu0 -p {port}")).ok().stdout,
        &["all flushed"],
    );
    let done = server.ok();
    assert_has(done.stdout, &["every byte checked on emu1"]);
    assert_has(done.stderr, &["does not speak", "not a UCX address"]);
    drop(callers);
}

#[test]
#[ignore = "needs UCX"]
fn killing_any_party_ends_the_others_with_an_error() {
    for (transports, _) in TRANSPORTS {
        for (index, victim) in ["server", "client", "worker", "service"].into_iter().enumerate() {
            let (server, port) = listening(rdmo(transports, &format!("-m server {ENDLESS}")));
            let client = rdmo(transports, &format!("-m client -p {port}")).start();
            let (service, worker) = helpers(server.id());
            until_busy(&server);
            signal([server.id(), client.id(), worker, service][index], "KILL");
            match victim {
                "server" => assert_has(client.exits(1).stderr, &["is lost"]),
                "client" => assert_has(server.exits(1).stderr, &["client 0 is lost"]),
                _ => {
                    assert_has(server.exits(1).stderr, &["its process is lost"]);
                    assert_has(client.exits(1).stderr, &["is lost"]);
                }
            }
            eventually("no helper is left", || {
                (has_ended(service) && has_ended(worker)).then_some(())
            });
        }
    }
}

#[test]
#[ignore = "needs UCX"]
fn a_shared_worker_outlives_a_killed_server_and_ends_with_the_last() {
    let (service, at) = listening(rdmo("all", "-m worker"));
    let server = |rest: &str| {
        listening(rdmo("all", &format!("-m server --worker 127.0.0.1:{at} --worker-id 5 {rest}")))
    };
    let ((doomed, port), (other, other_port)) =
        (server(ENDLESS), server("--target-id 1 --clients 2 --size 100"));
    assert_eq!(children(service.id()).len(), 1);
    let client = rdmo("all", &format!("-m client -p {port}")).start();
    until_busy(&doomed);
    doomed.signal("KILL");
    assert_has(client.exits(1).stderr, &["is lost"]);

    rdmo("all", &format!("-m client -p {other_port} --clients 2")).ok();
    assert_has(other.ok().stdout, &["2 clients appended 200000 records of 100 B"]);
    eventually("the worker ends", || children(service.id()).is_empty().then_some(()));
    service.signal("INT");
    service.ok();
}

#[test]
#[ignore = "needs UCX"]
fn ctrl_c_ends_a_run_and_its_helpers() {
    let all = rdmo("all", ENDLESS).start();
    let (service, worker) = helpers(all.id());
    until_busy(&all);
    all.signal("INT");
    assert_has(all.exits(130).stderr, &["interrupted"]);
    assert!(has_ended(service) && has_ended(worker));
}

#[test]
#[ignore = "needs UCX"]
fn what_cannot_work_gets_a_clear_error() {
    let port = free_port();
    for (words, code, why) in [
        (format!("-m client -p {port} --timeout 0.2"), 1, "no server at localhost"),
        ("-m server -p 0 --timeout 0.2".into(), 1, "0 of 1 clients have come"),
        (format!("--worker 127.0.0.1:{port}"), 1, "no UROM service at"),
        ("--records 4000000000 --size 16777216".into(), 1, "are free"),
        ("-d mlx9".into(), 1, "mlx9"),
        ("--size 0".into(), 2, "--size"),
        ("-m client --worker-id 1".into(), 2, "for the server"),
    ] {
        assert_has(rdmo("all", &words).exits(code).stderr, &[why]);
    }
    assert_has(
        rdmo("all", "").env("DPA_UCX_LIBRARY", "/nonexistent").exits(1).stderr,
        &["needs UCX"],
    );
}
