//! DMA through the safe API, inside one process.

use doca::dma::Dma;
use doca::{Access, Buf, Dpa, ErrorKind, Host, Mmap, PciMmap, SgList};

use crate::sides::{device, pattern};
use crate::support::{PATIENCE, assert_has};

fn exported(len: usize, access: Access) -> (Mmap<u8, Host>, PciMmap<u8>) {
    let memory = Mmap::host(&device(), len, access).unwrap();
    let import = PciMmap::import(&device(), &memory.export_pci().unwrap()).unwrap();
    (memory, import)
}

#[test]
fn any_length_is_copied_each_way_and_between_two_imports() {
    let (device, dma) = (device(), Dma::new(&device()).unwrap());
    for len in [0, 1, 4097, 2 << 20, (5 << 20) + 3] {
        let ((first, import), (second, other)) =
            (exported(len + 2, Access::PCI_READ_WRITE), exported(len + 2, Access::PCI_READ_WRITE));
        let bytes = pattern(len as u64, len);
        dma.write(Buf::copy_of(&device, &bytes).unwrap(), &import, 1).wait(PATIENCE).unwrap();
        assert!(first.to_vec().unwrap() == [&[0], &bytes[..], &[0]].concat());
        dma.copy(import.range(1..=len).unwrap(), other.range(2..).unwrap()).wait(PATIENCE).unwrap();
        assert!(second.to_vec().unwrap()[2..] == bytes);
        assert!(
            *dma.read(Buf::new(&device, len).unwrap(), &other, 2).wait(PATIENCE).unwrap() == bytes
        );
    }
}

#[test]
fn lists_of_different_shapes_and_more_copies_than_tasks_are_copied() {
    let (dma, bytes) = (Dma::new(&device()).unwrap(), pattern(1, 3000));
    let (memory, import) = exported(1000, Access::PCI_READ_WRITE);
    let from = SgList::from_iter(Buf::copy_of(&device(), &bytes).unwrap().into_chunks(7));
    let to = SgList::from(import.range(..).unwrap())
        .with(SgList::from_iter(Buf::new(&device(), 2000).unwrap().into_chunks(300)));
    let bufs = dma.copy(from, to).wait(PATIENCE).unwrap();
    let back = Vec::from_iter(bufs.iter().flat_map(|buf| buf.iter().copied()));
    assert_eq!(
        (memory.to_vec().unwrap(), back),
        (bytes[..1000].to_vec(), [&bytes[..], &bytes[1000..]].concat())
    );
}

#[test]
fn a_dpas_heap_can_be_exported() {
    let dpa = Dpa::new(&device(), dpa_test_kernels::APP).unwrap();
    let heap = dpa.alloc::<u8>(4).unwrap().register(Access::PCI_READ_WRITE).unwrap();
    let import = PciMmap::<u8>::import(&device(), &heap.export_pci().unwrap()).unwrap();
    Dma::new(&device())
        .unwrap()
        .write(Buf::copy_of(&device(), b"heap").unwrap(), &import, 0)
        .wait(PATIENCE)
        .unwrap();
    assert_eq!(heap.to_vec().unwrap(), b"heap");
}

#[test]
fn a_bad_copy_changes_nothing_gives_its_buffer_back_and_fails_alone() {
    let (device, dma) = (device(), Dma::new(&device()).unwrap());
    let ((memory, read_only), (stopped, stale)) =
        (exported(8, Access::PCI_READ_ONLY), exported(8, Access::PCI_READ_WRITE));
    stopped.close().unwrap();
    let buf = |len| Buf::copy_of(&device, &vec![9; len]).unwrap();
    let attempts = [
        (dma.write(buf(8), &read_only, 0), "was exported with PCI_READ_ONLY"),
        (dma.read(buf(8), &read_only, 1), "8 bytes at element 1 lie outside a region of 8 bytes"),
        (dma.read(buf(8), &stale, 0), "has stopped it"),
        (dma.write(buf(8), &stale, 0), "has stopped it"),
    ];
    let mut good = dma.read(buf(8), &read_only, 0);
    for (mut attempt, why) in attempts {
        let failed = attempt.wait(PATIENCE).unwrap_err();
        assert_has(&failed, &[why]);
        assert_eq!(*failed.buf.unwrap(), [9; 8]);
    }
    let too_short = dma.copy(buf(9), buf(8)).wait(PATIENCE).unwrap_err();
    assert_eq!((too_short.kind(), too_short.bufs.len()), (ErrorKind::InvalidInput, 2));
    assert_eq!(
        (&*good.wait(PATIENCE).unwrap(), memory.to_vec().unwrap()),
        (&[0; 8][..], vec![0; 8])
    );
}

#[test]
fn no_write_lands_after_its_export_has_ended() {
    let dma = Dma::new(&device()).unwrap();
    for _ in 0..20 {
        let mut memory = doca::HostMemory::new(vec![0u8; 4 << 20]);
        let mmap = memory.register::<u8>(&device(), Access::PCI_READ_WRITE).unwrap();
        let import = PciMmap::<u8>::import(&device(), &mmap.export_pci().unwrap()).unwrap();
        let mut buf = Buf::copy_of(&device(), &vec![1; 4 << 20]).unwrap();
        buf = dma.write(buf, &import, 0).wait(PATIENCE).unwrap();
        let bytes = std::thread::scope(|scope| {
            scope.spawn(|| {
                while let Ok(again) = dma.write(buf, &import, 0).wait(PATIENCE) {
                    buf = again
                }
            });
            mmap.close().unwrap();
            let mut bytes = memory.into_inner().unwrap();
            bytes.fill(0);
            bytes
        });
        assert!(!bytes.contains(&1));
    }
}
