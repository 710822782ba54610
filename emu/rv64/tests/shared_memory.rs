//! Memory that several threads use: copies, and store-conditional.

mod support;

use dpa_rv64::{Code, Exit, Hart, Memory, Protection, host_call};
use support::{Bare, DATA, RET, TEXT, assemble};

#[test]
fn copies_of_every_size_alignment_and_overlap_match_a_slice() {
    let memory = Memory::new().unwrap();
    let shared = memory.map(DATA, 64, Protection::ReadWrite);
    let original: Vec<u8> = (1..=64).collect();
    for len in 0..=33 {
        for (from, to) in (0..=16).flat_map(|from| (0..=16).map(move |to| (from, to))) {
            let [source, target] = [from, to].map(|offset| shared.part(offset, len).unwrap());
            let mut expected = original.clone();
            shared.write(&original);

            let mut private = original.clone();
            source.read(&mut private[to..to + len]);
            target.copy_from(source);
            expected.copy_within(from..from + len, to);
            assert_eq!((&shared.to_vec(), &private), (&expected, &expected), "{len} {from} {to}");

            source.write(&original[to..to + len]);
            expected[from..from + len].copy_from_slice(&original[to..to + len]);
            assert_eq!(shared.to_vec(), expected, "write {len} {from} {to}");

            target.fill(0xee);
            expected[to..to + len].fill(0xee);
            source.append_to(&mut private);
            assert_eq!(shared.to_vec(), expected, "fill {len} {to}");
            assert_eq!(private[64..], expected[from..from + len], "append {len} {from}");
        }
    }
}

#[test]
fn small_aligned_copies_are_not_torn_by_a_racing_writer() {
    let memory = Memory::new().unwrap();
    let whole = memory.map(DATA, 16, Protection::ReadWrite);
    for len in [2, 4, 8] {
        let [shared, copy] = [0, 8].map(|offset| whole.part(offset, len).unwrap());
        whole.fill(0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..100_000 {
                    shared.fill(0x11);
                    shared.write(&[0xee; 8][..len]);
                }
            });
            for _ in 0..100_000 {
                copy.copy_from(shared);
                for bytes in [shared.to_vec(), copy.to_vec()] {
                    assert!(bytes.iter().all(|&byte| byte == bytes[0]), "{bytes:x?}");
                }
            }
        });
    }
}

#[test]
fn store_conditional_compares_the_value_and_misses_a_store_that_restores_it() {
    let memory = Memory::new().unwrap();
    let word = memory.map(DATA, 8, Protection::ReadWrite);
    // lr.d t0, (a0); a pause; sc.d a0, a1, (a0)
    let code = Code::new(TEXT, &assemble(&[0x1005_32af, host_call(0), 0x18b5_352f, RET]));
    for (stores, status, result) in [(&[2u64][..], 1, 2u64), (&[2, 1], 0, 9)] {
        word.write(&1u64.to_le_bytes());
        let mut hart = Hart::default();
        hart.enter(&code, TEXT, 0..0).unwrap();
        hart.registers.arguments()[..2].copy_from_slice(&[DATA, 9]);
        assert_eq!(hart.run(&code, &memory, &mut Bare, 100), Exit::Paused);
        for value in stores {
            word.write(&value.to_le_bytes());
        }
        assert_eq!(hart.run(&code, &memory, &mut Bare, 100), Exit::Returned);
        assert_eq!(hart.registers.arguments()[0], status);
        assert_eq!(word.to_vec(), result.to_le_bytes());
    }
}
