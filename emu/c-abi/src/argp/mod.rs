//! `doca_argp.h`: the one global parser of a C program's flags.

mod flags;
mod json;

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{BadState, InvalidValue, NotPermitted, NotSupported};
use dpa_emu::{Id, Result};
use flags::{Action, Param, Parser, Value};
use parking_lot::Mutex;

use crate::argument::{Argument, Maybe, Out, opaque, plain};
use crate::error::c_string;
use crate::log::{LOGGER, print};

opaque!(Param = doca_argp_param);
plain!(c::doca_argp_param_cb_t, c::doca_argp_validation_cb_t);

struct Argp {
    /// Parameters that are made and not yet registered, by handle.
    drafts: BTreeMap<u64, Param>,
    made: u64,
    program: Option<Program>,
}

#[derive(Clone, Default)]
struct Program {
    parser: Parser,
    /// The address of the program's configuration.
    config: usize,
    version: c::doca_argp_param_cb_t,
    validation: c::doca_argp_validation_cb_t,
}

static ARGP: Mutex<Argp> =
    Mutex::new(Argp { drafts: BTreeMap::new(), made: 0xa4 << 56, program: None });

fn no_param() -> dpa_emu::Error {
    InvalidValue.because("this is no parameter, or it has been registered or destroyed")
}

fn edit(param: Id<Param>, change: impl FnOnce(&mut Param)) -> Result<()> {
    ARGP.lock().drafts.get_mut(&param.raw()).map(change).ok_or_else(no_param)
}

fn take(param: Id<Param>) -> Result<Param> {
    ARGP.lock().drafts.remove(&param.raw()).ok_or_else(no_param)
}

fn program<T>(change: impl FnOnce(&mut Program) -> T) -> Result<T> {
    ARGP.lock()
        .program
        .as_mut()
        .map(change)
        .ok_or_else(|| BadState.because("doca_argp_init has not been called"))
}

impl Program {
    fn call(&self, callback: c::doca_argp_param_cb_t, value: &Value) -> c::doca_error_t {
        let (text, mut number, mut on) = match value {
            Value::Text(text) => (c_string(text), 0, false),
            Value::Number(number) => (c_string(""), *number, false),
            Value::Switch(on) => (c_string(""), 0, *on),
        };
        let pointer: *mut c_void = match value {
            // Programs keep this pointer, as they may keep one into `argv`.
            Value::Text(_) => text.into_raw().cast(),
            Value::Number(_) => (&raw mut number).cast(),
            Value::Switch(_) => (&raw mut on).cast(),
        };
        // SAFETY: the program vouches for its callback, and the value is of the type that it chose.
        callback.map_or(c::DOCA_SUCCESS, |callback| unsafe { callback(pointer, self.config()) })
    }

    fn config(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.config)
    }

    /// Returns the code of a callback that refuses. No lock is held, since callbacks call back in.
    fn start(&self, words: &[String]) -> Result<c::doca_error_t> {
        for (param, value) in self.parser.parse(words)? {
            match (param.action, &value) {
                (Action::Help, _) => print(false, &self.parser.usage()),
                (Action::Version, _) if self.version.is_some() => {
                    self.call(self.version, &value);
                }
                (Action::Version, _) => {
                    print(
                        false,
                        &format!(
                            "DOCA {} on the dpa-rs software device\n",
                            c::DOCA_VERSION_STRING.to_string_lossy()
                        ),
                    );
                }
                (Action::LogLevel, &Value::Number(level)) => {
                    LOGGER.lock().set_lower(level as u32)?
                }
                (Action::SdkLogLevel, &Value::Number(level)) => {
                    LOGGER.lock().set_sdk(level as u32)?
                }
                _ => match self.call(param.callback, &value) {
                    c::DOCA_SUCCESS => {}
                    refusal => return Ok(refusal),
                },
            }
            if matches!(param.action, Action::Help | Action::Version) {
                std::process::exit(0);
            }
        }
        // SAFETY: the program vouches for its callback.
        Ok(self.validation.map_or(c::DOCA_SUCCESS, |validate| unsafe { validate(self.config()) }))
    }
}

