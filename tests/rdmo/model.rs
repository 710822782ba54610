//! Random mixes of operations, held against a plain array.

use rdmo::{Piece, Reason, RemoteQueue};

use crate::rig::{TRANSPORTS, join, refusal, target};
use crate::support::in_own_process;

const LEN: usize = 4096;
/// The region starts with this many tail words. Scatters and other queues may overwrite them.
const TAILS: usize = 3;

struct Model {
    base: u64,
    bytes: Vec<u8>,
}

impl Model {
    fn append(&mut self, word: usize, record: &[u8]) -> Result<(), Reason> {
        let tail = u64::from_ne_bytes(self.bytes[word..][..8].try_into().unwrap());
        let at = usize::try_from(tail.wrapping_sub(self.base))
            .ok()
            .filter(|&at| at <= LEN)
            .ok_or(Reason::BadTail)?;
        let room = self.bytes.get_mut(at..at + record.len()).ok_or(Reason::QueueFull)?;
        if at < word + 8 && word < at + record.len() {
            return Err(Reason::BadTail);
        }
        room.copy_from_slice(record);
        self.bytes[word..][..8].copy_from_slice(&(tail + record.len() as u64).to_ne_bytes());
        Ok(())
    }

    fn scatter(&mut self, pieces: &[(usize, Vec<u8>)]) -> Result<(), Reason> {
        if pieces.iter().any(|(at, data)| at + data.len() > LEN) {
            return Err(Reason::OutOfRange);
        }
        pieces.iter().for_each(|(at, data)| self.bytes[*at..][..data.len()].copy_from_slice(data));
        Ok(())
    }
}

fn run(seed: u64) {
    let (target, mut random) = (target(), fastrand::Rng::with_seed(seed));
    let region = target.region(LEN).unwrap();
    let (remote, mut initiators) = (region.remote(), [join(&target), join(&target)]);
    let (mut model, mut refusals) = (Model { base: remote.address, bytes: vec![0; LEN] }, 0);
    let pointer = |random: &mut fastrand::Rng| {
        (remote.address + random.u64(..LEN as u64)).to_ne_bytes().to_vec()
    };
    for round in 0..400 {
        // Between flushes the tails are the target's.
        for word in (0..TAILS).map(|it| it * 8) {
            let pieces = [(word, pointer(&mut random))];
            model.scatter(&pieces).and(Ok(region.write(word, &pieces[0].1))).unwrap().unwrap();
        }
        let (initiator, mut refused, mut flushes) =
            (&mut initiators[random.usize(..2)].1, None, Vec::new());
        for _ in 0..random.usize(..40) {
            let (number, word) = (initiator.requests(), 8 * random.usize(..TAILS));
            let data = |random: &mut fastrand::Rng| {
                (0..random.usize(1..60)).map(|_| random.u8(..)).collect::<Vec<_>>()
            };
            let pieces = match random.u8(..20) {
                0 => {
                    initiator.fence();
                    continue;
                }
                1 => {
                    flushes.extend(initiator.start_flush().ok().filter(|_| refused.is_none()));
                    continue;
                }
                2 => {
                    initiator.push().ok();
                    continue;
                }
                3 | 4 => vec![(word, pointer(&mut random))],
                5..9 => (0..random.usize(..5))
                    .map(|_| (random.usize(..LEN), data(&mut random)))
                    .collect(),
                _ => {
                    let record = data(&mut random);
                    initiator
                        .append(
                            &RemoteQueue { tail: remote.address + word as u64, ..remote.into() },
                            &record,
                        )
                        .ok();
                    refused =
                        refused.or_else(|| Some((number, model.append(word, &record).err()?)));
                    continue;
                }
            };
            initiator
                .scatter(
                    &pieces
                        .iter()
                        .map(|(at, data)| remote.piece(*at as u64, data))
                        .collect::<Vec<Piece>>(),
                )
                .ok();
            refused = refused.or_else(|| Some((number, model.scatter(&pieces).err()?)));
        }
        match refused {
            Some(expected) => {
                assert_eq!(refusal(initiator), expected, "seed {seed}, round {round}")
            }
            None => flushes
                .into_iter()
                .try_for_each(|it| initiator.wait(it))
                .and(initiator.flush())
                .unwrap(),
        }
        refusals += usize::from(refused.is_some());
        assert!(region.read(0, LEN).unwrap() == model.bytes, "seed {seed}, round {round}");
    }
    assert!((20..380).contains(&refusals), "{refusals} of the rounds had a refusal");
}

#[test]
#[ignore = "needs UCX"]
fn random_operations_do_what_a_plain_array_does() {
    for (transports, _) in TRANSPORTS {
        in_own_process(&[("UCX_TLS", transports)], || (1..=4).for_each(run));
    }
}
