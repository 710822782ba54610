//! Message queues between the CPU and the DPA.

use doca::comch::{FromDpa, ToDpa};
use doca::{ErrorKind, Lend};
use dpa_test_kernels::comch::{COPY_AND_TELL, Queues, REVERSE};

use crate::rig::{amount, dpa, host};
use crate::support::{PATIENCE, assert_has};

#[test]
fn messages_come_back_in_order_through_queues_far_shorter_than_their_number() {
    let dpa = dpa();
    let thread = dpa.thread(REVERSE, ()).unwrap();
    let (to_dpa, from_dpa) = (ToDpa::new(&thread, 3).unwrap(), FromDpa::new(&dpa, 2).unwrap());
    thread.run(&Queues { from_cpu: thread.lend(&to_dpa), to_cpu: thread.lend(&from_dpa) }).unwrap();
    let count = amount(2000, 40);
    let sends = Vec::from_iter((0..count).map(|number| to_dpa.send(&[number, 1, 2, !number])));
    for number in 0..count {
        assert_eq!(from_dpa.receive().wait(PATIENCE).unwrap(), [!number, 2, 1, number]);
    }
    sends.into_iter().for_each(|mut send| send.wait(PATIENCE).unwrap());
}

#[test]
fn a_copy_has_landed_when_its_message_comes_and_a_full_queue_says_so() {
    let dpa = dpa();
    let queue = FromDpa::new(&dpa, 1).unwrap();
    for len in [1, 128, 384, 8192] {
        let bytes = Vec::from_iter((0..len).map(|index| (index % 251) as u8 + 1));
        let (to, from) = (host(dpa.device(), &vec![0; len]), host(dpa.device(), &bytes));
        let copy = || {
            dpa.rpc(COPY_AND_TELL, (queue.handle(), to.handle(), from.handle(), len as u64))
                .unwrap()
        };
        assert_eq!([copy(), copy()], [0, 1]);
        assert_eq!(queue.receive().wait(PATIENCE).unwrap(), len as u64);
        assert_eq!(to.to_vec().unwrap(), bytes);
    }
}

#[test]
fn a_queue_needs_a_depth() {
    let dpa = dpa();
    let refusal = FromDpa::<u64>::new(&dpa, 0).unwrap_err();
    assert_has(&refusal, &["depth of at least 1"]);
    let thread = dpa.thread(REVERSE, ()).unwrap();
    assert_eq!(ToDpa::<u64>::new(&thread, 0).unwrap_err().kind(), ErrorKind::InvalidInput);
}
