//! The safe API keeps rules that a card has, and that the software device does not need.

use doca::{Access, Buf, Device, Dpa, Lend, Rdma, RdmaOptions};
use dpa_linker::Image;
use dpa_test_kernels::features::*;
use dpa_test_kernels::mistakes::USE_EARLIER_POINTER;
use dpa_test_kernels::rdma::{POST_RECEIVE, POST_SEND};

use crate::peers::Peers;
use crate::rig::{Side, device, dpa, host, options};
use crate::support::{PATIENCE, assert_has, eventually, free_port, in_own_process, root};

const STRICT: [(&str, &str); 1] = [("DPA_EMU_CHECK", "strict")];
const WRITE_BACK: u32 = 0x0110_000f;
const MEMORY_FENCE: u32 = 0x0330_000f;

/// Whether an entry of the test kernels has this instruction.
fn has_instruction(entry: &str, instruction: u32) -> bool {
    let image = std::fs::read(root().join("tests/kernels/image/kernels.dpa")).unwrap();
    let image = Image::parse(&image).unwrap();
    let executable = image.executable();
    let start = executable.address_of(entry).unwrap();
    let end = executable.functions().find(|function| function.start == start).unwrap().end;
    let [start, end] = [start, end].map(|at| (at - dpa_linker::layout::TEXT.start) as usize);
    executable.code()[start..end]
        .windows(4)
        .step_by(2)
        .any(|word| word == instruction.to_le_bytes())
}

#[test]
fn each_kind_of_entry_writes_the_heap_back_and_a_notify_has_a_fence() {
    // None of these has a fence in its own body.
    for entry in ["add", "echo", "ranks", "peek_when_woken"] {
        assert!(has_instruction(entry, WRITE_BACK), "{entry}");
    }
    assert!(has_instruction("notify", MEMORY_FENCE) && !has_instruction("add", MEMORY_FENCE));
}

#[test]
fn two_windows_draw_no_caution_and_a_pointer_that_is_kept_does() {
    let done = in_own_process(&STRICT, || {
        let dpa = dpa();
        let (first, second) = (host(dpa.device(), &[1, 2]), host(dpa.device(), &[10, 20]));
        dpa.rpc(ADD_ACROSS_WINDOWS, (first.handle(), second.handle())).unwrap();
        assert_eq!(dpa.rpc(USE_EARLIER_POINTER, (first.handle(), second.handle())).unwrap(), 11);
    });
    assert_eq!(done.stderr.matches("dpa-emu: ").count(), 1, "{}", done.stderr);
    assert_has(done.stderr, &["caution: the RPC `use_earlier_pointer`", "one window"]);
}

#[test]
fn a_launch_that_waits_for_a_later_one_draws_a_caution() {
    let done = in_own_process(&STRICT, || {
        let dpa = dpa();
        let (gate, out) = (dpa.event_for_host().unwrap(), dpa.alloc(1).unwrap());
        let (from, to) = (dpa.event_for_kernels().unwrap(), dpa.event_for_host().unwrap());
        from.set(1).unwrap();
        let gated = dpa.launch(RANKS, 1).after(&gate, 1).start((out.handle(), 0)).unwrap();
        let opener = dpa.launch(RELAY_EVENT, 1).then_set(&gate, 1);
        opener.start((from.handle(), to.handle())).unwrap().wait(PATIENCE).unwrap();
        gated.wait(PATIENCE).unwrap();
    });
    assert_has(done.stderr, &["caution: the launch of `ranks` waits", "`relay_event` updates"]);
}

/// With a send queue of one, each progress call ends one send. Strict mode finds results that are read late.
#[test]
fn the_host_driver_drains_its_engine_and_reads_results_in_callbacks() {
    let done = in_own_process(&STRICT, || {
        let it = Peers::new(device(), options().send_depth(1));
        let mut arrivals: Vec<_> = (0..8).map(|_| it.far.receive(it.buf(b"_"))).collect();
        let sent: Vec<_> = (0..8).map(|number| it.to_far.send_imm(it.buf(b"!"), number)).collect();
        assert!(sent[7].is_done() && arrivals[7].is_done());
        for (number, arrival) in (0..).zip(&mut arrivals) {
            let message = pollster::block_on(arrival).unwrap();
            assert_eq!((message.immediate, message.from), (Some(number), it.to_near.id()));
        }
    });
    assert_eq!(done.stderr, "");
}

