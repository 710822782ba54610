//! The thread's logic, as plain host code.

use dpa_device::testing::FakeDevice;

use super::*;

/// A router whose clients 10 and 11 are on the connections 0 and 1.
fn start(device: &FakeDevice) -> (Router, State) {
    let completion = device.completion();
    let router = Router {
        context: device.context(),
        completion,
        rdma: device.rdma(completion),
        buffers: device.region(&[b'?'; BUFFERS * MESSAGE_SIZE]),
        command: device.slice(&[Command::zeroed()]).at(0),
        issued: device.event(),
        applied: device.event(),
        counters: device.slice(&[Counters::default()]).at(0),
    };
    let mut state = State::new(&router);
    for slot in 0..2 {
        command(&router, &mut state, Command::JOIN, slot);
    }
    (router, state)
}

fn command(router: &Router, state: &mut State, kind: u32, slot: u32) {
    let connection = ConnectionId::from_raw(slot);
    router.command.write(Command { kind, slot, address: 10 + slot, connection });
    router.issued.add(1);
    assert!(!route(router, state).is_finish());
    assert_eq!(router.applied.get(), router.issued.get());
}

#[test]
fn a_message_goes_on_with_its_own_length_and_its_true_sender() {
    let device = FakeDevice::new();
    let (router, mut state) = start(&device);
    for message in [&b"\x0b\0\0\0hi"[..], b"\x0b\0", b"\x63\0\0\0nobody"] {
        device.deliver(router.rdma, ConnectionId::from_raw(0), message);
    }
    let _ = route(&router, &mut state);
    let [sent] = &device.complete_work()[..] else { panic!("one message is deliverable") };
    assert_eq!((sent.connection.raw(), &sent.bytes[..]), (1, &b"\x0a\0\0\0hi"[..]));

    let _ = route(&router, &mut state);
    assert_eq!(router.counters.read(), Counters { delivered: 1, undeliverable: 1, malformed: 1 });
    assert_eq!(device.posted_receives(router.rdma), BUFFERS);
}

#[test]
fn a_client_that_leaves_gives_every_buffer_back() {
    let device = FakeDevice::new();
    let (router, mut state) = start(&device);
    let send = || device.deliver(router.rdma, ConnectionId::from_raw(0), &11u32.to_le_bytes());
    send();
    let _ = route(&router, &mut state);
    device.fail_work(router.rdma.connection(ConnectionId::from_raw(1)), Syndrome::RETRY_EXCEEDED);
    // This one is sent on, and never completes.
    send();
    command(&router, &mut state, Command::LEAVE, 1);
    send();
    command(&router, &mut state, Command::REMOVE, 1);
    assert_eq!(router.counters.read().undeliverable, 3);
    assert_eq!(device.posted_receives(router.rdma), BUFFERS);
}
