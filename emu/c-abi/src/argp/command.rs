//! Reads a command line against a tree of commands, whose root is the program.

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{InvalidValue, NotPermitted, Relayed};
use dpa_emu::{Result, require};

use super::flags::{Action, Param, Value};

#[derive(Clone, Default)]
pub struct Command {
    pub name: String,
    pub description: String,
    pub callback: c::doca_argp_cmd_cb_t,
    pub hidden: bool,
    pub params: Vec<Param>,
    pub below: Vec<Command>,
}

impl Command {
    pub fn add_param(&mut self, param: Param) -> Result<()> {
        let is_typed = (c::DOCA_ARGP_TYPE_STRING..=c::DOCA_ARGP_TYPE_DOUBLE).contains(&param.kind);
        let is_named = !param.long.is_empty() || !param.short.is_empty();
        let is_whole =
            is_typed && is_named && param.callback.is_some() && !param.description.is_empty();
        InvalidValue
            .unless(is_whole, "a parameter needs a name, a description, a type and a callback")?;
        let names = [format!("-{}", param.short), format!("--{}", param.long)];
        let is_taken =
            self.params.iter().any(|other| names.iter().any(|name| other.is_called(name)));
        require!(NotPermitted, !is_taken, "a name of {} is taken", param.flag())?;
        self.params.push(param);
        Ok(())
    }

    pub fn add_command(&mut self, command: Self) -> Result<()> {
        let is_whole = !command.name.is_empty() && !command.description.is_empty();
        Relayed(c::DOCA_ERROR_INITIALIZATION)
            .unless(is_whole, "a command needs a name and a description")?;
        let is_taken = self.below.iter().any(|other| other.name == command.name);
        require!(NotPermitted, !is_taken, "the command `{}` exists already", command.name)?;
        self.below.push(command);
        Ok(())
    }
}

/// What a command line asks for.
pub struct Parsed<'a> {
    /// The program, and then each command that is named.
    pub commands: Vec<&'a Command>,
    /// Each parameter that is given, with its value: those from files first.
    pub given: Vec<(&'a Param, Value)>,
}

impl<'a> Parsed<'a> {
    /// A command line with no words.
    pub fn of(program: &'a Command) -> Self {
        Self { commands: vec![program], given: Vec::new() }
    }

    fn current(&self) -> &'a Command {
        self.commands[self.commands.len() - 1]
    }

    /// The parameters that are valid after the last command.
    fn params(&self) -> Vec<&'a Param> {
        let above =
            self.commands[..self.commands.len() - 1].iter().flat_map(|command| &command.params);
        above.filter(|param| param.inherited).chain(&self.current().params).collect()
    }

    fn has(&self, param: &Param) -> bool {
        self.given.iter().any(|(given, _)| std::ptr::eq(*given, param))
    }

    /// The help of the last command.
    pub fn usage(&self) -> String {
        let names: Vec<_> = self.commands.iter().map(|command| command.name.as_str()).collect();
        let names = if names == [""] { "PROGRAM".into() } else { names.join(" ") };
        let below = &self.current().below;
        let mut text = format!(
            "Usage: {names} [FLAGS]{}\n\n",
            if below.is_empty() { "" } else { " [COMMAND]" }
        );
        for command in below.iter().filter(|command| !command.hidden) {
            text += &format!("  {:<44}  {}\n", command.name, command.description);
        }
        for param in self.params().into_iter().filter(|param| !param.hidden) {
            let has_both = !param.short.is_empty() && !param.long.is_empty();
            let short = if has_both { format!("-{}, ", param.short) } else { String::new() };
            let names = format!("{short}{} {}", param.flag(), param.value_name);
            text += &format!("  {names:<44}  {}\n", param.description);
        }
        text
    }

    pub fn read(mut self, words: &[String]) -> Result<Self> {
        let (mut files, mut words) = (Vec::new(), words.iter());
        while let Some(word) = words.next() {
            if let Some(command) = self.current().below.iter().find(|command| command.name == *word)
            {
                self.commands.push(command);
                continue;
            }
            let (flag, attached) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
            let param = self.params().into_iter().rfind(|param| param.is_called(flag));
            let commands = if self.current().below.is_empty() { "" } else { " or commands" };
            let param = param.ok_or_else(|| {
                InvalidValue.because(format!("`{word}` is not one of the flags{commands}"))
            })?;
            let text = attached.or((param.kind == c::DOCA_ARGP_TYPE_BOOLEAN).then_some("true"));
            let text = text.or_else(|| words.next().map(String::as_str));
            let value = param.value(
                text.ok_or_else(|| InvalidValue.because(format!("{flag} needs a value")))?,
            )?;
            require!(
                InvalidValue,
                param.repeats || !self.has(param),
                "{} is given more than once",
                param.flag()
            )?;
            match (param.action, value) {
                (Action::Help | Action::Version, value) => {
                    return Ok(Self { given: vec![(param, value)], ..self });
                }
                (Action::Json, Value::Text(path)) => files.push(path),
                (_, value) => self.given.push((param, value)),
            }
        }
        let mut from_files = Vec::new();
        for path in files {
            from_files.extend(super::json::read(&self.params(), &path)?);
        }
        from_files.retain(|(param, _)| !self.has(param));
        self.given.splice(..0, from_files);
        self.check_complete().map(|()| self)
    }

    fn check_complete(&self) -> Result<()> {
        if let Some((singular, _)) = self.given.iter().find(|(param, _)| param.singular) {
            let is_alone = self.given.iter().all(|(param, _)| std::ptr::eq(*param, *singular));
            return require!(
                InvalidValue,
                is_alone,
                "{} takes no other flag beside it",
                singular.flag()
            );
        }
        let lacking = self.params().into_iter().find(|param| param.mandatory && !self.has(param));
        lacking.map_or(Ok(()), |param| {
            Err(InvalidValue.because(format!("{} must be given", param.flag())))
        })
    }
}
