//! Drives two queue pairs by a string of choices, and checks them against what a reliable connection promises.

use super::rig::{Context, MEMORY, Rig, SEND_QUEUE, peer_lost};
use crate::base::Error;
use crate::memory::Segment;
use crate::rdma::{Op, Opcode};

/// Each operation has two slots of its own, and each receive has one.
const SLOT: u64 = 64;
/// A link that holds this many frames takes no more requests.
const WIRE: usize = 6;

struct Posted {
    op: Op,
    local: Segment,
    /// The peer's memory that it names.
    remote: Segment,
    /// What it sends, writes or should read.
    data: Vec<u8>,
}

/// What one run went through.
#[derive(Default)]
#[cfg_attr(not(test), allow(dead_code, reason = "only the tests read all of it"))]
pub struct Coverage {
    pub succeeded: usize,
    pub failed: usize,
    pub met_no_receive: bool,
    pub met_full_queue: bool,
    pub met_full_wire: bool,
    pub lost_peer: bool,
    pub went_directly: usize,
    /// A peer has read lent parts, and has come to its limit.
    pub refused_to_read: bool,
    /// All the memory and all the completions at the end, in a form that two runs can compare.
    pub history: (Vec<u8>, Vec<String>),
}

/// How a run moves its frames.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// One at a time, as the steps say.
    Stepwise,
    /// As `Stepwise`, and a step may also change a frame.
    Corrupting,
    /// All of them after each step, as between two queue pairs of one process.
    Loopback,
    /// As `Loopback`, but each post first tries the fast path.
    FastPath,
    /// As `Loopback`, but parts are lent until a peer refuses to read them.
    Lending,
}

struct Run {
    mode: Mode,
    rig: Rig,
    posted: [Vec<Posted>; 2],
    /// The first two words are the counters that each side adds to.
    next_slot: u64,
    /// Something was done that may make work fail.
    may_fail: bool,
    /// A frame was changed, so nothing is promised about data.
    is_corrupted: bool,
    coverage: Coverage,
}

impl Run {
    fn slot(&mut self) -> u64 {
        self.next_slot += SLOT;
        self.next_slot
    }

    fn post(&mut self, side: usize, kind: u8, len: u8) {
        if self.rig.ends[side].qp.is_full() {
            self.coverage.met_full_queue = true;
            return;
        }
        let (here, mut there, mut len) = (self.slot(), self.slot(), u64::from(len) % (SLOT + 1));
        let opcode =
            [Opcode::Send, Opcode::Write, Opcode::Read, Opcode::FetchAdd(1)][usize::from(kind % 4)];
        let data = Vec::from_iter((0..len).map(|index| (here / SLOT * 7 + index) as u8 | 1));
        match opcode {
            Opcode::FetchAdd(_) => (there, len) = (8 * side as u64, 8),
            Opcode::Read => self.rig.write(there, &data),
            _ => self.rig.write(here, &data),
        }
        let mut op = self.rig.op(opcode, there, len);
        op.immediate = (op.carries_data() && kind & 4 != 0).then_some(here as u32);
        let (mut local, remote) = (self.rig.segment(here, len), self.rig.segment(there, len));
        match kind {
            253 | 254 => op.key.secret ^= 1,
            252 | 255 => local.address += MEMORY,
            _ => {}
        }
        self.may_fail |= kind >= 252;
        if self.mode == Mode::FastPath && self.rig.post_directly(side, op, local) {
            self.coverage.went_directly += 1;
        } else {
            self.rig.post(side, op, local);
        }
        self.posted[side].push(Posted { op, local, remote, data });
    }

    fn post_receive(&mut self, side: usize, len: u64) {
        self.coverage.met_no_receive |= self.rig.ends[side].context.has_sent_rnr;
        let slot = self.slot();
        self.rig.post_receive(side, self.rig.segment(slot, len));
    }

    fn step(&mut self, [action, first, second]: [u8; 3]) {
        let side = usize::from(action & 1);
        match action >> 1 {
            0..30 => self.post(side, first, second),
            30..42 => self.rig.ends[side].qp.ring_doorbell(),
            42..70 if self.rig.ends[side].wire.len() >= WIRE => self.coverage.met_full_wire = true,
            42..70 => drop(self.rig.dispatch(side)),
            70..105 => drop(self.rig.deliver(side)),
            105..113 => drop(self.rig.acknowledge(side)),
            113..121 => {
                self.may_fail |= first == 0;
                self.post_receive(side, if first == 0 { 3 } else { SLOT });
            }
            121..124 => self.rig.snapshot(side),
            124 if first < 64 => {
                (self.may_fail, self.coverage.lost_peer) = (true, true);
                self.rig.close(side, &peer_lost());
            }
            125..
                if self.mode == Mode::Corrupting
                    && let Some(frame) = self.rig.ends[side].wire.back_mut() =>
            {
                let place = usize::from(first) % frame.len();
                frame[place] = second;
                (self.may_fail, self.is_corrupted) = (true, true);
            }
            _ => {}
        }
        if matches!(self.mode, Mode::Loopback | Mode::FastPath | Mode::Lending) {
            self.rig.settle();
        }
    }

