//! A command to a worker's plugin, and its response.

use dpa_abi::bindings::{urom_worker_cmd, urom_worker_notify};
use dpa_abi::urom::MAX_MESSAGE;
use dpa_urom::Command;

use super::{UromLibrary, UromWorker, WorkerId};
use crate::base::prelude::*;
use crate::device::Core;
use crate::host::{Operands, Task, TaskKind};
use crate::memory::Buf;

/// The program reads and writes this in place, and casts parts of it to its own structs.
#[repr(C, align(16))]
struct Storage {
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
    /// The ID of the plugin that it is for.
    pub plugin: u64,
    storage: Box<Storage>,
}

objects!(UromCommand = "UROM command");

impl UromCommand {
    /// The program's user data.
    pub fn user_data(&mut self) -> *mut u8 {
        self.storage.user_data.as_mut_ptr()
    }
}

impl UromWorker {
    fn check_plugin(&self, id: WorkerId, plugin: u64) -> Result<()> {
        let has_plugin = plugin.is_power_of_two() && self.start.plugins & plugin != 0;
        require!(InvalidValue, has_plugin, "{id} has no plugin {plugin:#x}")
    }
}

impl UromLibrary {
    /// Makes a command for one of a running worker's plugins.
    pub fn urom_command_create(
        &mut self,
        core: &mut Core,
        id: WorkerId,
        plugin: u64,
    ) -> Result<Id<UromCommand>> {
        self.workers.get(id)?.check_plugin(id, plugin)?;
        let command = self.urom_command_create_blank(core, id)?;
        self.commands.get_mut(command).map(|blank| blank.plugin = plugin).map(|()| command)
    }

    /// Makes a command that has no plugin yet.
    pub fn urom_command_create_blank(
        &mut self,
        core: &mut Core,
        id: WorkerId,
    ) -> Result<Id<UromCommand>> {
        let UromWorker { context, failure, .. } = self.workers.get(id)?;
        if let Some(why) = failure {
            return Err(error!(BadState, "{id} has stopped, as {why}"));
        }
        let task = core.host.task_create(*context, TaskKind::Command, Operands::default(), 0)?;
        let mut storage =
            Box::new(Storage { user_data: [0; _], payload: [0; _], response: [0; _] });
        let payload = core.bufs.lend(&mut storage.payload)?;
        let command =
            UromCommand { task, payload, response: Id::NULL, callback: 0, plugin: 0, storage };
        let command = self.commands.insert(command)?;
        core.host.task(task)?.command = Some(command.raw());
        Ok(command)
    }

    pub fn urom_command(&mut self, _: &mut Core, id: Id<UromCommand>) -> Result<&mut UromCommand> {
        self.commands.get_mut(id)
    }

    fn command_of(core: &mut Core, task: Id<Task>) -> Result<Id<UromCommand>> {
        Ok(core.host.task(task)?.command.map_or(Id::NULL, Id::from_raw))
    }

    pub(super) fn send(&mut self, core: &mut Core, id: WorkerId, task: Id<Task>) -> Result<()> {
        let worker = self.workers.get_mut(id)?;
        let command = self.commands.get_mut(Self::command_of(core, task)?)?;
        InvalidValue.unless(command.callback != 0, "the command has no callback")?;
        let Buf { head, data, data_len, .. } = *core.bufs.buf(command.payload)?;
        worker.check_plugin(id, command.plugin)?;
        let rest = command.storage.payload.get(data.wrapping_sub(head) as usize..);
        let payload = rest.and_then(|rest| rest.get(..data_len as usize));
        let payload = payload.ok_or_else(|| {
            error!(InvalidValue, "the command's data is outside its payload buffer")
        })?;
        let outbox =
            worker.commands.as_ref().ok_or_else(|| error!(BadState, "{id} has stopped"))?;
        core.bufs.take_back(std::mem::take(&mut command.response));
        worker.commands_sent += 1;
        let context = worker.commands_sent;
        worker.sent.insert(context, command.task);
        outbox.send(Command { plugin: command.plugin, context, payload: payload.to_vec() }).ok();
        Ok(())
    }

    pub(super) fn on_notification(
        &mut self,
        core: &mut Core,
        id: WorkerId,
        number: u64,
        status: u32,
        payload: Option<Vec<u8>>,
    ) -> Result<()> {
        let Some(task) = self.workers.get_mut(id)?.sent.remove(&number) else { return Ok(()) };
        let command = self.commands.get_mut(Self::command_of(core, task)?)?;
        if let Some(payload) = payload
            && let Some(storage) = command.storage.response.get_mut(..payload.len())
        {
            storage.copy_from_slice(&payload);
            command.response = core.bufs.lend(storage)?;
        }
        let outcome =
            Relayed(status).unless(status == 0, "the worker's plugin refused the command");
        core.host.complete_task(task, outcome);
        Ok(())
    }
}
