//! The `DPA_EMU_*` variables.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use dpa_profile::Timings;
use dpa_rv64::Engine;

use super::ErrorKind::BadConfig;
use super::Result;

/// How long a card lets a kernel run at a stretch. Here that draws a warning.
pub const WATCHDOG_WARNING: Duration = Duration::from_secs(12);

/// It is a part of the name of a Unix socket, which has 107 bytes.
const LONGEST_CARD_NAME: usize = 48;

/// Where the program seems to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// On the machine that holds the card.
    Host,
    /// On the card's own Arm cores.
    Dpu,
}

/// What the environment asks of the device.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `DPA_EMU_SIDE`
    pub side: Side,
    /// The name of the card that this process shares with others.
    pub(crate) card: String,
    pub(crate) names: [String; 3],
    /// The PCI address of each port, on the host and on the DPU.
    pci_addresses: [[String; 2]; 2],
    pub(crate) workers: usize,
    pub(crate) engine: Engine,
    pub(crate) rpc_timeout: Duration,
    pub(crate) watchdog: Option<Duration>,
    pub(crate) stall: Duration,
    pub(crate) is_strict: bool,
    pub(crate) seed: Option<u64>,
    pub(crate) gdb: Option<u16>,
    pub(crate) trace: Option<String>,
    pub(crate) profile: Option<String>,
    /// A card's costs, which the profile passes on.
    pub(crate) timings: Option<Timings>,
    /// `DPA_EMU_NET`
    net: OnceLock<String>,
    pub(crate) link_timeout: Duration,
    /// Where a UROM service listens, if none is to be started.
    pub(crate) urom: Option<String>,
}

fn seconds(value: &str) -> Result<Duration, String> {
    let seconds = value.parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds < 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds above 0".into())
}

/// A PCI address in lower case and with its domain, if `text` is one with or without that.
pub fn full_pci_address(text: &str) -> Option<String> {
    let full = if text.len() == 7 { format!("0000:{text}") } else { text.into() }.to_lowercase();
    let fits = |(byte, pattern): (u8, u8)| match pattern {
        b'x' => byte.is_ascii_hexdigit(),
        _ => byte == pattern,
    };
    (full.len() == 12 && full.bytes().zip(*b"xxxx:xx:xx.x").all(fits)).then_some(full)
}

/// The side that the C SDK was laid out for, if this code is its library.
fn side_of_sdk() -> Side {
    let library = if cfg!(miri) { None } else { dpa_os::own_library() };
    let is_dpu = library.is_some_and(|library| library.with_file_name(dpa_abi::DPU_MARK).exists());
    if is_dpu { Side::Dpu } else { Side::Host }
}

impl Settings {
    /// The interfaces by which other machines may connect.
    pub fn net(&self) -> Option<&str> {
        self.net.get().map(String::as_str)
    }

    pub(crate) fn pci_address(&self, side: Side, port: usize) -> &str {
        &self.pci_addresses[side as usize][port]
    }

    /// Does what `DPA_EMU_NET` would have, unless that is set.
    pub(crate) fn choose_net(&self, name: String) {
        self.net.get_or_init(|| name);
    }

