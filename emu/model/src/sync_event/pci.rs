//! Sync events over PCI.
//!
//! The value is a word of shared memory, so no update or read needs the other process. Each import also
//! has a link to the exporter. Its one frame says that the value has changed, and its end tells of a death.

use bytes::BufMut;

use super::SyncEventLibrary;
use crate::base::prelude::*;
use crate::device::{Core, LibraryId};
use crate::dpa::Event;
use crate::fabric::{PciEvent, PciLink, PciOwner};
use crate::memory::{DescriptorKind, Function, PciDescriptor, SharedWord};

const CHANGED_FRAME: u8 = 1;

#[derive(Default)]
pub(super) struct Sharing {
    /// An export's descriptor and listener.
    export: Option<(Box<[u8]>, Id<PciLink>)>,
    links: Vec<Id<PciLink>>,
}

fn link_name(descriptor: &PciDescriptor) -> String {
    format!("event/{:08x}", descriptor.secret())
}

fn owner(id: Id<Event>) -> PciOwner {
    PciOwner { library: SyncEventLibrary::ID, object: id.raw() }
}

impl SyncEventLibrary {
    /// The event's descriptor, which stays in place until the event is stopped.
    pub fn event_export_pci(&mut self, core: &mut Core, id: Id<Event>) -> Result<&[u8]> {
        let (value, event) = (core.dpa.event_get(id)?, core.dpa.event(id)?);
        require!(NotPermitted, !event.is_imported(), "{id} is imported")?;
        let rule = "its locations must be the CPU and the other side of the PCI bus";
        require!(NotSupported, event.can_cross_pci(), "{id} cannot be exported over PCI: {rule}")?;
        if event.shared.is_none() {
            let (word, descriptor) = SharedWord::new(value)?;
            let listener = core.fabric.pci_listen(&link_name(&descriptor), owner(id))?;
            let listener =
                listener.ok_or_else(|| Again.because("the event's random name is taken"))?;
            (event.shared, event.is_watched) = (Some(word), true);
            let export = Some((descriptor.to_bytes(DescriptorKind::PciEvent), listener));
            self.shared.insert(id.raw(), Sharing { export, links: Vec::new() });
        }
        let export = self.shared.get(&id.raw()).and_then(|sharing| sharing.export.as_ref());
        Ok(export.map_or(&[], |(descriptor, _)| descriptor))
    }

    pub fn event_import_pci(
        &mut self,
        core: &mut Core,
        descriptor: &[u8],
        function: Function,
    ) -> Result<Id<Event>> {
        let descriptor = PciDescriptor::parse(descriptor, DescriptorKind::PciEvent)?;
        let id =
            core.dpa.event_import(&core.functions, function, SharedWord::open(&descriptor)?)?;
        let gone = || {
            InvalidValue.because("the sync event cannot be imported: its exporter has stopped it")
        };
        match core
            .fabric
            .pci_connect(&link_name(&descriptor), owner(id))
            .and_then(|link| link.ok_or_else(gone))
        {
            Ok(link) => self.shared.insert(id.raw(), Sharing { export: None, links: vec![link] }),
            Err(error) => return core.dpa.event_destroy(id).and(Err(error)),
        };
        Ok(id)
    }

    pub(super) fn end_sharing(&mut self, core: &mut Core, id: Id<Event>) {
        let Sharing { export, links } = self.shared.remove(&id.raw()).unwrap_or_default();
        links
            .into_iter()
            .chain(export.map(|(_, listener)| listener))
            .for_each(|link| core.fabric.pci.close(link));
    }

    /// Tells all peers but the one on the link `except` that the event has changed.
    pub(super) fn tell_peers(&mut self, core: &mut Core, id: Id<Event>, except: Id<PciLink>) {
        if core.dpa.find_event(id).is_none_or(|event| event.shared.is_none()) {
            return self.end_sharing(core, id);
        }
        for &link in self.shared.get(&id.raw()).into_iter().flat_map(|sharing| &sharing.links) {
            // A peer that has yet to read an earlier frame will see this value then.
            if link != except && !core.fabric.pci.is_backed_up(link) {
                core.fabric.pci.send(link, |frame| frame.put_u8(CHANGED_FRAME));
            }
        }
    }

    pub(super) fn on_peer(
        &mut self,
        core: &mut Core,
        id: Id<Event>,
        link: Id<PciLink>,
        news: PciEvent,
    ) {
        let (Some(sharing), Ok(event)) = (self.shared.get_mut(&id.raw()), core.dpa.event(id))
        else {
            return core.fabric.pci.close(link);
        };
        // A new importer is told too, since it has missed the updates before its link was accepted.
        let informant = if matches!(news, PciEvent::Accepted) { Id::NULL } else { link };
        match news {
            PciEvent::Accepted => {
                sharing.links.push(link);
                event.loss = None;
            }
            PciEvent::Frame(_) | PciEvent::Drained => {}
            PciEvent::Closed(error) => {
                sharing.links.retain(|&other| other != link);
                let stopped = || ConnectionReset.because("its exporter has stopped it");
                let loss = error
                    .or_else(|| event.is_imported().then(stopped))
                    .filter(|_| sharing.links.is_empty());
                event.loss = loss
                    .map(|why| error!(why.kind(), "nobody is left to update {id} over PCI: {why}"));
            }
        }
        self.tell_peers(core, id, informant);
        core.dpa.scheduler.note_progress();
        CHANGED.notify_all();
    }
}
