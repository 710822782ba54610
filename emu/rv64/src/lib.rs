//! Executes RV64IMAC code with Zba, Zbb and Zbs.
//!
//! [`Code`] is decoded once and shared. Each [`Hart`] runs it against a [`Memory`] that many host
//! threads may use at once, with true atomics and bounds that are exact to the byte. Whatever lies
//! outside the instruction set reaches the embedder through [`Env`].

mod code;
mod compressed;
mod decode;
mod hart;
mod interpret;
#[cfg(feature = "jit")]
mod jit;
mod memory;
mod op;
mod shared;
mod stack;
mod unwritten;

pub use code::{Code, Engine};
pub use decode::host_call;
pub use hart::{Access, Counter, Effect, Env, Exit, Flow, Hart, Registers, Trap};
pub use memory::{GRANULE, Memory, Protection};
pub use shared::Shared;
pub use stack::{Certainty, StackUse};
pub use unwritten::{Taint, Unwritten, Use};
