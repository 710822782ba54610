//! Runs the parts of a test as processes on the two sides of a card of their own.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use doca::Device;
use doca::comch::{Connection, Representor, Server};

use crate::support::{Done, PATIENCE, Run, Running, alone, assert_has};

pub const NAME: &str = "a server";

/// A part of a test, by its name. One whose name begins with `dpu` runs on the DPU.
pub type Part = (&'static str, fn());

pub struct Card(String);

impl Card {
    /// In a process that [`part`](Self::part) has started, this runs that part and never returns.
    pub fn new(parts: &[Part]) -> Self {
        if let Ok(wanted) = std::env::var("DPA_TEST_PART") {
            parts.iter().find(|(name, _)| *name == wanted).unwrap().1();
            assert_eq!(doca::emu::live_objects(), Some(0));
            println!("the part passed");
            std::process::exit(0);
        }
        static NUMBER: AtomicU32 = AtomicU32::new(0);
        Self(format!("test-{}-{}", std::process::id(), NUMBER.fetch_add(1, Relaxed)))
    }

    pub fn part(&self, name: &str) -> Run {
        let side = if name.starts_with("dpu") { "dpu" } else { "host" };
        let test = alone(std::thread::current().name().unwrap());
        test.env("DPA_TEST_PART", name).env("DPA_EMU_SIDE", side).env("DPA_EMU_CARD", &self.0)
    }
}

/// Starts a part that calls [`serve`], and waits until it has.
pub fn serving(part: Run) -> Running {
    let running = part.start();
    running.until_it_says("serving");
    running
}

#[track_caller]
pub fn passed(part: Running) -> Done {
    let done = part.ok();
    assert_has(&done.stdout, &["the part passed"]);
    done
}

/// Runs a server and then a client, by default and in strict mode. Neither may draw a report.
pub fn on_both_sides(dpu: fn(), host: fn()) {
    let card = Card::new(&[("dpu", dpu), ("host", host)]);
    for mode in ["default", "strict"] {
        let dpu = serving(card.part("dpu").env("DPA_EMU_CHECK", mode));
        let host = card.part("host").env("DPA_EMU_CHECK", mode).start();
        passed(host);
        passed(dpu);
    }
}

pub fn device() -> Device {
    Device::first().unwrap()
}

pub fn serve() -> Server {
    let server = Server::new(&device(), &Representor::first(&device()).unwrap(), NAME).unwrap();
    println!("serving");
    server
}

pub fn accept() -> Connection {
    serve().accept().wait(PATIENCE).unwrap()
}

pub fn connect() -> Connection {
    Connection::connect(&device(), NAME, PATIENCE).unwrap()
}

/// Says that it is ready, and waits for the test to kill it.
pub fn await_death() {
    println!("ready to die");
    std::thread::sleep(3 * PATIENCE);
    panic!("it was not killed");
}

/// Bytes that depend on `seed` and on their place.
pub fn pattern(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
