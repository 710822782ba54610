//! `doca_argp.h`: the one global parser of a C program's flags.

mod command;
mod device;
mod flags;
mod json;
mod program;

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use command::{Command, Parsed};
use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{AlreadyExists, BadState, InvalidValue, NotPermitted};
use dpa_emu::{Id, Result};
use flags::Param;
use parking_lot::Mutex;
use program::Program;

use crate::argument::{Argument, Maybe, Out, opaque, plain};
use crate::log::{LOGGER, print};

opaque!(Param = doca_argp_param, Command = doca_argp_cmd);
// A command's callback has the type of the validation callback.
plain!(c::doca_argp_param_cb_t, c::doca_argp_validation_cb_t, c::doca_argp_dpdk_cb_t);
plain!(c::doca_argp_logger_cb_t, c::doca_argp_dev_open_cb_t);

struct Argp {
    /// The parameters and the commands that are made and not yet registered, by handle.
    drafts: BTreeMap<u64, Param>,
    commands: BTreeMap<u64, Command>,
    made: u64,
    program: Option<Program>,
}

static ARGP: Mutex<Argp> = Mutex::new(Argp {
    drafts: BTreeMap::new(),
    commands: BTreeMap::new(),
    made: 0xa4 << 56,
    program: None,
});

fn no_command() -> dpa_emu::Error {
    InvalidValue.because("this is no command, or it has been registered or destroyed")
}

fn edit_command<T>(command: Id<Command>, change: impl FnOnce(&mut Command) -> T) -> Result<T> {
    ARGP.lock().commands.get_mut(&command.raw()).map(change).ok_or_else(no_command)
}

fn take_command(command: Id<Command>) -> Result<Command> {
    ARGP.lock().commands.remove(&command.raw()).ok_or_else(no_command)
}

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

export! {
    /// Sets the parser up. The name may be null. Each callback gets the configuration.
    fn doca_argp_init(name: Maybe<String>, config: *mut c_void) {
        let mut argp = ARGP.lock();
        NotPermitted.unless(argp.program.is_none(), "doca_argp_init has been called already")?;
        let root = Command { name: name.0.unwrap_or_default(), params: flags::general(), ..Command::default() };
        argp.program = Some(Program { root, config: config.expose_provenance(), ..Program::default() });
        Ok(())
    }

    /// Makes a parameter. It needs a name, a description, a type and a callback.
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
        program(|program| program.root.add_param(param))?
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
                if program.root.name.is_empty() {
                    program.root.name = words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default().into();
                }
                program.clone()
            })
            .map(|program| program.start(&words))
        });
        Ok(started.unwrap_or_else(|error| Program::default().report(&error)))
    }

    /// Prints the help.
    fn doca_argp_usage() -> () {
        program(|program| print(false, &Parsed::of(&program.root).usage()))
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

    fn doca_argp_param_set_singular(param: Id<Param>) -> () {
        edit(param, |param| param.singular = true)
    }

    fn doca_argp_param_set_inherited(param: Id<Param>) -> () {
        edit(param, |param| param.inherited = true)
    }

    fn doca_argp_cmd_create(command: Out<Id<Command>>) {
        let argp = &mut *ARGP.lock();
        argp.made += 1;
        argp.commands.insert(argp.made, Command::default());
        command.set(Id::from_raw(argp.made))
    }

    fn doca_argp_cmd_destroy(command: Id<Command>) {
        take_command(command).map(drop)
    }

    fn doca_argp_cmd_set_name(command: Id<Command>, name: String) -> () {
        edit_command(command, |command| command.name = name)
    }

    fn doca_argp_cmd_set_description(command: Id<Command>, text: String) -> () {
        edit_command(command, |command| command.description = text)
    }

    fn doca_argp_cmd_set_callback(command: Id<Command>, callback: c::doca_argp_cmd_cb_t) -> () {
        edit_command(command, |command| command.callback = callback)
    }

    fn doca_argp_cmd_set_hidden(command: Id<Command>) -> () {
        edit_command(command, |command| command.hidden = true)
    }

    fn doca_argp_cmd_register_param(command: Id<Command>, param: Id<Param>) {
        let param = take(param)?;
        edit_command(command, |command| command.add_param(param))?
    }

    fn doca_argp_cmd_register_cmd(command: Id<Command>, below: Id<Command>) {
        let below = take_command(below)?;
        edit_command(command, |command| command.add_command(below))?
    }

    fn doca_argp_register_cmd(command: Id<Command>) {
        let command = take_command(command)?;
        program(|program| program.root.add_command(command))?
    }

    fn doca_argp_set_dpdk_program(callback: c::doca_argp_dpdk_cb_t) -> () {
        program(|program| program.dpdk = callback)
    }

    fn doca_argp_register_logger_callback(callback: c::doca_argp_logger_cb_t) {
        InvalidValue.unless(callback.is_some(), "`callback` is null")?;
        AlreadyExists.unless(program(|program| program.logger.is_none())?, "the parser has a logger already")?;
        program(|program| program.logger = callback)
    }

    fn doca_argp_disable_logger_callback() {
        program(|program| program.logger = None)
    }

    fn doca_argp_register_dev_open_callback(callback: c::doca_argp_dev_open_cb_t, user: *mut c_void) {
        InvalidValue.unless(callback.is_some(), "`callback` is null")?;
        program(|program| program.opener = (callback, user.expose_provenance()))
    }
}
