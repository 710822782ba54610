//! Servers, clients, producers and consumers.

use std::collections::VecDeque;
use std::time::Duration;

use doca::comch::{Connection, ConsumerId, Representor, Server};
use doca::{Buf, Code, Device, ErrorKind};

use crate::sides::*;
use crate::support::{PATIENCE, assert_has};

const CLIENTS: u64 = 8;
const MESSAGES: u64 = 100_000;

/// Most are short, and some have the longest length.
fn message(client: u64, number: u64) -> Vec<u8> {
    let len = if number.is_multiple_of(1000) { 4080 } else { (number % 61) as usize };
    pattern(client << 32 | number, len)
}

#[test]
fn eight_clients_lose_tear_and_reorder_nothing() {
    fn dpu() {
        let server = serve();
        let check = |client: Connection| {
            let id = client.receive::<u64>().wait(PATIENCE).unwrap();
            for number in 0..MESSAGES {
                assert!(
                    *client.receive_bytes().wait(PATIENCE).unwrap() == message(id, number),
                    "{id}: {number}"
                );
            }
            assert_eq!(
                client.receive_bytes().wait(PATIENCE).unwrap_err().kind(),
                ErrorKind::Closed
            );
        };
        std::thread::scope(|scope| {
            for _ in 0..CLIENTS {
                let client = server.accept().wait(PATIENCE).unwrap();
                scope.spawn(move || check(client));
            }
        });
    }
    fn host() {
        let (server, id) = (connect(), u64::from(std::process::id()));
        let mut sends = VecDeque::from([server.send(&id)]);
        for number in 0..MESSAGES {
            sends.push_back(server.send_bytes(&message(id, number)));
            if sends.len() > 8 {
                sends.pop_front().unwrap().wait(PATIENCE).unwrap();
            }
        }
        // Closing sends the rest.
        drop(sends);
        server.close().unwrap();
    }
    let card = Card::new(&[("dpu", dpu), ("host", host)]);
    let dpu = serving(card.part("dpu"));
    let clients = Vec::from_iter((0..CLIENTS).map(|_| card.part("host").start()));
    for part in clients.into_iter().chain([dpu]) {
        assert_eq!(passed(part).stderr, "");
    }
}

#[test]
fn a_bad_message_fails_alone_and_the_last_ones_outlive_their_sender() {
    on_both_sides(
        || {
            let client = accept();
            assert_has(
                client.send_bytes(&[0; 4081]).wait(PATIENCE).unwrap_err(),
                &["at most 4080 bytes", "has 4081"],
            );
            drop([client.send(&1u32), client.send(&2u64), client.send_bytes(&[])]);
        },
        || {
            let server = connect();
            assert_eq!(
                server.peer_consumer().wait(PATIENCE).unwrap_err().kind(),
                ErrorKind::Closed
            );
            assert_eq!(
                server.receive::<u64>().wait(PATIENCE).unwrap_err().kind(),
                ErrorKind::BadMessage
            );
            assert_eq!(server.receive::<u64>().wait(PATIENCE).unwrap(), 2);
            assert!(server.receive_bytes().wait(PATIENCE).unwrap().is_empty());
            assert_eq!(
                server.receive_bytes().wait(PATIENCE).unwrap_err().kind(),
                ErrorKind::Closed
            );
            assert_eq!(server.send(&3u8).wait(PATIENCE).unwrap_err().kind(), ErrorKind::Closed);
        },
    );
}

#[test]
fn a_peer_that_does_not_receive_holds_its_sender_back_and_nobody_else() {
    fn dpu() {
        let server = serve();
        let [stuck, other] = [(); 2].map(|()| server.accept().wait(PATIENCE).unwrap());
        let mut sends = Vec::from_iter((0..2000u32).map(|number| stuck.send(&number)));
        other.send(&()).wait(PATIENCE).unwrap();
        assert!(!sends[1999].is_done());
        other.send(&()).wait(PATIENCE).unwrap();
        sends.iter_mut().for_each(|send| send.wait(PATIENCE).unwrap());
    }
    fn host() {
        let (stuck, other) = (connect(), connect());
        (0..2).for_each(|_| other.receive::<()>().wait(PATIENCE).unwrap());
        (0..2000)
            .for_each(|number| assert_eq!(stuck.receive::<u32>().wait(PATIENCE).unwrap(), number));
    }
    on_both_sides(dpu, host);
}

#[test]
fn a_long_backlog_loses_nothing_and_the_server_still_accepts() {
    fn dpu() {
        let server = serve();
        let client = server.accept().wait(PATIENCE).unwrap();
        std::thread::scope(|scope| {
            let other = scope.spawn(|| server.accept().wait(PATIENCE).unwrap());
            for number in 0..20_000 {
                assert_eq!(client.receive::<u32>().wait(PATIENCE).unwrap(), number);
                std::thread::sleep(Duration::from_micros(10));
            }
            other.join().unwrap().send(&()).wait(PATIENCE).unwrap();
        });
    }
    fn host() {
        let server = connect();
        (0..20_000u32).for_each(|number| server.send(&number).wait(PATIENCE).unwrap());
        connect().receive::<()>().wait(PATIENCE).unwrap();
    }
    on_both_sides(dpu, host);
}