    fn history(&self) -> (Vec<u8>, Vec<String>) {
        let (all, mut lines) = (self.rig.segment(0, MEMORY), Vec::new());
        // The text of an error has addresses, which differ from run to run.
        for Context { sent, received, .. } in self.rig.ends.iter().map(|end| &end.context) {
            for (sequence, outcome) in sent {
                lines.push(format!("sent {sequence}: {:?}", outcome.as_ref().map_err(Error::kind)));
            }
            for (buffer, sequence, outcome) in received {
                let outcome = outcome.as_ref().map(|op| (op.opcode, op.len, op.immediate));
                let (outcome, at) = (outcome.map_err(Error::kind), buffer.address - all.address);
                lines.push(format!("received {sequence} at {at}: {outcome:?}"));
            }
        }
        (self.rig.read(all), lines)
    }

    /// Gives each side the receives that its peer needs, and then closes both.
    fn finish(&mut self) {
        for _ in 0..=SEND_QUEUE {
            self.post_receive(0, SLOT);
            self.post_receive(1, SLOT);
            self.rig.settle();
        }
        self.rig.close(0, &peer_lost());
        self.rig.close(1, &peer_lost());
    }

    fn check(&mut self, side: usize) {
        let (rig, posted) = (&self.rig, &self.posted[side]);
        let completions = &rig.ends[side].context.sent;
        let numbers = completions.iter().map(|&(sequence, _)| sequence);
        assert!(numbers.eq(0..posted.len() as u32), "each work request completes once, in order");
        let succeeded = completions.iter().take_while(|(_, outcome)| outcome.is_ok()).count();
        assert!(completions[succeeded..].iter().all(|(_, outcome)| outcome.is_err()));
        assert!(self.may_fail || succeeded == posted.len(), "{:?}", completions[succeeded]);
        self.coverage.succeeded += succeeded;
        self.coverage.failed += posted.len() - succeeded;
        if self.is_corrupted {
            return;
        }

        let mut additions = 0u64;
        for Posted { op, local, remote, data } in &posted[..succeeded] {
            match op.opcode {
                Opcode::Write => assert_eq!(&rig.read(*remote), data),
                Opcode::Read => assert_eq!(&rig.read(*local), data),
                Opcode::FetchAdd(_) => {
                    assert_eq!(rig.read(*local), additions.to_le_bytes());
                    additions += 1;
                }
                _ => {}
            }
        }
        // Work that has failed here may have been carried out there, but never twice.
        let is_addition = |work: &&Posted| matches!(work.op.opcode, Opcode::FetchAdd(_));
        let counter = rig.read(rig.segment(8 * side as u64, 8));
        let counter = u64::from_le_bytes(counter.try_into().unwrap());
        assert!((additions..=posted.iter().filter(is_addition).count() as u64).contains(&counter));

        let mut messages = (0..).zip(posted).filter(|(_, work)| work.op.needs_receive());
        for (buffer, sequence, outcome) in &rig.ends[1 - side].context.received {
            let Ok(op) = outcome else { break };
            let (number, work) = messages.next().expect("a message that was never sent");
            assert_eq!((*sequence, op.len, op.immediate), (number, work.op.len, work.op.immediate));
            if op.opcode == Opcode::Send {
                assert_eq!(rig.read(Segment { len: op.len, ..*buffer }), work.data);
            }
        }
        let missing = messages.next().map(|(number, _)| number as usize);
        assert!(missing.is_none_or(|number| number >= succeeded), "a completed send never arrived");
    }
}

/// Each three bytes of `choices` are one step.
pub fn run(choices: &[u8], mode: Mode) -> Coverage {
    let Some((&[mtu, retries, lent, reads], steps)) = choices.split_first_chunk() else {
        return Coverage::default();
    };
    let retries_rnr = retries % 8 != 0;
    let mut run = Run {
        mode,
        rig: Rig::new(1 + u64::from(mtu) % (2 * SLOT), retries_rnr),
        posted: Default::default(),
        next_slot: 0,
        may_fail: !retries_rnr,
        is_corrupted: false,
        coverage: Coverage::default(),
    };
    if mode == Mode::Lending || matches!(mode, Mode::Stepwise | Mode::Corrupting) && lent >= 128 {
        run.rig.lend(u64::from(lent) % (SLOT + 1), usize::from(reads % 32));
    }
    for &step in steps.as_chunks().0.iter().take((MEMORY / SLOT / 2) as usize - 32) {
        run.step(step);
    }
    run.finish();
    run.check(0);
    run.check(1);
    let ran_out = run.rig.ends.iter().any(|end| end.context.reads_left == 0);
    let refused_to_read = ran_out && run.rig.sizes.lent > 0 && reads % 32 > 0;
    Coverage { history: run.history(), refused_to_read, ..run.coverage }
}

/// Runs two queue pairs through the steps that `bytes` choose, damaged frames among them, and compares the paths.
#[doc(hidden)]
pub fn fuzz_queue_pair(bytes: &[u8]) {
    run(bytes, Mode::Stepwise);
    run(bytes, Mode::Corrupting);
    let general = run(bytes, Mode::Loopback).history;
    assert!(
        [Mode::FastPath, Mode::Lending].iter().all(|&mode| run(bytes, mode).history == general)
    );
}
