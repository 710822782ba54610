//! A command to a worker's plugin, and its response.

use dpa_abi::bindings::{urom_worker_cmd, urom_worker_notify};
use dpa_abi::urom::MAX_MESSAGE;

use super::UromWorker;
use crate::ErrorKind::{BadState, InvalidValue, Relayed};
use crate::host::{Buf, Task, TaskKind};
use crate::rdma::Operands;
use crate::table::objects;
use crate::{Id, Result, State};

/// The program reads and writes this in place, and casts parts of it to its own structs.
#[repr(C, align(16))]
struct Room {
    user_data: [u8; 32],
    payload: [u8; MAX_MESSAGE - size_of::<urom_worker_cmd>()],
    response: [u8; MAX_MESSAGE - size_of::<urom_worker_notify>()],
}

/// What a command has beside its task.
pub struct UromCommand {
    /// For the calls that all tasks share.
    pub task: Id<Task>,
    /// What is sent.
    pub payload: Id<Buf>,
    /// What the plugin has answered, or null.
    pub response: Id<Buf>,
    /// The address of the function that is told of its end.
    pub callback: usize,
    plugin: u64,
    room: Box<Room>,
}

objects!(UromCommand = "UROM command");

impl UromCommand {
    /// The program's own bytes.
    pub fn user_data(&mut self) -> *mut u8 {
        self.room.user_data.as_mut_ptr()
    }
}

impl State {
    /// Makes a command for one of a running worker's plugins.
    pub fn urom_command_create(
        &mut self,
        id: Id<UromWorker>,
        plugin: u64,
    ) -> Result<Id<UromCommand>> {
        let UromWorker { context, failure, start, .. } = self.urom_workers.get(id)?;
        failure
            .as_ref()
            .map_or(Ok(()), |why| Err(BadState.because(format!("{id} has stopped, as {why}"))))?;
        require!(
            InvalidValue,
            plugin.is_power_of_two() && start.plugins & plugin != 0,
            "{id} has no plugin {plugin:#x}"
        )?;
        let task = self.task_create(*context, TaskKind::Command, Operands::default(), 0)?;
        let mut room = Box::new(Room { user_data: [0; _], payload: [0; _], response: [0; _] });
        let payload = self.bufs.insert(Buf::lent(&mut room.payload))?;
        let command = self.urom_commands.insert(UromCommand {
            task,
            payload,
            response: Id::NULL,
            callback: 0,
            plugin,
            room,
        })?;
        self.tasks.get_mut(task)?.command = Some(command);
        Ok(command)
    }

    /// A command that has not been released.
    pub fn urom_command(&mut self, id: Id<UromCommand>) -> Result<&mut UromCommand> {
        self.urom_commands.get_mut(id)
    }

    pub(crate) fn urom_submit(
        &mut self,
        id: Id<UromWorker>,
        command: Id<UromCommand>,
    ) -> Result<()> {
        let (worker, command) =
            (self.urom_workers.get_mut(id)?, self.urom_commands.get_mut(command)?);
        InvalidValue.unless(command.callback != 0, "the command has no callback")?;
        let Buf { head, data, data_len, .. } = *self.bufs.get(command.payload)?;
        let payload = command.room.payload[(data - head) as usize..][..data_len as usize].to_vec();
        let commands = worker
            .commands
            .as_ref()
            .ok_or_else(|| BadState.because(format!("{id} has stopped")))?;
        self.bufs.remove(std::mem::replace(&mut command.response, Id::NULL)).ok();
        worker.commands_sent += 1;
        worker.sent.insert(worker.commands_sent, command.task);
        commands
            .send(dpa_urom::Command {
                plugin: command.plugin,
                context: worker.commands_sent,
                payload,
            })
            .ok();
        Ok(())
    }

    pub(super) fn urom_notified(
        &mut self,
        id: Id<UromWorker>,
        number: u64,
        status: u32,
        payload: Option<Vec<u8>>,
    ) -> Result<()> {
        let Some(task) = self.urom_workers.get_mut(id)?.sent.remove(&number) else { return Ok(()) };
        let command =
            self.urom_commands.get_mut(self.tasks.get(task)?.command.unwrap_or(Id::NULL))?;
        if let Some((room, payload)) =
            payload.and_then(|it| Some((command.room.response.get_mut(..it.len())?, it)))
        {
            room.copy_from_slice(&payload);
            command.response = self.bufs.insert(Buf::lent(room))?;
        }
        self.task_finish(
            task,
            Relayed(status).unless(status == 0, "the worker's plugin refused the command"),
        );
        Ok(())
    }

    pub(crate) fn urom_command_destroy(&mut self, id: Id<UromCommand>) -> Result<()> {
        let UromCommand { payload, response, .. } = self.urom_commands.remove(id)?;
        self.bufs.remove(response).ok();
        self.bufs.remove(payload).map(drop)
    }
}
