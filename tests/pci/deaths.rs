//! One side is killed while the other has work pending.

use doca::comch::{Connection, FromDpa};
use doca::dma::Dma;
use doca::{Access, Buf, Dpa, ErrorKind, Lend, Mmap, PciMmap};
use dpa_test_kernels::comch::{COPY_AND_TELL, INCREMENT};

use crate::sides::*;
use crate::support::{PATIENCE, Running, assert_has};

fn kill(part: Running) {
    part.until_it_says("ready to die");
    drop(part);
}

fn victim(peer: Connection) {
    let _consumer = peer.consumer(1, 8).unwrap();
    peer.receive::<()>().wait(PATIENCE).unwrap();
    await_death();
}

fn survivor(peer: Connection) {
    let producer = peer.producer(peer.peer_consumer().wait(PATIENCE).unwrap()).unwrap();
    let consumer = peer.consumer(4, 8).unwrap();
    let send = || producer.send(Buf::for_producer(&device(), 8).unwrap());
    send().wait(PATIENCE).unwrap();
    let (without_credit, mut receive, mut message) =
        ([send(), send()], consumer.receive(), peer.receive_bytes());
    peer.send(&()).wait(PATIENCE).unwrap();
    for mut send in without_credit.into_iter().chain(std::iter::repeat_with(send).take(1)) {
        let failed = send.wait(PATIENCE).unwrap_err();
        assert_eq!((failed.kind(), failed.buf.is_some()), (ErrorKind::PeerLost, true), "{failed}");
    }
    assert_has(message.wait(PATIENCE).unwrap_err(), &["the peer's process has died"]);
    assert_eq!(receive.wait(PATIENCE).unwrap_err().kind(), ErrorKind::PeerLost);
    assert_eq!(consumer.receive().wait(PATIENCE).unwrap_err().kind(), ErrorKind::PeerLost);
    assert_eq!(peer.send(&()).wait(PATIENCE).unwrap_err().kind(), ErrorKind::PeerLost);
}

#[test]
fn a_server_outlives_its_clients() {
    fn dpu() {
        let server = serve();
        (0..2).for_each(|_| survivor(server.accept().wait(PATIENCE).unwrap()));
    }
    let card = Card::new(&[("dpu", dpu), ("host", || victim(connect()))]);
    let dpu = serving(card.part("dpu"));
    (0..2).for_each(|_| kill(card.part("host").start()));
    passed(dpu);
}

#[test]
fn a_client_outlives_its_server_whose_name_is_free_at_once() {
    let card = Card::new(&[("dpu", || victim(accept())), ("host", || survivor(connect()))]);
    for _ in 0..2 {
        let (dpu, host) = (serving(card.part("dpu")), card.part("host").start());
        kill(dpu);
        passed(host);
    }
}

#[test]
fn the_memory_of_a_dead_process_fails_only_its_own_copies() {
    fn host() {
        let (server, memory) =
            (connect(), Mmap::<u8, _>::host(&device(), 1 << 20, Access::PCI_READ_WRITE).unwrap());
        memory.write(0, &[5]).unwrap();
        server.send_bytes(&memory.export_pci().unwrap()).wait(PATIENCE).unwrap();
        server.receive::<()>().wait(PATIENCE).unwrap();
        await_death();
    }
    fn dpu() {
        let (client, device) = (accept(), device());
        let descriptor = client.receive_bytes().wait(PATIENCE).unwrap();
        let (dead, words) = (
            PciMmap::<u8>::import(&device, &descriptor).unwrap(),
            PciMmap::import(&device, &descriptor).unwrap(),
        );
        let own = Mmap::<u8, _>::host(&device, 128, Access::PCI_READ_WRITE).unwrap();
        let (healthy, dma) = (
            PciMmap::<u8>::import(&device, &own.export_pci().unwrap()).unwrap(),
            Dma::new(&device).unwrap(),
        );
        client.send(&()).wait(PATIENCE).unwrap();
        assert_eq!(client.receive::<()>().wait(PATIENCE).unwrap_err().kind(), ErrorKind::PeerLost);

        assert_has(
            PciMmap::<u8>::import(&device, &descriptor).unwrap_err(),
            &["cannot be imported", "has died"],
        );
        let buf = |len| Buf::copy_of(&device, &vec![1; len]).unwrap();
        let copies = |index| {
            [
                dma.read(buf(1 << 20), &dead, 0),
                dma.write(buf(1), &healthy, index),
                dma.write(buf(8), &dead, 0),
            ]
        };
        for [mut read, mut good, mut write] in Vec::from_iter((0..30).map(copies)) {
            for failed in [read.wait(PATIENCE).unwrap_err(), write.wait(PATIENCE).unwrap_err()] {
                assert_has(&failed, &["IO_FAILED", "the imported memory is gone"]);
                assert!(failed.buf.unwrap().iter().all(|&byte| byte == 1));
            }
            good.wait(PATIENCE).unwrap();
        }
        assert_eq!(own.to_vec().unwrap()[..31], [[1; 30].as_slice(), &[0]].concat());

        let dpa = Dpa::new(&device, dpa_test_kernels::APP).unwrap();
        assert_eq!(dpa.rpc(INCREMENT, (words.handle().slice(..8),)).unwrap(), 0);
        let queue = FromDpa::new(&dpa, 4).unwrap();
        let copy = || {
            dpa.rpc(COPY_AND_TELL, (queue.handle(), own.handle(), dead.handle().slice(..128), 1))
                .unwrap()
        };
        let pending = queue.receive();
        assert_eq!([copy(), copy(), copy(), copy()], [0, 2, 2, 2]);
        for mut receive in [pending, queue.receive()] {
            assert_has(receive.wait(PATIENCE).unwrap_err(), &["the imported memory is gone"]);
        }
    }
    let card = Card::new(&[("dpu", dpu), ("host", host)]);
    let dpu = serving(card.part("dpu"));
    kill(card.part("host").start());
    let said = [
        "DMA context 0 stops itself, since task",
        "a kernel reads zeros through its window, since the imported memory is gone",
        "a kernel's write through its window is lost",
        "src/comch.rs:",
        "has died",
        "a card gives no completion for this",
    ];
    assert_has(passed(dpu).stderr, &said);
}
