//! The programs on two machines, which are two network namespaces here.

use crate::support::{PING_PONG, RDMA, RDMO, Run, Running, assert_has, free_port, program};

/// A namespace, which lives as long as its process.
struct Machine(Running);

impl Machine {
    fn new(unshare: Run) -> Self {
        // UCX finds interfaces in /sys, which shows the network of whoever mounted it.
        let script = "mount -t sysfs none /sys && echo ready >&2 && exec sleep 600";
        let holder = unshare.words("-m sh -c").arg(script).start();
        holder.until_it_says("ready");
        Self(holder)
    }

    fn run(&self, path: &str) -> Run {
        let enter = format!("--preserve-credentials -U -n -m -t {}", self.0.child.id());
        // The two share this machine's memory, which real ones would not.
        program("nsenter").words(&enter).arg(path).env("UCX_TLS", "tcp")
    }

    fn shell(&self, script: &str) {
        self.run("sh").arg("-ec").arg(format!("PATH=$PATH:/usr/sbin:/sbin; {script}")).ok();
    }

    /// 10.0.0.1 and 10.0.0.2, joined by a cable and to nothing else.
    fn pair() -> [Self; 2] {
        let one = Self::new(program("unshare").arg("-rn"));
        let two = Self::new(one.run("unshare").arg("-n"));
        one.shell(&format!(
            "ip link add cable type veth peer name cable netns {}",
            two.0.child.id()
        ));
        for (machine, number) in [(&one, 1), (&two, 2)] {
            machine.shell(&format!(
                "ip addr add 10.0.0.{number}/24 dev cable; ip link set cable up; ip link set lo up"
            ));
        }
        for machine in [&one, &two] {
            machine.shell("until ip link show cable | grep -q 'state UP'; do sleep 0.05; done");
        }
        [one, two]
    }
}

fn ping_pong([one, two]: &[Machine; 2], words: &str) -> [Running; 2] {
    let side = |machine: &Machine, flag| {
        machine.run(PING_PONG).words(&format!("{words} {flag} 10.0.0.1:7000 --format json")).start()
    };
    [side(two, "--connect"), side(one, "--listen")]
}

#[test]
#[ignore = "needs UCX, iproute2 and user namespaces"]
fn the_ping_pong_crosses_a_network() {
    let machines = Machine::pair();
    for words in ["--pairs 4", "--pairs 4 --kernel c --mode poll --size 70001"] {
        let [ping, pong] = ping_pong(&machines, words).map(|side| side.ok().json());
        for report in [&ping, &pong] {
            assert_eq!(
                [&report["ping_received"], &report["pong_received"], &report["errors"]],
                [400, 400, 0]
            );
        }
        assert!(ping["round_trip_ns"].is_object() && pong["round_trip_ns"].is_null());
    }
}

#[test]
#[ignore = "needs UCX, iproute2 and user namespaces"]
fn only_an_opened_interface_takes_calls_and_a_cut_link_fails_both_sides() {
    let [one, two] = Machine::pair();
    let side = |machine: &Machine, words| {
        machine.run(RDMA).words("write -cm --iterations 10000000 -l info").words(words)
    };
    let closed = side(&one, "--role responder").start();
    closed.until_it_says("listening");
    assert_has(
        side(&two, "--role requester -sa 10.0.0.1 --timeout 0.3")
            .env("DPA_EMU_NET", "cable")
            .exits(1)
            .stderr,
        &["timed out", "DPA_EMU_NET"],
    );
    drop(closed);

    let open = |run: Run| run.env("DPA_EMU_NET", "cable").env("DPA_EMU_LINK_TIMEOUT", "3").start();
    let sides =
        [side(&one, "--role responder"), side(&two, "--role requester -sa 10.0.0.1")].map(open);
    sides.iter().for_each(|side| drop(side.until_it_says("connected")));
    one.shell("ip link set cable down");
    sides.into_iter().for_each(|side| assert_has(side.exits(1).stderr, &["CONNECTION_ABORTED"]));
}

#[test]
#[ignore = "needs UCX, iproute2 and user namespaces"]
fn an_outage_shorter_than_the_link_timeout_is_survived_and_a_longer_one_is_named() {
    let [one, two] = &Machine::pair();
    let side = |machine: &Machine, flag| {
        let words = format!("--iterations 1000000000 --timeout 30 -l info {flag} 10.0.0.1:7000");
        machine.run(PING_PONG).words(&words).env("DPA_EMU_LINK_TIMEOUT", "3").start()
    };
    let mut sides = [side(two, "--connect"), side(one, "--listen")];
    sides.iter().for_each(|side| drop(side.until_it_says("are running")));
    one.shell("sleep 0.9; ip link set cable down; sleep 2.5; ip link set cable up; sleep 3");
    assert!(sides.iter_mut().all(|side| side.child.try_wait().unwrap().is_none()));
    one.shell("ip link set cable down");
    sides
        .into_iter()
        .for_each(|side| assert_has(side.exits(1).stderr, &["the link to the peer is cut"]));
}

fn on_loopback(pong: &str, ping: Run) -> [Running; 2] {
    let address = format!("127.0.0.1:{}", free_port());
    [
        ping.arg("--connect").arg(&address).start(),
        program(PING_PONG).words(pong).arg("--listen").arg(&address).start(),
    ]
}

#[test]
fn sides_whose_settings_differ_both_say_so() {
    for side in on_loopback("--size 16", program(PING_PONG)) {
        assert_has(side.exits(1).stderr, &["settings differ", "--size 16", "--size 8"]);
    }
}

#[test]
#[ignore = "needs UCX"]
fn a_side_that_stops_tells_the_other() {
    for (signal, why) in [("INT", "the peer failed: interrupted"), ("KILL", "the peer has gone")] {
        let words = "--iterations 1000000000 -l info";
        let [ping, pong] = on_loopback(words, program(PING_PONG).words(words));
        ping.until_it_says("running");
        ping.signal(signal);
        assert_has(pong.exits(1).stderr, &[why]);
    }
}

#[test]
#[ignore = "needs UCX, iproute2 and user namespaces"]
fn rdmo_crosses_a_network_with_its_worker_on_either_machine() {
    let [one, two] = Machine::pair();
    let rdmo = |machine: &Machine, words: &str| {
        machine.run(RDMO).env("UCX_NET_DEVICES", "all").words(words)
    };
    let _service = rdmo(&two, "-m worker --bind 10.0.0.2").start();
    for worker in ["", "--worker 10.0.0.2:18516"] {
        let server =
            rdmo(&one, &format!("-m server --bind 0.0.0.0 --records 2000 {worker}")).start();
        rdmo(&two, "-m client -s 10.0.0.1").ok();
        assert_has(server.ok().stdout, &["2000 records", "every byte checked"]);
    }
}
