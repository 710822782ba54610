//! Finding and opening devices.

use std::ffi::CStr;
use std::sync::Arc;

use doca_sys as sys;

use crate::resource::{Label, Resource};
use crate::{Code, Error, Result};

/// The kind of a PCI function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FunctionKind {
    /// A physical function (PF), on which a DPA context can be created.
    #[doc(alias = "PF")]
    Physical,
    /// A virtual function (VF). A DPA context can be extended to it.
    #[doc(alias = "VF")]
    Virtual,
    /// A scalable function (SF). A DPA context can be extended to it.
    #[doc(alias = "SF")]
    Scalable,
}

/// The attributes of a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("ibv_device", "doca_devinfo"))]
pub struct DeviceInfo {
    /// The InfiniBand name, such as `mlx5_0`.
    pub name: String,
    /// The PCI address.
    pub pci_address: String,
    /// The kind of PCI function. `None` under DOCA 3.0, which cannot tell.
    pub kind: Option<FunctionKind>,
    /// Whether the device has a DPA.
    pub has_dpa: bool,
}

/// An open device.
#[derive(Clone, Debug)]
#[doc(alias("ibv_context", "doca_dev"))]
pub struct Device {
    pub(crate) resource: Resource<sys::doca_dev>,
    info: Arc<DeviceInfo>,
}

struct List {
    resource: Resource<*mut sys::doca_devinfo>,
    devices: Vec<(*mut sys::doca_devinfo, DeviceInfo)>,
    /// Why the first device that is missing from `devices` could not be queried.
    skipped: Option<Error>,
}

impl List {
    fn new() -> Result<Self> {
        crate::sdk_log::enable();
        let label = Label::device("the list of devices");
        let mut raw = std::ptr::null_mut();
        let count: u32 = get!(label, doca_devinfo_create_list(&mut raw))?;
        let resource = Resource::new(label, raw, Vec::new(), |label, raw| {
            call!(label, doca_devinfo_destroy_list(raw))
        });
        // SAFETY: the list has that many entries.
        let entries = (0..count as usize).map(|index| unsafe { raw.add(index).read() });
        let mut devices = Vec::new();
        let mut skipped = None;
        for entry in entries {
            match describe(resource.label(), entry) {
                Ok(info) => devices.push((entry, info)),
                // One NIC in a bad state must not keep a program from the others.
                Err(error) => {
                    log::warn!("a device is skipped: {error}");
                    skipped.get_or_insert(error);
                }
            }
        }
        Ok(Self { resource, devices, skipped })
    }

    fn open(&self, wanted: impl Fn(&DeviceInfo) -> bool, problem: &str) -> Result<Device> {
        let Some((entry, info)) = self.devices.iter().find(|(_, info)| wanted(info)) else {
            // The device that was skipped may be the wanted one.
            if let Some(error) = &self.skipped {
                return Err(error.clone());
            }
            let names: Vec<_> = self.devices.iter().map(|(_, info)| info.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            let message = crate::emu::no_device_message(problem, &names)
                .unwrap_or_else(|| format!("{problem}. DOCA finds these: {names}"));
            return Err(Error::NoDevice(message));
        };
        let label = self.resource.label().sibling(info.name.as_str());
        Ok(Device {
            resource: create!(label, doca_dev_open(*entry), doca_dev_close, [])?,
            info: info.clone().into(),
        })
    }
}

/// Maps success to `true` and `DOCA_ERROR_NOT_SUPPORTED` to `false`. Other errors are returned.
fn supported(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(error) if error.code() == Some(Code::NOT_SUPPORTED) => Ok(false),
        answer => answer.map(|()| true),
    }
}

fn describe(list: &Label, entry: *mut sys::doca_devinfo) -> Result<DeviceInfo> {
    let mut name = [0u8; sys::DOCA_DEVINFO_IBDEV_NAME_SIZE as usize];
    let mut address = [0u8; sys::DOCA_DEVINFO_PCI_ADDR_SIZE as usize];
    supported(call!(
        list,
        doca_devinfo_get_ibdev_name(entry, name.as_mut_ptr().cast(), name.len() as u32)
    ))?;
    supported(call!(list, doca_devinfo_get_pci_addr_str(entry, address.as_mut_ptr().cast())))?;
    let text = |bytes: &[u8]| {
        CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into()
    };

    let mut kind = u32::MAX;
    if let Some(function) = sys::optional::doca_devinfo_get_pci_func_type() {
        // SAFETY: the entry's list is alive, and the pointer is good for one write.
        let ask = || unsafe { function(entry, &mut kind) };
        supported(list.call("doca_devinfo_get_pci_func_type", ask))?;
    }
    let kind = match kind {
        sys::DOCA_PCI_FUNC_TYPE_PF => Some(FunctionKind::Physical),
        sys::DOCA_PCI_FUNC_TYPE_VF => Some(FunctionKind::Virtual),
        sys::DOCA_PCI_FUNC_TYPE_SF => Some(FunctionKind::Scalable),
        _ => None,
    };
    let has_dpa = supported(call!(list, doca_dpa_cap_is_supported(entry)))?;
    Ok(DeviceInfo { name: text(&name), pci_address: text(&address), kind, has_dpa })
}

impl Device {
    /// Describes every device. One that cannot be queried is left out, with a warning in `log`.
    #[doc(alias("ibv_get_device_list", "doca_devinfo_create_list"))]
    pub fn list() -> Result<Vec<DeviceInfo>> {
        Ok(List::new()?.devices.into_iter().map(|(_, info)| info).collect())
    }

    /// Opens the device with this InfiniBand name.
    #[doc(alias("ibv_open_device", "doca_dev_open"))]
    pub fn open(name: &str) -> Result<Self> {
        List::new()?.open(|info| info.name == name, &format!("there is no device `{name}`"))
    }

    /// Opens the first device.
    pub fn first() -> Result<Self> {
        List::new()?.open(|_| true, "DOCA finds no device")
    }

    /// Opens the first device that can hold a DPA context.
    pub fn first_with_dpa() -> Result<Self> {
        let fits = |info: &DeviceInfo| {
            info.has_dpa && info.kind.is_none_or(|kind| kind == FunctionKind::Physical)
        };
        List::new()?.open(fits, "no device has a DPA")
    }

    /// The device's attributes.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// The device's InfiniBand name.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// Wraps an open device.
    pub(crate) fn adopt(resource: Resource<sys::doca_dev>) -> Result<Self> {
        // SAFETY: the device is open.
        let entry = unsafe { sys::doca_dev_as_devinfo(resource.raw()) };
        Ok(Self { info: describe(resource.label(), entry)?.into(), resource })
    }

    impl_raw!(doca_dev);
    impl_close!();
}
