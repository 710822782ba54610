//! Waits for the threads, and finds out what happened to them.

use std::time::{Duration, Instant};

use doca::{Dpa, Error};
use dpa_kernels::ping_pong::{BAD_PAYLOAD, Progress};

use super::wiring::{Pair, Side};
use super::{Failure, Options, Report};
use crate::program::{ProgressLine, interrupted};

/// How often the host looks at the threads' progress.
const LOOK: Duration = Duration::from_millis(100);

/// Starts the pairs, and returns how long they took.
pub fn run(
    dpa: &Dpa,
    pairs: &[Pair],
    options: &Options,
    report: &mut Report,
) -> Result<Duration, Failure> {
    let sides: Vec<_> = pairs.iter().flat_map(Pair::sides).collect();
    let (start, timeout) = (Instant::now(), options.common.timeout);
    pairs.iter().try_for_each(|pair| pair.start(dpa))?;

    let (mut line, mut unfinished, mut last_change) =
        (ProgressLine::default(), &sides[..], Instant::now());
    loop {
        let look_at = Instant::now() + LOOK.min(timeout);
        while let Some(side) = unfinished.first() {
            match side.done.wait_gt(0, look_at.saturating_duration_since(Instant::now())) {
                Ok(_) => unfinished = &unfinished[1..],
                Err(Error::Timeout { .. }) => break,
                Err(error) => return Err(error.into()),
            }
        }
        let (elapsed, before) = (start.elapsed(), report.ping_received + report.pong_received);
        let progress = tally(&sides, report)?;
        if unfinished.is_empty() {
            return Ok(elapsed);
        }
        if interrupted() {
            return Err(Failure::Run(format!(
                "interrupted after {} round trips",
                report.ping_received
            )));
        }
        if report.ping_received + report.pong_received != before {
            last_change = Instant::now();
        } else if last_change.elapsed() >= timeout {
            return Err(Failure::Run(describe_stall(&progress, options)));
        }
        line.show(report.ping_received, options.iterations * options.pairs, "round trips");
    }
}

/// Reads each thread's progress into the report, and fails if one has given up.
fn tally(sides: &[&Side], report: &mut Report) -> Result<Vec<Progress>, Failure> {
    let progress = sides.iter().map(|side| side.thread.local()).collect::<Result<Vec<_>, _>>()?;
    let received = |first| progress.iter().skip(first).step_by(2).map(|it| it.received).sum();
    (report.ping_received, report.pong_received) = (received(0), received(1));

    let failed: Vec<_> =
        sides.iter().zip(&progress).filter(|(_, progress)| progress.failure != 0).collect();
    report.errors = failed.len() as u64;
    let Some((side, _)) = failed.first() else { return Ok(progress) };
    // The details are whole only once the thread has set its event.
    side.done.wait_gt(0, Duration::from_secs(1))?;
    Err(Failure::Run(describe_failure(side, &side.thread.local()?)))
}

fn describe_failure(
    side: &Side,
    &Progress { received, failure, word, expected, found, .. }: &Progress,
) -> String {
    let name = &side.name;
    if failure != BAD_PAYLOAD {
        let what = match found {
            13 => "an error completion for its last send".into(),
            14 => "an error completion for its receive".into(),
            other => format!("a completion of type {other}"),
        };
        return format!("{name} got {what} while it waited for message {received}");
    }
    let sequence = found.wrapping_sub(side.endpoint.peer_salt);
    if word == 0 && side.endpoint.size >= 8 && sequence < side.endpoint.iterations {
        return format!(
            "{name} got message {sequence} out of sequence: it expected message {received}"
        );
    }
    let byte = ((expected ^ found).trailing_zeros() / 8).min(7) as usize;
    let [expected, found] = [expected, found].map(|word| word.to_le_bytes()[byte]);
    let offset = word * 8 + byte as u64;
    format!(
        "{name} got a corrupted payload: byte {offset} of message {received} is {found:#04x}, not {expected:#04x}"
    )
}

fn describe_stall(progress: &[Progress], options: &Options) -> String {
    let pairs = progress.as_chunks().0.iter().map(|[ping, pong]| (ping.received, pong.received));
    let (pair, (ping, pong)) =
        pairs.enumerate().min_by_key(|(_, (ping, _))| *ping).unwrap_or_default();
    let waiter = if pong > ping { "ping" } else { "pong" };
    format!(
        "timed out: no progress for {:?}. Message {ping} to {waiter} of pair {pair} has not arrived, so it was \
         lost or is very slow",
        options.common.timeout
    )
}
