//! Threads, launches, RPCs and contexts.

use doca::{Buffer, Dpa, Lend, Notification, Result, SyncEvent, Thread, ThreadEntry};
use dpa_probe_kernels::threads::*;

use super::{Experiment, Needs, ask};
use crate::raw::SUCCESS;
use crate::rig::{LIMIT, QUIET, Rig, answer, describe, settled, yes_or_no};

pub const ALL: &[Experiment] = &[
    ask(
        "wake-before-run",
        "Is a wake-up kept that comes before the thread is run?",
        "no",
        wake_before_run,
    ),
    ask(
        "merged-wake-ups",
        "How often does a thread run again that is notified three times while it runs?",
        "1",
        merged_wake_ups,
    ),
    ask(
        "entry-returns",
        "Does a thread run again whose entry has returned without rescheduling?",
        "no",
        entry_returns,
    ),
    ask(
        "late-notification",
        "Does a notification work that is made for a running thread?",
        "yes",
        late_notification,
    ),
    ask(
        "notify-without-fence",
        "Does a thread see what was stored before its notification, with no fence?",
        "yes",
        notify_without_fence,
    ),
    ask(
        "notify-from-launch",
        "Does a notification from a launched kernel wake its thread?",
        "yes",
        notify_from_launch,
    ),
    ask(
        "shared-event",
        "Does a sync event of the host keep every update of 16 threads?",
        "yes",
        shared_event,
    ),
    ask(
        "launch-order",
        "Does a launch start while an earlier one waits for it?",
        "yes",
        launch_order,
    ),
    ask(
        "long-immediate",
        "What does a consumer completion for 64 bytes of immediate data give?",
        SUCCESS,
        long_immediate,
    ),
    ask(
        "immediate-after-acknowledging",
        "Is a message's immediate data still there after its acknowledgement?",
        "yes",
        immediate_after_acknowledging,
    ),
    ask(
        "one-execution-unit",
        "Does a thread run while another spins on its execution unit?",
        "yes",
        one_execution_unit,
    )
    .needs(Needs::WholeCard),
    ask("many-contexts", "Can a process start 29 DPA contexts?", "yes", many_contexts)
        .needs(Needs::WholeCard),
    ask(
        "rpc-timeout",
        "What does an RPC give that runs for 10 s?",
        "doca_dpa_rpc gives DOCA_ERROR_TIME_OUT",
        rpc_timeout,
    )
    .needs(Needs::WholeCard),
];

/// A thread that has yet to be run, with what its argument names.
struct Subject {
    notification: Notification,
    thread: Thread<Task>,
    report: SyncEvent,
    gate: SyncEvent,
    words: Buffer<u64>,
    dpa: Dpa,
}

impl Subject {
    fn new(rig: &Rig, entry: ThreadEntry<Task, ()>) -> Result<Self> {
        let dpa = rig.dpa()?;
        Self::of(&dpa, dpa.thread(entry, ())?)
    }

    fn of(dpa: &Dpa, thread: Thread<Task>) -> Result<Self> {
        let (report, gate, words) =
            (dpa.event_for_host()?, dpa.event_for_kernels()?, dpa.alloc(1)?);
        gate.set(1)?;
        Ok(Self {
            notification: thread.notification()?,
            thread,
            report,
            gate,
            words,
            dpa: dpa.clone(),
        })
    }

    fn run_with(&self, words: &Buffer<u64>) -> Result<()> {
        let Self { thread, report, gate, .. } = self;
        thread.run(&Task {
            report: thread.lend(report),
            gate: thread.lend(gate),
            words: thread.lend(words),
        })
    }

    fn run(self) -> Result<Self> {
        self.run_with(&self.words).map(|()| self)
    }
}

fn wake_before_run(rig: &Rig) -> Result<String> {
    let subject = Subject::new(rig, COUNT_WAKE_UPS)?;
    let notified = subject.notification.notify();
    answer(notified.and_then(|()| Ok(settled(&subject.run()?.report, 0)? > 0)))
}

fn merged_wake_ups(rig: &Rig) -> Result<String> {
    let subject = Subject::new(rig, COUNT_WAKE_UPS)?.run()?;
    subject.gate.set(0)?;
    subject.notification.notify()?;
    subject.report.wait_gt(0, LIMIT)?;
    (0..3).try_for_each(|_| subject.notification.notify())?;
    subject.gate.set(1)?;
    Ok((settled(&subject.report, 2)? - 1).to_string())
}

fn entry_returns(rig: &Rig) -> Result<String> {
    let subject = Subject::new(rig, COUNT_AND_RETURN)?.run()?;
    subject.notification.notify()?;
    subject.report.wait_gt(0, LIMIT)?;
    std::thread::sleep(QUIET);
    answer(subject.notification.notify().and_then(|()| Ok(settled(&subject.report, 1)? > 1)))
}

