//! Representors, by which the DPU names the host's PCI functions.

use std::ffi::CString;

use doca_sys as sys;

use crate::resource::Resource;
use crate::{Device, Error, Result};

/// One of the host's PCI functions, as the DPU sees it. On a card, opening one needs root.
#[derive(Clone, Debug)]
#[doc(alias = "doca_dev_rep")]
pub struct Representor {
    pub(super) resource: Resource<sys::doca_dev_rep>,
}

impl Representor {
    /// Opens the first network representor of a device of the DPU.
    pub fn first(device: &Device) -> Result<Self> {
        Self::find(device, "", |_| Ok(true))
    }

    /// Opens the representor of the host's function at a PCI address, such as `b1:00.0`.
    pub fn open(device: &Device, pci_address: &str) -> Result<Self> {
        let address = CString::new(pci_address)
            .map_err(|_| Error::Invalid("a PCI address cannot hold a NUL".into()))?;
        Self::find(device, &format!(" at {pci_address}"), |info| {
            get!(device.resource, doca_devinfo_rep_is_equal_pci_addr(info, address.as_ptr()))
                .map(|is_equal: u8| is_equal != 0)
        })
    }

    fn find(
        device: &Device,
        place: &str,
        is_wanted: impl Fn(*mut sys::doca_devinfo_rep) -> Result<bool>,
    ) -> Result<Self> {
        let (dev, mut entries) = (&device.resource, std::ptr::null_mut());
        let count: u32 = get!(
            dev,
            doca_devinfo_rep_create_list(
                dev.raw(),
                sys::DOCA_DEVINFO_REP_FILTER_NET as i32,
                &mut entries
            )
        )?;
        let _list = Resource::new(dev.label().clone(), entries, Vec::new(), |label, raw| {
            call!(label, doca_devinfo_rep_destroy_list(raw))
        });
        for index in 0..count as usize {
            // SAFETY: the list has that many entries.
            let info = unsafe { entries.add(index).read() };
            if is_wanted(info)? {
                let label = dev.label().sibling("a representor");
                return create!(label, doca_dev_rep_open(info), doca_dev_rep_close, [dev])
                    .map(|resource| Self { resource });
            }
        }
        Err(Error::NoDevice(format!("{} has no representor{place}", device.name())))
    }

    impl_raw!(doca_dev_rep);
    impl_close!();
}
