//! Runs other programs, and says exactly what was run when one fails.

use std::ffi::OsStr;
use std::fmt;
use std::process::{Command, Output, Stdio};

/// A program that could not be started or that failed.
#[derive(Debug, thiserror::Error)]
#[error("this command {outcome}:\n    {command}\n{output}")]
pub struct ToolError {
    command: String,
    outcome: String,
    output: String,
}

impl ToolError {
    /// What the program printed.
    pub fn output(&self) -> &str {
        &self.output
    }
}

/// A command line.
#[derive(Debug)]
pub struct Tool(pub Command);

impl Tool {
    /// A command that runs `program`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self(Command::new(program))
    }

    /// Adds an argument.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Sets the working folder.
    pub fn in_folder(mut self, folder: impl AsRef<std::path::Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// Runs the command, and returns what it printed if it succeeded.
    pub fn run(mut self) -> Result<Output, ToolError> {
        let (outcome, output) = match self.0.stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(output),
            Ok(Output { status, stdout, stderr }) => {
                // Cargo's JSON messages would bury the diagnostics.
                let stdout = if stdout.starts_with(b"{\"") { Vec::new() } else { stdout };
                (format!("failed ({status})"), [stdout, stderr].concat())
            }
            Err(error) => (format!("could not be started ({error})"), Vec::new()),
        };
        let output = String::from_utf8_lossy(&output).trim_end().to_owned();
        Err(ToolError { command: self.to_string(), outcome, output })
    }

    /// Runs the command, and returns its standard output without the final line break.
    pub fn read(self) -> Result<String, ToolError> {
        Ok(String::from_utf8_lossy(&self.run()?.stdout).trim_end().to_owned())
    }
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=+/.,:@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into_owned();
    }
    if word.contains('\x1f') {
        // Cargo separates encoded flags with this character.
        return format!(
            "$'{}'",
            word.replace('\\', "\\\\").replace('\'', "\\'").replace('\x1f', "\\037")
        );
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Prints the command, quoted for a shell.
impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(folder) = self.0.get_current_dir() {
            write!(f, "cd {} && ", quoted(folder.as_os_str()))?;
        }
        for (name, value) in self.0.get_envs() {
            if let Some(value) = value {
                write!(f, "{}={} ", name.display(), quoted(value))?;
            }
        }
        f.write_str(&quoted(self.0.get_program()))?;
        self.0.get_args().try_for_each(|argument| write!(f, " {}", quoted(argument)))
    }
}
