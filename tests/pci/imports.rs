//! Descriptors of memory over PCI, and what can use an import.

use doca::dma::Dma;
use doca::{
    Access, Buf, Dpa, ErrorKind, Lend, Location, Mmap, PciMmap, RdmaOptions, SyncEvent, WorkRequest,
};
use dpa_test_kernels::comch::INCREMENT;

use crate::peers::Peers;
use crate::sides::*;
use crate::support::{PATIENCE, assert_has, eventually};

#[test]
fn a_wrong_descriptor_or_permission_is_refused_by_name() {
    let device = device();
    let with = |access| Mmap::<u8, _>::host(&device, 8, access).unwrap();
    for access in [Access::all(), Access::PCI_READ_ONLY | Access::PCI_READ_WRITE] {
        assert_has(
            with(access).export_pci().unwrap_err(),
            &["NOT_PERMITTED", "either PCI_READ_ONLY or PCI_READ_WRITE"],
        );
    }
    let (memory, event) = (
        with(Access::PCI_READ_ONLY | Access::all()),
        SyncEvent::new(Location::Net, Location::Cpu(&device)).unwrap(),
    );
    let whole = memory.export_pci().unwrap();
    let damaged = [&whole[..110], &[whole[110] ^ 1], &whole[111..]].concat();
    let wrong = [
        (&event.export().unwrap()[..], "names a sync event, not memory"),
        (&whole[..120], "cut short"),
        (&damaged, "damaged"),
    ];
    for (descriptor, why) in wrong {
        let refusal = PciMmap::<u8>::import(&device, descriptor).unwrap_err();
        assert_has(&refusal, &[why]);
        assert_eq!(refusal.kind(), ErrorKind::BadMessage);
    }

    let for_rdma = memory.export().unwrap();
    assert_has(PciMmap::<u8>::import(&device, &for_rdma).unwrap_err(), &["is for RDMA"]);
    assert_has(Mmap::<u8, _>::import(&device, &whole).unwrap_err(), &["is for PCI"]);
}

#[test]
fn memory_that_is_not_writable_can_be_exported_for_reading() {
    let device = device();
    for bytes in [&b"constant"[..], &[]] {
        let mut memory = doca::HostMemory::new(bytes);
        memory.register_read_only::<u8>(&device, Access::PCI_READ_WRITE).unwrap_err();
        let mmap = memory.register_read_only::<u8>(&device, Access::PCI_READ_ONLY).unwrap();
        let import = PciMmap::<u8>::import(&device, &mmap.export_pci().unwrap()).unwrap();
        let buf = Buf::new(&device, bytes.len()).unwrap();
        assert_eq!(
            *Dma::new(&device).unwrap().read(buf, &import, 0).wait(PATIENCE).unwrap(),
            *bytes
        );
    }
}

#[test]
fn a_descriptor_of_another_card_is_refused() {
    fn host() {
        let descriptor = std::fs::read(std::env::var_os("DESCRIPTOR").unwrap()).unwrap();
        assert_has(
            PciMmap::<u8>::import(&device(), &descriptor).unwrap_err(),
            &["from another card", "DPA_EMU_CARD"],
        );
    }
    let (card, file) = (Card::new(&[("host", host)]), tempfile::NamedTempFile::new().unwrap());
    let memory = Mmap::<u8, _>::host(&device(), 8, Access::PCI_READ_ONLY).unwrap();
    std::fs::write(&file, memory.export_pci().unwrap()).unwrap();
    passed(card.part("host").env("DESCRIPTOR", file.path()).start());
}

const LEN: usize = 600_000;

#[test]
fn dma_rdma_and_a_window_reach_a_process_that_is_stopped() {
    fn host() {
        let access = Access::PCI_READ_WRITE | Access::REMOTE_READ | Access::REMOTE_WRITE;
        let (server, memory) =
            (connect(), Mmap::<u8, _>::host(&device(), 4 * LEN, access).unwrap());
        memory.write(0, &pattern(0, LEN)).unwrap();
        server.send_bytes(&memory.export_pci().unwrap()).wait(PATIENCE).unwrap();
        server.send(&std::process::id()).wait(PATIENCE).unwrap();
        server.receive::<()>().wait(PATIENCE).unwrap();
        let mut first = pattern(0, LEN);
        first[..200].chunks_mut(8).for_each(|word| word[0] = word[0].wrapping_add(1));
        let now = memory.to_vec().unwrap();
        assert!(
            now[LEN..] == [1, 2, 3].map(|seed| pattern(seed, LEN)).concat()
                && now[200..LEN] == first[200..]
        );
        assert!(now.iter().zip(&first).take(200).step_by(8).all(|(now, expected)| now == expected));
    }
    fn dpu() {
        let (client, device) = (accept(), device());
        let descriptor = client.receive_bytes().wait(PATIENCE).unwrap();
        let (theirs, process) = (
            PciMmap::<u8>::import(&device, &descriptor).unwrap(),
            client.receive::<u32>().wait(PATIENCE).unwrap(),
        );
        crate::support::signal(process, "STOP");
        let status = || std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        eventually("the host to stop", || status().contains("(stopped)").then_some(()));

        let peers = Peers::new(device.clone(), RdmaOptions::default().access(Access::all()));
        let (empty, filled) =
            (|| Buf::new(&device, LEN).unwrap(), |seed| peers.buf(&pattern(seed, LEN)));
        Dma::new(&device).unwrap().write(filled(1), &theirs, LEN).wait(PATIENCE).unwrap();
        let mut arrival = peers.far.receive(empty());
        peers.to_far.post(WorkRequest::send(theirs.range(..LEN).unwrap())).wait(PATIENCE).unwrap();
        assert!(*arrival.wait(PATIENCE).unwrap().buf == pattern(0, LEN));
        let mut arrival = peers.far.receive_into(theirs.range(2 * LEN..3 * LEN).unwrap());
        peers.to_far.send(filled(2)).wait(PATIENCE).unwrap();
        assert_eq!(arrival.wait(PATIENCE).unwrap().len, LEN);
        let again = Mmap::<u8, _>::import(&device, &theirs.export().unwrap()).unwrap();
        peers.to_far.write(filled(3), &again, 3 * LEN).wait(PATIENCE).unwrap();
        peers.to_far.write(peers.buf(&pattern(3, 8)), &again, 3 * LEN).wait(PATIENCE).unwrap();
        assert!(
            *peers.to_far.read(empty(), &again, LEN).wait(PATIENCE).unwrap() == pattern(1, LEN)
        );
        let (dpa, words) = (
            Dpa::new(&device, dpa_test_kernels::APP).unwrap(),
            PciMmap::<u64>::import(&device, &descriptor).unwrap(),
        );
        let sum = pattern(0, LEN)[..200]
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .fold(0, u64::wrapping_add);
        assert_eq!(dpa.rpc(INCREMENT, (words.handle().slice(..25),)).unwrap(), sum);

        crate::support::signal(process, "CONT");
        client.send(&()).wait(PATIENCE).unwrap();
    }
    on_both_sides(dpu, host);
}