#[test]
fn a_server_is_found_only_by_its_name_port_and_card() {
    fn dpu() {
        let (_server, device) = (serve(), device());
        let another = |port, name: &str| {
            Server::new(
                &device,
                &Representor::open(&Device::open(port).unwrap(), "0000:B1:00.0")?,
                name,
            )
        };
        assert_has(
            another("emu0", NAME).unwrap_err(),
            &["ALREADY_EXIST", "there is a Comch server named `a server`"],
        );
        assert_has(
            another("emu1", NAME).unwrap_err(),
            &["emu1 has no representor at 0000:B1:00.0"],
        );
        assert_has(another("emu0", &"n".repeat(120)).unwrap_err(), &["length of the name is 120"]);
        another("emu0", &"n".repeat(119)).unwrap();
        assert_has(
            Connection::connect(&device, NAME, PATIENCE).unwrap_err(),
            &["only the host can be a Comch client"],
        );
        assert_eq!(device.info().pci_address, "0000:03:00.0");
        await_death();
    }
    fn no_server(device: &str, name: &str) {
        let refusal =
            Connection::connect(&Device::open(device).unwrap(), name, PATIENCE).unwrap_err();
        assert_has(
            &refusal,
            &[&format!("there is no Comch server named `{name}`"), "DPA_EMU_CARD"],
        );
        assert_eq!(refusal.kind(), ErrorKind::PeerLost);
    }
    fn host() {
        no_server("emu0", "another");
        no_server("emu1", NAME);
        assert_has(Representor::first(&device()).unwrap_err(), &["only the DPU has representors"]);
        assert_eq!(device().info().pci_address, "0000:b1:00.0");
        connect();
    }
    let card = Card::new(&[("dpu", dpu), ("host", host), ("stranger", || no_server("emu0", NAME))]);
    let dpu = card.part("dpu").start();
    dpu.until_it_says("ready to die");
    passed(card.part("host").start());
    passed(card.part("stranger").env("DPA_EMU_CARD", "another card").start());
}

#[test]
fn the_addresses_of_both_sides_can_be_changed() {
    fn dpu() {
        assert_eq!(Device::open("emu1").unwrap().info().pci_address, "0001:0a:00.1");
        Representor::open(&device(), "17:00.0").unwrap();
    }
    let card = Card::new(&[("dpu", dpu)]);
    let with = |addresses| {
        card.part("dpu")
            .env("DPA_EMU_PCI_HOST", "17:00.0")
            .env("DPA_EMU_PCI_DPU", addresses)
            .start()
    };
    passed(with("0a:00.0, 0001:0A:00.1"));
    for wrong in ["0a:00", "03:00.1", "0a:00.0,0b:00.0,0c:00.0"] {
        assert_has(
            with(wrong).exits(101).stderr,
            &["DPA_EMU_PCI_DPU is", "one or two different PCI addresses"],
        );
    }
}

const LENGTHS: [usize; 7] = [0, 1, 4095, 65_536, 1 << 20, 3, (1 << 20) - 1];

#[test]
fn buffers_arrive_whole_and_in_order_and_each_dropped_one_is_a_credit() {
    fn dpu() {
        let client = accept();
        let consumer = client.consumer(2, 1 << 20).unwrap();
        client.send(&consumer.id().0).wait(PATIENCE).unwrap();
        let receive = |number: usize| {
            let received = consumer.receive().wait(PATIENCE).unwrap();
            assert!(*received.buf == pattern(number as u64, LENGTHS[number]), "{number}");
            assert_eq!(received.immediate, (number as u32).to_ne_bytes());
            received
        };
        let (held, mut third) = ([receive(0), receive(1)], consumer.receive());
        assert_eq!(third.wait(Duration::from_millis(50)).unwrap_err().kind(), ErrorKind::Timeout);
        drop((third, held));
        (2..LENGTHS.len()).for_each(|number| drop(receive(number)));
        assert_has(
            consumer.receive().wait(PATIENCE).unwrap_err(),
            &["may not fit in the 1048576 bytes"],
        );
        assert_eq!(*consumer.receive().wait(PATIENCE).unwrap().buf, [0]);
        assert_eq!(consumer.receive().wait(PATIENCE).unwrap_err().kind(), ErrorKind::Closed);
    }
    fn host() {
        let (server, device) = (connect(), device());
        let id = server.peer_consumer().wait(PATIENCE).unwrap();
        assert_eq!(server.receive::<u32>().wait(PATIENCE).unwrap(), id.0);
        let (producer, buf) =
            (server.producer(id).unwrap(), |len| Buf::for_producer(&device, len).unwrap());
        let send = |(number, len): (u32, usize)| {
            let mut buf = buf(len);
            buf.copy_from_slice(&pattern(number.into(), len));
            producer.send_with(buf, &number)
        };
        for (mut send, len) in Vec::from_iter((0..).zip(LENGTHS).map(send)).into_iter().zip(LENGTHS)
        {
            assert_eq!(send.wait(PATIENCE).unwrap().len(), len);
        }
        let too_long = producer.send(buf((1 << 20) + 1)).wait(PATIENCE).unwrap_err();
        assert_has(&too_long, &["1048577 bytes do not fit"]);
        assert!(too_long.buf.is_some());
        let to_nobody =
            server.producer(ConsumerId(77)).unwrap().send(buf(1)).wait(PATIENCE).unwrap_err();
        assert_eq!(
            (to_nobody.error.code(), to_nobody.buf.is_some()),
            (Some(Code(doca::sys::DOCA_ERROR_NOT_FOUND)), true)
        );
        producer.send(buf(1)).wait(PATIENCE).unwrap();
    }
    on_both_sides(dpu, host);
}