    fn read() -> Result<Self> {
        let mut settings = Self {
            side: side_of_sdk(),
            card: "default".into(),
            pci_addresses: ["b1", "03"]
                .map(|bus| [0, 1].map(|port| format!("0000:{bus}:00.{port}"))),
            names: ["emu0", "emu1", "emu2"].map(String::from),
            workers: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)),
            rpc_timeout: Duration::from_secs(6),
            engine: Engine::ALL[0].1,
            watchdog: None,
            stall: Duration::from_secs(2),
            is_strict: false,
            seed: None,
            gdb: None,
            trace: None,
            profile: None,
            timings: None,
            net: OnceLock::new(),
            link_timeout: Duration::from_secs(5),
            urom: None,
        };
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if let Some(short) = name.strip_prefix("DPA_EMU_").filter(|_| !value.is_empty()) {
                let refuse = |why| error!(BadConfig, "{name} is `{value}`: {why}");
                settings.set(short, value.trim()).map_err(refuse)?;
            }
        }
        if settings.is_strict {
            settings.watchdog.get_or_insert(WATCHDOG_WARNING);
        }
        Ok(settings)
    }

    /// Whether strict mode, a seed, GDB or a trace is on.
    pub(crate) fn is_instrumented(&self) -> bool {
        self.is_strict || self.seed.is_some() || self.gdb.is_some() || self.trace.is_some()
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let word = value.to_lowercase();
        match name {
            "DEVICES" => self.rename(value)?,
            "SIDE" if word == "host" => self.side = Side::Host,
            "SIDE" if word == "dpu" => self.side = Side::Dpu,
            "SIDE" => return Err("it must be `host` or `dpu`".into()),
            "CARD" if value.len() <= LONGEST_CARD_NAME => self.card = value.into(),
            "CARD" => return Err(format!("it must have at most {LONGEST_CARD_NAME} bytes")),
            "PCI_HOST" => self.set_pci_addresses(Side::Host, value)?,
            "PCI_DPU" => self.set_pci_addresses(Side::Dpu, value)?,
            "WORKERS" => {
                let workers = value.parse().ok().filter(|workers| (1..=256).contains(workers));
                self.workers = workers.ok_or("it must be a number from 1 to 256")?;
            }
            "ENGINE" => {
                let names = Vec::from_iter(Engine::ALL.iter().map(|(name, _)| format!("`{name}`")));
                let found = Engine::ALL.iter().find(|(name, _)| *name == word);
                self.engine = found.ok_or(format!("this build has only {}", names.join(", ")))?.1;
            }
            "RPC_TIMEOUT" => self.rpc_timeout = seconds(value)?,
            "WATCHDOG" => self.watchdog = Some(seconds(value)?),
            "STALL" => self.stall = seconds(value)?,
            "CHECK" if word == "strict" || word == "default" => self.is_strict = word == "strict",
            "CHECK" => return Err("it must be `strict` or `default`".into()),
            "SEED" => self.seed = Some(value.parse().or(Err("it must be a whole number from 0"))?),
            "GDB" => {
                self.gdb = Some(value.parse().or(Err("it must be a port, or 0 for any free one"))?)
            }
            "TRACE" => self.trace = Some(value.into()),
            "PROFILE" => self.profile = Some(value.into()),
            "TIMING" => {
                self.timings = Some(Timings::read(value.as_ref()).map_err(|why| why.to_string())?)
            }
            "NET" => self.net = String::from(value).into(),
            "LINK_TIMEOUT" => self.link_timeout = seconds(value)?,
            "UROM" => self.urom = Some(value.into()),
            "FAULT" => super::inject::arm(value)?,
            _ => warn!("DPA_EMU_{name} is not a setting of the software device"),
        }
        Ok(())
    }

    fn set_pci_addresses(&mut self, side: Side, list: &str) -> Result<(), String> {
        let rule =
            "it must be one or two different PCI addresses such as 03:00.0, with a comma between";
        let given = list.split(',').map(|address| full_pci_address(address.trim()));
        let given =
            given.collect::<Option<Vec<_>>>().filter(|given| given.len() <= 2).ok_or(rule)?;
        let addresses = &mut self.pci_addresses[side as usize];
        addresses.iter_mut().zip(given).for_each(|(old, new)| *old = new);
        if addresses[0] != addresses[1] { Ok(()) } else { Err(rule.into()) }
    }

    fn rename(&mut self, list: &str) -> Result<(), String> {
        let names: Vec<_> = list.split(',').map(str::trim).collect();
        self.names.iter_mut().zip(&names).for_each(|(old, new)| *old = new.to_string());
        let [a, b, c] = &self.names;
        let fits = |name: &&str| (1..64).contains(&name.len());
        let is_valid = names.len() <= 3 && names.iter().all(fits) && a != b && a != c && b != c;
        let rule = "it must be up to three different names of 1 to 63 bytes, with commas between";
        if is_valid { Ok(()) } else { Err(rule.into()) }
    }
}

/// The settings, read once. The error names a variable that makes no sense.
#[inline]
pub fn settings() -> Result<&'static Settings> {
    static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(Settings::read);
    SETTINGS.as_ref().map_err(Clone::clone)
}
