//! Reads a command line against a list of parameters.

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{InvalidValue, NotPermitted};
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
}

pub enum Value {
    Text(String),
    Number(i32),
    Switch(bool),
}

impl Param {
    /// Reads a value as this parameter's type.
    pub fn value(&self, text: &str) -> Result<Value> {
        let refuse =
            |what| InvalidValue.because(format!("--{} takes {what}, not `{text}`", self.long));
        match self.kind {
            c::DOCA_ARGP_TYPE_INT => {
                let hex = text.strip_prefix("0x").map(|digits| i32::from_str_radix(digits, 16));
                hex.unwrap_or_else(|| text.parse())
                    .map(Value::Number)
                    .map_err(|_| refuse("a whole number"))
            }
            c::DOCA_ARGP_TYPE_BOOLEAN => {
                text.parse().map(Value::Switch).map_err(|_| refuse("true or false"))
            }
            _ => Ok(Value::Text(text.into())),
        }
    }
}

#[derive(Clone, Default)]
pub struct Parser {
    name: Option<String>,
    pub params: Vec<Param>,
}

impl Parser {
    pub fn new(name: Option<String>) -> Self {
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
            command_line_only: kind != NUMBER,
            ..Param::default()
        });
        Self { name, params: params.into() }
    }

    /// Takes the program's name from `argv[0]`, if it was given none.
    pub fn name_after(&mut self, program: Option<&String>) {
        self.name =
            self.name.take().or(program.and_then(|path| path.rsplit('/').next()).map(String::from));
    }

    pub fn add(&mut self, param: Param) -> Result<()> {
        let typed = (c::DOCA_ARGP_TYPE_STRING..=c::DOCA_ARGP_TYPE_BOOLEAN).contains(&param.kind);
        let whole = typed
            && param.callback.is_some()
            && !param.long.is_empty()
            && !param.description.is_empty();
        InvalidValue
            .unless(whole, "a parameter needs a long name, a description, a type and a callback")?;
        let clashes = |other: &Param| {
            other.long == param.long || !param.short.is_empty() && other.short == param.short
        };
        dpa_emu::require!(
            NotPermitted,
            !self.params.iter().any(clashes),
            "a name of --{} is taken",
            param.long
        )?;
        self.params.push(param);
        Ok(())
    }

    pub fn usage(&self) -> String {
        let mut text = format!("Usage: {} [FLAGS]\n\n", self.name.as_deref().unwrap_or("PROGRAM"));
        for param in self.params.iter().filter(|param| !param.hidden) {
            let short =
                if param.short.is_empty() { String::new() } else { format!("-{}, ", param.short) };
            text += &format!(
                "  {:<44}  {}\n",
                format!("{short}--{} {}", param.long, param.value_name),
                param.description
            );
        }
        text
    }

    fn find(&self, flag: &str) -> Option<&Param> {
        let name = flag.strip_prefix('-').filter(|name| !name.is_empty())?;
        self.params.iter().find(|param| {
            name.strip_prefix('-').map_or(param.short == name, |long| param.long == long)
        })
    }

    /// Each parameter that is given, with its value: those from files first.
    pub fn parse(&self, words: &[String]) -> Result<Vec<(&Param, Value)>> {
        let (mut given, mut from_files, mut words) =
            (Vec::<(&Param, Value)>::new(), Vec::new(), words.iter());
        while let Some(word) = words.next() {
            let (flag, attached) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
            let param = self
                .find(flag)
                .ok_or_else(|| InvalidValue.because(format!("`{word}` is not one of the flags")))?;
            let text = attached.or((param.kind == c::DOCA_ARGP_TYPE_BOOLEAN).then_some("true"));
            let text = text.or_else(|| words.next().map(String::as_str));
            let value = param.value(
                text.ok_or_else(|| InvalidValue.because(format!("{flag} needs a value")))?,
            )?;
            let again = given.iter().any(|(other, _)| other.long == param.long);
            dpa_emu::require!(
                InvalidValue,
                !again || param.repeats,
                "--{} is given more than once",
                param.long
            )?;
            match (param.action, value) {
                (Action::Help | Action::Version, value) => return Ok(vec![(param, value)]),
                (Action::Json, Value::Text(path)) => {
                    from_files.extend(super::json::read(self, &path)?)
                }
                (_, value) => given.push((param, value)),
            }
        }
        from_files.retain(|(param, _)| given.iter().all(|(other, _)| other.long != param.long));
        from_files.extend(given);
        let lacking = self.params.iter().find(|param| {
            param.mandatory && from_files.iter().all(|(given, _)| given.long != param.long)
        });
        lacking.map_or(Ok(from_files), |param| {
            Err(InvalidValue.because(format!("--{} must be given", param.long)))
        })
    }
}
