//! Acts on a command line: calls the program's callbacks.

use std::ffi::{c_char, c_void};
use std::ptr::{null_mut, with_exposed_provenance_mut};

use dpa_abi::bindings as c;
use dpa_emu::{Error, Result, with};

use super::command::{Command, Parsed};
use super::flags::{Action, Param, Value};
use crate::argument::{Answer, Dev, Info, Rep};
use crate::error::{c_string, code};
use crate::log::{LOGGER, print};

unsafe extern "C" {
    /// Calls a logger, which takes a `va_list`, with one string.
    fn dpa_emu_c_call_logger(logger: c::doca_argp_logger_cb_t, format: *const c_char, ...);
}

#[derive(Clone, Default)]
pub struct Program {
    pub root: Command,
    /// The address of the program's configuration.
    pub config: usize,
    pub version: c::doca_argp_param_cb_t,
    pub validation: c::doca_argp_validation_cb_t,
    pub dpdk: c::doca_argp_dpdk_cb_t,
    pub logger: c::doca_argp_logger_cb_t,
    /// What opens a device, and the address of its argument.
    pub opener: (c::doca_argp_dev_open_cb_t, usize),
}

/// Why parsing has ended early.
enum Stop {
    Wrong(Error),
    /// A callback has returned this code, and said why itself.
    Refused(c::doca_error_t),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Wrong(error)
    }
}

fn accepted(code: c::doca_error_t) -> Result<(), Stop> {
    if code == c::DOCA_SUCCESS { Ok(()) } else { Err(Stop::Refused(code)) }
}

/// A string that is never freed: programs keep these, as they may keep those of `argv`.
fn leaked(text: &str) -> *mut c_char {
    c_string(text).into_raw()
}

impl Program {
    fn config(&self) -> *mut c_void {
        with_exposed_provenance_mut(self.config)
    }

    fn call<T>(&self, callback: c::doca_argp_param_cb_t, value: *mut T) -> Result<(), Stop> {
        // SAFETY: the program vouches for its callback, and the value is of the type that it chose.
        callback
            .map_or(Ok(()), |callback| accepted(unsafe { callback(value.cast(), self.config()) }))
    }

    fn open_device(&self, text: &str) -> Result<c::doca_argp_device_ctx, Stop> {
        let (function, arguments) = super::device::find(text)?;
        let mut dev = Dev(function).to_c();
        match self.opener {
            // SAFETY: the program vouches for its callback.
            (Some(open), user) => accepted(unsafe {
                open(Info(function).to_c(), with_exposed_provenance_mut(user), &mut dev)
            })?,
            (None, _) => with(|state| state.open(function))?,
        }
        Ok(c::doca_argp_device_ctx {
            dev,
            devargs: arguments.map_or(null_mut(), leaked).cast_const(),
        })
    }

    fn open_representor(&self, text: &str) -> Result<c::doca_argp_device_rep_ctx, Stop> {
        let (representor, device) = super::device::find_representor(text)?;
        let dev_ctx = self.open_device(&device)?;
        with(|state| state.representor_open(representor))?;
        Ok(c::doca_argp_device_rep_ctx { dev_ctx, dev_rep: Rep(representor).to_c() })
    }

    fn give(&self, param: &Param, value: Value) -> Result<(), Stop> {
        match value {
            Value::Text(text) => match param.kind {
                c::DOCA_ARGP_TYPE_DEVICE => {
                    self.call(param.callback, &mut self.open_device(&text)?)
                }
                c::DOCA_ARGP_TYPE_DEVICE_REP => {
                    self.call(param.callback, &mut self.open_representor(&text)?)
                }
                _ => self.call(param.callback, leaked(&text)),
            },
            Value::Number(mut number) => self.call(param.callback, &mut number),
            Value::Real(mut number) => self.call(param.callback, &mut number),
            Value::Switch(mut is_on) => self.call(param.callback, &mut is_on),
        }
    }

    fn run(&self, words: &[String]) -> Result<(), Stop> {
        // A program of DPDK's takes that library's flags before `--`.
        let end_of_dpdk = self.dpdk.and_then(|_| words.iter().position(|word| word == "--"));
        let own = words.get(end_of_dpdk.unwrap_or(0) + 1..).unwrap_or_default();
        let parsed = Parsed::of(&self.root).read(own)?;
        match parsed.given.first().map(|(param, _)| param.action) {
            Some(Action::Help) => print(false, &parsed.usage()),
            Some(Action::Version) if self.version.is_some() => {
                drop(self.call(self.version, &mut true))
            }
            Some(Action::Version) => {
                let version = c::DOCA_VERSION_STRING.to_string_lossy();
                print(false, &format!("DOCA {version} on the dpa-rs software device\n"));
            }
            _ => return self.apply(parsed, &words[..end_of_dpdk.unwrap_or(1).min(words.len())]),
        }
        std::process::exit(0)
    }

    fn apply(&self, parsed: Parsed<'_>, for_dpdk: &[String]) -> Result<(), Stop> {
        if let Some(dpdk) = self.dpdk {
            let argv = Vec::from_iter(for_dpdk.iter().map(|word| leaked(word)).chain([null_mut()]));
            // SAFETY: the program vouches for its callback, and the array is never freed.
            accepted(unsafe { dpdk(for_dpdk.len() as i32, argv.leak().as_mut_ptr()) })?;
        }
        for callback in parsed.commands.iter().filter_map(|command| command.callback) {
            // SAFETY: the program vouches for its callback.
            accepted(unsafe { callback(self.config()) })?;
        }
        for (param, value) in parsed.given {
            match (param.action, value) {
                (Action::LogLevel, Value::Number(level)) => {
                    LOGGER.lock().set_lower(level as u32)?
                }
                (Action::SdkLogLevel, Value::Number(level)) => {
                    LOGGER.lock().set_sdk(level as u32)?
                }
                (_, value) => self.give(param, value)?,
            }
        }
        // SAFETY: the program vouches for its callback.
        self.validation.map_or(Ok(()), |validate| accepted(unsafe { validate(self.config()) }))
    }

    /// Tells the user what is wrong with the command line, and returns the code.
    pub fn report(&self, error: &Error) -> c::doca_error_t {
        match self.logger {
            // SAFETY: the format takes one string, and the program vouches for its callback.
            Some(_) => unsafe {
                dpa_emu_c_call_logger(
                    self.logger,
                    c"%s".as_ptr(),
                    c_string(&error.to_string()).as_ptr(),
                )
            },
            None => print(true, &format!("error: {error}\n--help lists the flags.\n")),
        }
        code(error.kind())
    }

    /// `words` is all of `argv`. No lock may be held, since callbacks call back in.
    pub fn start(&self, words: &[String]) -> c::doca_error_t {
        match self.run(words) {
            Ok(()) => c::DOCA_SUCCESS,
            Err(Stop::Refused(code)) => code,
            Err(Stop::Wrong(error)) => self.report(&error),
        }
    }
}
