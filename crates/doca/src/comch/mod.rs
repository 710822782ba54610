//! Comch: messages between the host and the DPU, and between the CPU and the DPA of one side.
//!
//! | To send | Use |
//! |---|---|
//! | Up to 4080 bytes between host and DPU | A [`Connection`], which a [`Server`] on the DPU accepts and the host [opens](Connection::connect) |
//! | Buffers between host and DPU | A [`Producer`] and a [`Consumer`] of that connection |
//! | Up to 32 bytes between the CPU and the DPA | [`ToDpa`] and [`FromDpa`] |
//!
//! Each of these posts its own receives and waits for credits, so a slow receiver holds its sender back.

mod callbacks;
mod connection;
mod consumer;
mod data_path;
mod endpoint;
mod engine;
mod message_queue;
mod producer;
mod representor;
mod server;

pub use connection::{Connection, Message};
pub use data_path::{Consumer, ConsumerId, Producer, Received};
pub use message_queue::{FromDpa, ToDpa};
pub use representor::Representor;
pub use server::Server;
