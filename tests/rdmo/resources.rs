//! The worker's memory, descriptors and sleep, and what is left of it afterwards.

use std::time::Duration;

use rdmo_wire::Operation;

use crate::raw::{Raw, append};
use crate::rig::{children, has_ended, helpers, join, service, shared_target, target};
use crate::support::{PATIENCE, assert_has, eventually, in_own_process, signal, status};

fn descriptors(process: u32) -> usize {
    std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count()
}

#[test]
#[ignore = "needs UCX"]
fn a_thousand_connections_leave_the_worker_as_it_was() {
    in_own_process(&[("UCX_TLS", "tcp")], || {
        let (service, mut levels) = (service(), Vec::new());
        let target = shared_target(&service, 0).unwrap();
        let (queue, (_, worker)) = (target.queue(1100).unwrap(), helpers(std::process::id()));
        for visits in [100, 1000] {
            for visit in 0..visits {
                let (_admission, mut initiator) = join(&target);
                initiator.append(&queue.remote(), b"x").and_then(|()| initiator.close()).unwrap();
                if visit % 10 == 0 {
                    shared_target(&service, 1).unwrap().region(1 << 20).unwrap();
                }
            }
            levels.push((status(worker, "RssAnon").unwrap(), descriptors(worker)));
        }
        println!("KiB and descriptors: {levels:?}");
        // UCX keeps a few hundred bytes for each peer that it has ever seen, and opens its timers late.
        assert!(levels[1].0 < levels[0].0 + 1024, "{levels:?}");
        eventually("the connections are closed", || {
            (descriptors(worker) <= levels[0].1 + 2).then_some(())
        });
        assert_eq!(queue.filled().unwrap(), 1100);
    });
}

#[test]
#[ignore = "needs UCX"]
fn a_flood_is_held_back_and_not_lost() {
    const RECORD: [u8; 4000] = [1; _];
    in_own_process(&[("UCX_TLS", "tcp")], || {
        let target = target();
        let (queue, (_, worker)) =
            (target.queue(100_000 * RECORD.len()).unwrap(), helpers(std::process::id()));
        let (mut raw, (_admission, mut initiator)) = (Raw::join(&target, false), join(&target));
        let remote = queue.remote();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..50_000)
                    .try_for_each(|_| initiator.append(&remote, &RECORD))
                    .and(initiator.flush())
                    .unwrap()
            });
            for id in 0..50_000 {
                // Each fence takes a round, so this sends far more than the worker can do.
                let (operation, mut bytes) = (append(&remote, &RECORD), Vec::new());
                let header = rdmo_wire::Request { target: 0, fenced: id % 4 == 0, operation }
                    .write(&mut bytes);
                raw.send(&bytes[..header], &bytes[header..]);
                raw.until(|it| it.ucx.backlog(it.peer) < 100);
            }
            raw.ask(0, Operation::Flush { id: 0 });
            raw.until(|it| it.flushed == [0]);
        });
        assert_eq!(queue.filled().unwrap(), 100_000 * RECORD.len());
        let peak = status(worker, "VmHWM").unwrap() >> 10;
        println!("{peak} MiB at the peak");
        assert!(peak < 100, "the worker took {peak} MiB");
    });
}

#[test]
#[ignore = "needs UCX"]
fn an_idle_worker_sleeps_and_a_drop_leaves_no_process_or_object() {
    in_own_process(&[], || {
        let target = target();
        let (joined, (service, worker)) = (join(&target), helpers(std::process::id()));
        let is_asleep = |thread: std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("stat")).unwrap().contains(") S ")
        };
        // A thread that polls, or that wakes every millisecond, never passes this.
        eventually("the worker sleeps", || {
            let before = status(worker, "voluntary_ctxt_switches");
            std::thread::sleep(Duration::from_millis(100));
            let all_asleep =
                std::fs::read_dir(format!("/proc/{worker}/task")).unwrap().flatten().all(is_asleep);
            (all_asleep && status(worker, "voluntary_ctxt_switches") == before).then_some(())
        });
        drop((target, joined));
        assert!(has_ended(worker) && has_ended(service) && children(std::process::id()).is_empty());
        assert_eq!(doca::emu::live_objects(), Some(0));
    });
}

#[test]
#[ignore = "needs UCX"]
fn the_death_of_the_worker_reaches_both_parties_and_leaves_the_memory_readable() {
    in_own_process(&[], || {
        let target = target();
        let (queue, (admission, mut initiator)) = (target.queue(8).unwrap(), join(&target));
        initiator.append(&queue.remote(), b"kept").and_then(|()| initiator.flush()).unwrap();
        signal(helpers(std::process::id()).1, "KILL");
        assert_has(
            queue.wait_beyond(4, PATIENCE).unwrap_err(),
            &["the worker is gone", "its process is lost"],
        );
        assert_has(initiator.flush().unwrap_err(), &["the worker is gone"]);
        assert_eq!(queue.read_from(0).unwrap(), b"kept");
        assert!(queue.close().is_err() && admission.close().is_err() && target.region(8).is_err());
        drop(target);
        assert_eq!(doca::emu::live_objects(), Some(0));
    });
}
