//! Starts the DPA threads, follows their progress, and describes a failure or a stall.

use std::time::Duration;

use doca::{Dpa, Error};
use dpa_kernels::ping_pong::{BAD_PAYLOAD, Progress};

use super::peer::Peer;
use super::setup::{Pair, Side};
use super::{Options, Report};
use crate::program::{Failure, ProgressLine, interrupted};
use doca::clock;

/// How often the host reads the threads' progress.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Starts the pairs, and returns how long they took.
pub fn run(
    dpa: &Dpa,
    pairs: &[Pair],
    peer: Option<&mut Peer>,
    options: &Options,
    report: &mut Report,
) -> Result<Duration, Failure> {
    let start = || pairs.iter().try_for_each(|pair| pair.start(dpa, options.kernel));
    let Some(peer) = peer else {
        let began = clock::now();
        start()?;
        return wait(pairs, None, options, report).map(|()| clock::since(began));
    };
    // Pong's receives are posted before the barrier, and ping sends after it.
    let is_pong = options.listen.is_some();
    if is_pong {
        start()?;
    }
    peer.exchange(&[])?;
    let began = clock::now();
    let outcome = if is_pong { Ok(()) } else { start() };
    let outcome =
        outcome.map_err(Failure::from).and_then(|()| wait(pairs, Some(peer), options, report));
    let elapsed = clock::since(began);
    let peer_received =
        peer.finish(outcome.map(|()| report.ping_received + report.pong_received))?;
    if is_pong {
        report.ping_received = peer_received;
    } else {
        report.pong_received = peer_received;
    }
    Ok(elapsed)
}

fn wait(
    pairs: &[Pair],
    mut peer: Option<&mut Peer>,
    options: &Options,
    report: &mut Report,
) -> Result<(), Failure> {
    let sides: Vec<_> = pairs.iter().flat_map(Pair::sides).collect();
    let timeout = options.common.timeout;
    log::info!("{} threads are running", sides.len());

    let mut line = ProgressLine::default();
    let mut unfinished = &sides[..];
    let mut last_change = clock::now();
    loop {
        let next_check = clock::now() + PROGRESS_INTERVAL.min(timeout);
        while let Some(side) = unfinished.first() {
            match side.done.wait_gt(0, next_check.saturating_duration_since(clock::now())) {
                Ok(_) => unfinished = &unfinished[1..],
                Err(Error::Timeout { .. }) => break,
                Err(error) => return Err(error.into()),
            }
        }
        let before = report.ping_received + report.pong_received;
        // If the peer has failed, report that and not the error completions that it causes.
        let progress = read_progress(&sides, report).map_err(|failure| {
            peer.as_mut().and_then(|peer| peer.check().err()).unwrap_or(failure)
        })?;
        let round_trips = report.ping_received.max(report.pong_received);
        if unfinished.is_empty() {
            return Ok(());
        }
        if let Some(peer) = &mut peer {
            peer.check()?;
        }
        if interrupted() {
            return Err(Failure::Run(format!("interrupted after {round_trips} round trips")));
        }
        if report.ping_received + report.pong_received != before {
            last_change = clock::now();
        } else if clock::since(last_change) >= timeout {
            return Err(Failure::Run(describe_stall(&progress, options)));
        }
        line.show(round_trips, options.iterations * options.pairs, "round trips");
    }
}

/// Reads each thread's progress into the report, and fails if a thread has reported a failure.
fn read_progress(sides: &[&Side], report: &mut Report) -> Result<Vec<Progress>, Failure> {
    let progress = sides.iter().map(|side| side.thread.local()).collect::<Result<Vec<_>, _>>()?;
    let received = |is_ping| {
        sides
            .iter()
            .zip(&progress)
            .filter(|(side, _)| side.is_ping() == is_ping)
            .map(|(_, progress)| progress.received)
            .sum()
    };
    (report.ping_received, report.pong_received) = (received(true), received(false));

    let failed: Vec<_> =
        sides.iter().zip(&progress).filter(|(_, progress)| progress.failure != 0).collect();
    report.errors = failed.len() as u64;
    let Some((side, _)) = failed.first() else { return Ok(progress) };
    // The details of the failure are complete only once the thread has set its event.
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
    if options.listen.is_some() || options.connect.is_some() {
        let message = progress.iter().map(|progress| progress.received).min().unwrap_or(0);
        return format!(
            "timed out: no progress for {:?}. Message {message} has not arrived from the peer",
            options.common.timeout
        );
    }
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
