//! Commands that no target of ours would send. Each is answered, and the worker lives on.

use doca::Code;
use dpa_ucx::{Config, Worker};
use rdmo::Endpoint;
use rdmo_wire::{Address, Command, Mark};

use crate::rig::{join, options, service, target};
use crate::support::{PATIENCE, assert_has};

#[test]
#[ignore = "needs UCX"]
fn every_command_gets_an_answer() {
    let service = service();
    let worker = service.worker(&service.plugins().unwrap()[0], None, &[], PATIENCE).unwrap();
    let mut ucx = Worker::new(&Config {
        devices: Some("lo".into()),
        remote_memory: true,
        ..Config::default()
    })
    .unwrap();
    let address = &ucx.address(false).unwrap();
    let mut code = |bytes: &[u8]| {
        std::thread::scope(|scope| {
            let answer = scope.spawn(|| worker.command(bytes, PATIENCE));
            while !answer.is_finished() {
                ucx.progress(&mut |_| {});
            }
            answer.join().unwrap().err().map(|error| error.code().unwrap())
        })
    };
    let init = Command::Init { target: 0, address }.to_bytes();
    for bytes in [&[][..], &[0; 3], &[9; 56], &init[..init.len() - 1], &[&init[..], &[0]].concat()]
    {
        assert_eq!(code(bytes), Some(Code::INVALID_VALUE), "{bytes:?}");
    }
    let not_found = Some(Code(doca_sys::DOCA_ERROR_NOT_FOUND));
    for (command, expected) in [
        (Command::Deregister { key: 1 }, Some(Code::BAD_STATE)),
        (Command::Dismiss { queue: 0 }, Some(Code::BAD_STATE)),
        (Command::Admit { address }, Some(Code::BAD_STATE)),
        (
            Command::Init { target: 0, address: b"a text file, on which UCX would abort" },
            Some(Code::INVALID_VALUE),
        ),
        (Command::Init { target: 0, address }, None),
        (Command::Init { target: 1, address }, Some(Code::ALREADY_EXIST)),
        (Command::Admit { address: &address[..address.len() / 2] }, Some(Code::INVALID_VALUE)),
        (
            Command::Register { address: u64::MAX, len: 2, packed_key: &[0; 9] },
            Some(Code::INVALID_VALUE),
        ),
        (Command::Register { address: 8, len: 8, packed_key: &[] }, Some(Code::INVALID_VALUE)),
        (Command::Deregister { key: 1 }, not_found),
        (Command::Dismiss { queue: 9 }, not_found),
    ] {
        assert_eq!(code(&command.to_bytes()), expected, "{command:?}");
    }
    assert_has(worker.command(&[0; 4096], PATIENCE).unwrap_err(), &["4072 bytes at most"]);
    worker.close().and(service.close()).unwrap();
}

#[test]
#[ignore = "needs UCX"]
fn a_bad_address_is_refused_with_its_reason() {
    let target = target();
    let Address { ucx, .. } = Address::parse(target.worker_address());
    let foreign = Address { ucx, mark: Some(Mark { release: (1, 200), target: 0 }) }.to_bytes();
    assert_has(target.admit(&foreign).err().unwrap(), &["UCX 1.200"]);
    assert_has(target.admit(&foreign[1..]).err().unwrap(), &["not a UCX address"]);
    let hollow = Address { ucx: &[], ..Address::parse(target.worker_address()) }.to_bytes();
    assert_has(target.admit(&hollow).err().unwrap(), &["not a UCX address"]);
}

#[test]
#[ignore = "needs UCX"]
fn a_well_framed_address_with_an_empty_device_is_refused_and_the_worker_lives_on() {
    // The header and id, one device with no address, and on it TCP (by the CRC-16 of its name) with port 0.
    let address =
        [&[0x20][..], &[7; 8], &[0, 0x80], &[0xcf, 0x19], &[0; 16], &[0x82, 0, 0]].concat();
    let endpoint = Endpoint::new(&options()).unwrap();
    assert_has(endpoint.connect(&address).err().unwrap(), &["without its device"]);

    let target = target();
    assert_has(target.admit(&address).err().unwrap(), &["cannot admit the initiator"]);
    let (_admission, mut initiator) = join(&target);
    initiator.flush().unwrap();
}