fn late_notification(rig: &Rig) -> Result<String> {
    let subject = Subject::new(rig, COUNT_WAKE_UPS)?.run()?;
    answer(subject.thread.wake().and_then(|()| Ok(subject.report.wait_gt(0, LIMIT)? == 1)))
}

fn notify_without_fence(rig: &Rig) -> Result<String> {
    let it = Subject::new(rig, REPORT_WORD)?.run()?;
    for value in 1..=50 {
        it.report.set(0)?;
        it.dpa.rpc(STORE_AND_NOTIFY, (it.words.handle(), value, it.notification.handle()))?;
        if it.report.wait_gt(0, LIMIT)? != value + 1 {
            return Ok("no".into());
        }
    }
    Ok("yes".into())
}

fn notify_from_launch(rig: &Rig) -> Result<String> {
    let subject = Subject::new(rig, COUNT_WAKE_UPS)?.run()?;
    let launch = subject.dpa.launch(NOTIFY_IN_LAUNCH, 1);
    let ended = launch.start((launch.lend(&subject.notification),))?.wait(LIMIT);
    answer(ended.and_then(|()| Ok(settled(&subject.report, 1)? == 1)))
}

fn shared_event(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let (event, launch) = (dpa.event_for_host()?, dpa.launch(ADD_TO_EVENT, 16));
    let ended = launch.start((launch.lend(&event), 100))?.wait(LIMIT);
    answer(ended.and_then(|()| Ok(settled(&event, 1600)? == 1600)))
}

fn launch_order(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let event = doca::SyncEvent::new(doca::Location::Dpa(&dpa), doca::Location::Dpa(&dpa))?;
    let (first, second) = (dpa.launch(AWAIT_EVENT, 1), dpa.launch(ADD_TO_EVENT, 1));
    let seen = dpa.alloc(1)?;
    let waiting = first.start((first.lend(&event), first.lend(&seen)))?;
    let _setting = second.start((second.lend(&event), 1))?;
    answer(waiting.wait(LIMIT).and_then(|()| Ok(seen.to_vec()? == [1])))
}

fn long_immediate(rig: &Rig) -> Result<String> {
    let subject = std::mem::ManuallyDrop::new(Subject::new(rig, COUNT_WAKE_UPS)?);
    let completion = call!(doca_comch_consumer_completion_create(););
    call!(doca_comch_consumer_completion_set_max_num_recv(completion, 16));
    call!(doca_comch_consumer_completion_set_dpa_thread(completion, subject.thread.as_raw()));
    Ok(match code!(doca_comch_consumer_completion_set_imm_data_len(completion, 64)).to_string() {
        set if set == SUCCESS => {
            code!(doca_comch_consumer_completion_start(completion)).to_string()
        }
        refusal => refusal,
    })
}

fn immediate_after_acknowledging(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let (thread, report) = (dpa.thread(READ_ACKNOWLEDGED_MESSAGE, ())?, dpa.event_for_host()?);
    let queue = doca::comch::ToDpa::new(&thread, 4)?;
    thread.run(&Inbox { queue: thread.lend(&queue), report: thread.lend(&report) })?;
    queue.send(&41u64).wait(LIMIT)?;
    answer(report.wait_gt(0, LIMIT).map(|seen| seen == 42))
}

fn one_execution_unit(rig: &Rig) -> Result<String> {
    let dpa = rig.dpa()?;
    let pinned = || Subject::of(&dpa, dpa.thread_on(0, AWAIT_PARTNER, ())?);
    let pair = [pinned()?, pinned()?];
    pair.iter().try_for_each(|subject| subject.run_with(&pair[0].words))?;
    pair.iter().try_for_each(|subject| subject.notification.notify())?;
    Ok(yes_or_no(pair[0].report.wait_gt(0, LIMIT)? == 3 && pair[1].report.wait_gt(0, LIMIT)? == 3))
}

fn many_contexts(rig: &Rig) -> Result<String> {
    let mut contexts = Vec::new();
    while contexts.len() < 29 {
        match rig.dpa() {
            Ok(dpa) => contexts.push(dpa),
            Err(error) => return Ok(format!("after {}, {}", contexts.len(), describe(&error))),
        }
    }
    Ok("yes".into())
}

fn rpc_timeout(rig: &Rig) -> Result<String> {
    // The RPC may still be running.
    let dpa = std::mem::ManuallyDrop::new(rig.dpa()?);
    Ok(dpa.rpc(SPIN, (10_000_000,)).map_or_else(|error| describe(&error), |_| "its result".into()))
}
