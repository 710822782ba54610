//! Parameters and their values.

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::InvalidValue;
use dpa_emu::Result;

/// What giving a parameter does.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Action {
    #[default]
    Callback,
    Help,
    Version,
    LogLevel,
    SdkLogLevel,
    Json,
}

#[derive(Clone, Default)]
pub struct Param {
    pub short: String,
    pub long: String,
    pub value_name: String,
    pub description: String,
    pub kind: c::doca_argp_type,
    pub callback: c::doca_argp_param_cb_t,
    pub action: Action,
    pub mandatory: bool,
    pub repeats: bool,
    pub command_line_only: bool,
    pub hidden: bool,
    /// No other parameter may be given with it.
    pub singular: bool,
    /// It is valid in the commands below its own.
    pub inherited: bool,
}

pub enum Value {
    Text(String),
    Number(i32),
    Real(f64),
    Switch(bool),
}

impl Param {
    /// Its long name, or else its short one, with the dashes.
    pub fn flag(&self) -> String {
        if self.long.is_empty() { format!("-{}", self.short) } else { format!("--{}", self.long) }
    }

    pub fn is_called(&self, flag: &str) -> bool {
        let name = flag.strip_prefix('-').filter(|name| !["", "-"].contains(name));
        name.is_some_and(|name| {
            name.strip_prefix('-').map_or(self.short == name, |long| self.long == long)
        })
    }

    /// Reads a value as this parameter's type.
    pub fn value(&self, text: &str) -> Result<Value> {
        let refuse =
            |what| InvalidValue.because(format!("{} takes {what}, not `{text}`", self.flag()));
        match self.kind {
            c::DOCA_ARGP_TYPE_INT => {
                let hex = text.strip_prefix("0x").map(|digits| i32::from_str_radix(digits, 16));
                hex.unwrap_or_else(|| text.parse())
                    .map(Value::Number)
                    .map_err(|_| refuse("a whole number"))
            }
            c::DOCA_ARGP_TYPE_DOUBLE => {
                text.parse().map(Value::Real).map_err(|_| refuse("a number"))
            }
            c::DOCA_ARGP_TYPE_BOOLEAN => {
                text.to_lowercase().parse().map(Value::Switch).map_err(|_| refuse("true or false"))
            }
            _ => Ok(Value::Text(text.into())),
        }
    }
}

/// The parameters that every program and every command has.
pub fn general() -> Vec<Param> {
    use c::{
        DOCA_ARGP_TYPE_BOOLEAN as SWITCH, DOCA_ARGP_TYPE_INT as NUMBER,
        DOCA_ARGP_TYPE_STRING as TEXT,
    };
    let own = [
        ("h", "help", "", SWITCH, Action::Help, "Print this help"),
        ("v", "version", "", SWITCH, Action::Version, "Print the version"),
        (
            "l",
            "log-level",
            "<level>",
            NUMBER,
            Action::LogLevel,
            "10 off, 20 critical, 30 error, 40 warning, 50 info, 60 debug, 70 trace",
        ),
        (
            "",
            "sdk-log-level",
            "<level>",
            NUMBER,
            Action::SdkLogLevel,
            "The same, for the library's messages",
        ),
        ("j", "json", "<path>", TEXT, Action::Json, "Read flags from a JSON file"),
    ];
    let params = own.map(|(short, long, value_name, kind, action, description)| Param {
        short: short.into(),
        long: long.into(),
        value_name: value_name.into(),
        description: description.into(),
        kind,
        action,
        inherited: true,
        command_line_only: kind != NUMBER,
        ..Param::default()
    });
    params.into()
}