#[test]
fn a_context_chooses_its_event_mode_and_its_retry_count() {
    in_own_process(&[], || {
        let device = device();
        let refusals: String = (1..100)
            .map_while(|call| {
                doca::emu::inject(&format!("call:{call}")).unwrap().unwrap();
                Some(Rdma::new(&device, RdmaOptions::default()).err()?.to_string())
            })
            .collect();
        assert_has(refusals, &["doca_pe_set_event_mode", "doca_rdma_set_rnr_retry_count"]);
    });
}

#[test]
fn a_connection_that_the_peer_has_closed_is_not_given_to_doca_again() {
    let (device, port) = (device(), free_port());
    let [server, client] = [(); 2].map(|()| Rdma::new(&device, options()).unwrap());
    let listener = server.listen(port).unwrap();
    let connect = || client.connect(std::net::SocketAddr::from(([127, 0, 0, 1], port)));
    let ours = connect().wait(PATIENCE).unwrap();
    let accepted = listener.accept().wait(PATIENCE).unwrap();
    drop(ours);
    eventually("the disconnect", || accepted.route().is_none().then_some(()));
    // The device has room for one connection, so the next takes the place of the closed one.
    let _ours = connect().wait(PATIENCE).unwrap();
    let next = listener.accept().wait(PATIENCE).unwrap();
    assert_has(accepted.notify(1).wait(PATIENCE).unwrap_err(), &["the peer has closed"]);
    accepted.disconnect().unwrap();
    assert_eq!(next.route().as_deref(), Some("process"));
}

#[test]
fn an_immediate_keeps_its_value_between_the_host_and_a_kernel() {
    let dpa = dpa();
    let (side, rdma) = (Side::new(&dpa, options(), 4), Rdma::new(dpa.device(), options()).unwrap());
    let (ours, theirs) = (rdma.endpoint().unwrap(), side.rdma.endpoint().unwrap());
    let connection = ours.connect(theirs.descriptor()).unwrap();
    theirs.connect(ours.descriptor()).unwrap();
    let inbox = dpa.alloc(1).unwrap().register(Access::LOCAL).unwrap();
    dpa.rpc(POST_RECEIVE, (side.port, inbox.handle())).unwrap();
    connection.notify(0x0102_0304).wait(PATIENCE).unwrap();
    assert_eq!(side.take(1)[0].immediate, 0x0102_0304);

    let (mut arrival, from) =
        (rdma.receive(Buf::new(dpa.device(), 8).unwrap()), host(dpa.device(), &[0]));
    dpa.rpc(POST_SEND, (side.port, from.handle(), 0x0a0b_0c0d)).unwrap();
    assert_eq!(arrival.wait(PATIENCE).unwrap().immediate, Some(0x0a0b_0c0d));
}

#[test]
fn a_failed_start_is_in_the_log_before_its_error_is_returned() {
    let done = in_own_process(&[("RUST_LOG", "doca::sdk=debug")], || {
        env_logger::init();
        Dpa::new(&Device::open("emu2").unwrap(), dpa_test_kernels::APP).unwrap_err();
        eprintln!("returned");
    });
    let (before, _) = done.stderr.split_once("returned").unwrap();
    assert_has(before, &["doca::sdk", "[doca_dpa_start] emu2 is a scalable function"]);
}

#[test]
fn a_device_that_cannot_be_queried_does_not_hide_the_others() {
    let done = in_own_process(&[("RUST_LOG", "warn")], || {
        env_logger::init();
        // The first call makes the list, and the second asks the first device for its name.
        let break_first_device = || doca::emu::inject("call:2").unwrap().unwrap();
        break_first_device();
        assert_eq!(Device::open("emu1").unwrap().name(), "emu1");
        break_first_device();
        assert_has(Device::open("emu0").unwrap_err(), &["get_ibdev_name", "injected"]);
    });
    assert_has(done.stderr, &["a device is skipped"]);
}
