//! Closing a side whose peer does not cooperate.

use std::cell::RefCell;

use doca::comch::Connection;
use doca::dma::Dma;
use doca::{Buf, ErrorKind};

use crate::sides::*;
use crate::support::{PATIENCE, assert_has, eventually, signal};

fn assert_closed(peer: &Connection) {
    assert_eq!(peer.receive_bytes().wait(PATIENCE).unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn a_close_says_what_was_not_sent_and_still_frees_everything() {
    fn dpu() {
        let client = accept();
        let consumer = client.consumer(1, 8).unwrap();
        let _held = consumer.receive().wait(PATIENCE).unwrap();
        assert_closed(&client);
    }
    fn host() {
        let server = connect();
        let producer = server.producer(server.peer_consumer().wait(PATIENCE).unwrap()).unwrap();
        drop([(); 2].map(|()| producer.send(Buf::for_producer(&device(), 8).unwrap())));
        assert_has(producer.close().unwrap_err(), &["has not taken the last sends"]);
    }
    let card = Card::new(&[("dpu", dpu), ("host", host)]);
    let dpu = serving(card.part("dpu"));
    passed(card.part("host").start());
    passed(dpu);
}

#[test]
fn each_message_that_has_completed_outlives_its_sender() {
    fn dpu() {
        let client = accept();
        client.send(&std::process::id()).wait(PATIENCE).unwrap();
        let messages = std::iter::from_fn(|| client.receive_bytes().wait(PATIENCE).ok());
        println!("received {}", messages.count());
    }
    fn host() {
        let server = connect();
        let process = server.receive::<u32>().wait(PATIENCE).unwrap();
        signal(process, "STOP");
        let status = || std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        eventually("the DPU to stop", || status().contains("(stopped)").then_some(()));
        let mut sends = Vec::from_iter((0..1000).map(|_| server.send_bytes(&[1; 4080])));
        let completed = sends.iter_mut().map(|send| send.is_done()).take_while(|&it| it).count();
        println!("completed {completed}");
        await_death();
    }
    let card = Card::new(&[("dpu", dpu), ("host", host)]);
    let (dpu, host) = (serving(card.part("dpu")), card.part("host").start());
    let completed: u32 = host.until_it_says("completed ").parse().unwrap();
    drop(host);
    dpu.signal("CONT");
    let received: u32 = dpu.until_it_says("received ").parse().unwrap();
    assert!((1..=received).contains(&completed), "{completed} completed, {received} received");
    passed(dpu);
}

#[test]
fn a_dropped_server_turns_clients_away_and_keeps_its_connections() {
    fn dpu() {
        let server = serve();
        let client = server.accept().wait(PATIENCE).unwrap();
        client.receive::<()>().wait(PATIENCE).unwrap();
        drop(server);
        client.send(&()).wait(PATIENCE).unwrap();
        client.receive::<()>().wait(PATIENCE).unwrap();
    }
    fn host() {
        let (accepted, early) = (connect(), connect());
        accepted.send(&()).wait(PATIENCE).unwrap();
        accepted.receive::<()>().wait(PATIENCE).unwrap();
        assert_closed(&early);
        match Connection::connect(&device(), NAME, PATIENCE) {
            Ok(late) => assert_closed(&late),
            Err(refusal) => assert_eq!(refusal.kind(), ErrorKind::Closed),
        }
        accepted.send(&()).wait(PATIENCE).unwrap();
    }
    on_both_sides(dpu, host);
}

#[test]
fn contexts_may_be_dropped_as_their_thread_ends() {
    thread_local!(static KEPT: RefCell<Option<(Dma, Connection)>> = const { RefCell::new(None) });
    fn keep() {
        KEPT.with_borrow_mut(|kept| {
            let (dma, _) = kept.insert((Dma::new(&device()).unwrap(), connect()));
            let buf = || Buf::new(&device(), 8).unwrap();
            dma.copy(buf(), buf()).wait(PATIENCE).unwrap();
        });
    }
    on_both_sides(|| assert_closed(&accept()), || std::thread::spawn(keep).join().unwrap());
}