export! {
    /// Sets the parser up. The name may be null. Each callback gets the configuration.
    fn doca_argp_init(name: Maybe<String>, config: *mut c_void) {
        let mut argp = ARGP.lock();
        NotPermitted.unless(argp.program.is_none(), "doca_argp_init has been called already")?;
        argp.program = Some(Program { parser: Parser::new(name.0), config: config.expose_provenance(), ..Program::default() });
        Ok(())
    }

    /// Makes a parameter. It needs a long name, a description, a type and a callback.
    fn doca_argp_param_create(param: Out<Id<Param>>) {
        let mut argp = ARGP.lock();
        argp.made += 1;
        let handle = argp.made;
        argp.drafts.insert(handle, Param::default());
        param.set(Id::from_raw(handle))
    }

    /// Frees a parameter that was never registered.
    fn doca_argp_param_destroy(param: Id<Param>) {
        take(param).map(drop)
    }

    /// Sets the parameter's name after one dash, which may have several letters.
    fn doca_argp_param_set_short_name(param: Id<Param>, name: String) -> () {
        edit(param, |param| param.short = name)
    }

    /// Sets the parameter's name after two dashes.
    fn doca_argp_param_set_long_name(param: Id<Param>, name: String) -> () {
        edit(param, |param| param.long = name)
    }

    /// Sets how the help shows its value.
    fn doca_argp_param_set_arguments(param: Id<Param>, text: String) -> () {
        edit(param, |param| param.value_name = text)
    }

    /// Sets what the help says of it.
    fn doca_argp_param_set_description(param: Id<Param>, text: String) -> () {
        edit(param, |param| param.description = text)
    }

    /// Sets the function that gets its value: a string, or a pointer to an int or a bool.
    fn doca_argp_param_set_callback(param: Id<Param>, callback: c::doca_argp_param_cb_t) -> () {
        edit(param, |param| param.callback = callback)
    }

    /// Sets the type of its value.
    fn doca_argp_param_set_type(param: Id<Param>, kind: u32) -> () {
        edit(param, |param| param.kind = kind)
    }

    /// Says that the parameter must be given.
    fn doca_argp_param_set_mandatory(param: Id<Param>) -> () {
        edit(param, |param| param.mandatory = true)
    }

    /// Says that the parameter may be given more than once.
    fn doca_argp_param_set_multiplicity(param: Id<Param>) -> () {
        edit(param, |param| param.repeats = true)
    }

    /// Keeps the parameter out of JSON files.
    fn doca_argp_param_set_cli_only(param: Id<Param>) -> () {
        edit(param, |param| param.command_line_only = true)
    }

    /// Keeps the parameter out of the help.
    fn doca_argp_param_set_hidden(param: Id<Param>) -> () {
        edit(param, |param| param.hidden = true)
    }

    /// Adds it to the parser, which owns it from now on, even if this fails.
    fn doca_argp_register_param(param: Id<Param>) {
        let param = take(param)?;
        NotSupported.unless(param.kind != c::DOCA_ARGP_TYPE_JSON_OBJ, "the software device has no JSON objects as values")?;
        program(|program| program.parser.add(param))?
    }

    /// Sets the function that answers --version.
    fn doca_argp_register_version_callback(callback: c::doca_argp_param_cb_t) {
        InvalidValue.unless(callback.is_some(), "`callback` is null")?;
        program(|program| program.version = callback)
    }

    /// Sets a function that sees the configuration after all the flags.
    fn doca_argp_register_validation_callback(callback: c::doca_argp_validation_cb_t) {
        InvalidValue.unless(callback.is_some(), "`callback` is null")?;
        program(|program| program.validation = callback)
    }

    /// Reads the command line and calls the callbacks. It exits after --help and --version.
    fn doca_argp_start(argc: i32, argv: *mut *mut c_char) -> u32 {
        // SAFETY: the caller vouches for that many strings.
        let word = |index| unsafe { String::from_c(NonNull::from_c(argv, "argv")?.add(index).read(), "argv") };
        let started = (0..argc.max(0) as usize).map(word).collect::<Result<Vec<_>>>().and_then(|words| {
            program(|program| {
                program.parser.name_after(words.first());
                program.clone()
            })?
            .start(words.get(1..).unwrap_or_default())
        });
        Ok(started.unwrap_or_else(|error| {
            print(true, &format!("error: {error}\n--help lists the flags.\n"));
            crate::error::code(error.kind())
        }))
    }

    /// Prints the help.
    fn doca_argp_usage() -> () {
        program(|program| print(false, &program.parser.usage()))
    }

    /// The level that --log-level chose.
    fn doca_argp_get_log_level(level: Out<i32>) {
        level.set(LOGGER.lock().lower as i32)
    }

    /// The level that --sdk-log-level chose.
    fn doca_argp_get_sdk_log_level(level: Out<i32>) {
        level.set(LOGGER.lock().sdk as i32)
    }

    /// Frees the parser and its parameters.
    fn doca_argp_destroy() {
        ARGP.lock().program = None;
        Ok(())
    }
}
