//! `doca_dev.h`

use std::ffi::c_char;
use std::net::IpAddr;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{InvalidValue, NotFound, NotSupported};
use dpa_emu::{Function, FunctionKind, settings, with};
use parking_lot::Mutex;

use crate::argument::{Bytes, Dev, Info, Maybe, Out};

/// The lists that programs hold, as the addresses that they are made of.
static LISTS: Mutex<Vec<Box<[usize]>>> = Mutex::new(Vec::new());

pub(crate) fn live_lists() -> usize {
    LISTS.lock().len()
}

/// Hands out a list of raw handles, which [`destroy_list`] frees.
pub(crate) fn create_list<T>(
    handles: &[u64],
    list: &Out<*mut *mut T>,
    count: &Out<u32>,
) -> dpa_emu::Result<()> {
    let mut lists = LISTS.lock();
    let made = lists.push_mut(handles.iter().map(|&handle| handle as usize).collect());
    list.set(made.as_mut_ptr().cast())?;
    count.set(made.len() as u32)
}

pub(crate) fn destroy_list<T>(list: *mut *mut T) -> dpa_emu::Result<()> {
    let mut lists = LISTS.lock();
    let found = lists.iter().position(|made| made.as_ptr().addr() == list.addr());
    lists.swap_remove(
        found.ok_or_else(|| InvalidValue.because("this is no device list, or a stale one"))?,
    );
    Ok(())
}

pub(crate) fn check_pci_address(address: &str) -> dpa_emu::Result<()> {
    dpa_emu::require!(
        InvalidValue,
        matches!(address.len(), 7 | 12),
        "`{address}` is no PCI address"
    )
}

/// What a port reports: one of the two of a BlueField-3.
const BITS_PER_SECOND: u64 = 200_000_000_000;

fn copy_address(address: &[u8], to: &Bytes<u8>, size: u32) -> dpa_emu::Result<()> {
    let needed = address.len();
    dpa_emu::require!(
        InvalidValue,
        needed <= size as usize,
        "the buffer has {size} bytes, and {needed} are needed"
    )?;
    to.shared(needed).map(|to| to.write(address))
}

fn copy_ip_address(
    is_wanted: fn(&IpAddr) -> bool,
    to: &Bytes<u8>,
    size: u32,
) -> dpa_emu::Result<()> {
    match dpa_emu::own_addresses()?.into_iter().find(is_wanted) {
        Some(IpAddr::V4(ip)) => copy_address(&ip.octets(), to, size),
        Some(IpAddr::V6(ip)) => copy_address(&ip.octets(), to, size),
        None => Err(NotFound.because("the device has no such address")),
    }
}

export! {
    /// Lists the devices.
    fn doca_devinfo_create_list(list: Out<*mut *mut c::doca_devinfo>, count: Out<u32>) {
        settings()?;
        with(|_| Ok(()))?;
        create_list(&Function::ALL.map(|function| function.id().raw()), &list, &count)
    }

    /// Frees a list. Devices that were opened from it stay open.
    fn doca_devinfo_destroy_list(list: *mut *mut c::doca_devinfo) {
        destroy_list(list)
    }

    /// The device's InfiniBand name.
    fn doca_devinfo_get_ibdev_name(info: Info, name: Bytes<c_char>, size: u32) {
        name.set_text(size, info.0.name())
    }

    /// The name of the device's network interface.
    fn doca_devinfo_get_iface_name(info: Info, name: Bytes<c_char>, size: u32) {
        name.set_text(size, &format!("{}-net", info.0.name()))
    }

    /// The device's PCI address, in a buffer of DOCA_DEVINFO_PCI_ADDR_SIZE bytes.
    fn doca_devinfo_get_pci_addr_str(info: Info, address: Bytes<c_char>) {
        address.set_text(c::DOCA_DEVINFO_PCI_ADDR_SIZE, info.0.pci_address())
    }

    /// Whether the device has this PCI address, with or without the domain.
    fn doca_devinfo_is_equal_pci_addr(info: Info, address: String, equal: Out<u8>) {
        check_pci_address(&address)?;
        equal.set(info.0.has_pci_address(&address).into())
    }

    /// Whether the device is a physical, virtual or scalable function. DOCA 3.0 lacks this call.
    fn doca_devinfo_get_pci_func_type(info: Info, kind: Out<u32>) {
        kind.set(match info.0.kind() {
            FunctionKind::Physical => c::DOCA_PCI_FUNC_TYPE_PF,
            FunctionKind::Scalable => c::DOCA_PCI_FUNC_TYPE_SF,
        })
    }

    /// The number of a scalable function. DOCA 3.0 lacks this call.
    fn doca_devinfo_get_sf_index(info: Info, index: Out<u32>) {
        NotSupported.unless(info.0.kind() == FunctionKind::Scalable, "this is not a scalable function")?;
        index.set(0)
    }

    /// Opens a device. Each open needs its own close.
    fn doca_dev_open(info: Info, dev: Out<Dev>) {
        with(|state| state.open(info.0))?;
        dev.set(Dev(info.0))
    }

    /// Closes a device. The last close fails while anything uses it. NVIDIA's DMA samples need null to succeed.
    fn doca_dev_close(dev: Maybe<Dev>) {
        dev.0.map_or(Ok(()), |dev| with(|state| state.close(dev.0)))
    }

    /// The description of an open device.
    fn doca_dev_as_devinfo(dev: Dev) -> Info {
        Ok(Info(dev.0))
    }

    fn doca_devinfo_get_ipv4_addr(_info: Info, address: Bytes<u8>, size: u32) {
        copy_ip_address(IpAddr::is_ipv4, &address, size)
    }

    fn doca_devinfo_get_ipv6_addr(_info: Info, address: Bytes<u8>, size: u32) {
        copy_ip_address(IpAddr::is_ipv6, &address, size)
    }

    /// A locally administered address.
    fn doca_devinfo_get_mac_addr(info: Info, address: Bytes<u8>, size: u32) {
        copy_address(&[2, 0, 0, 0xee, 0, info.0.index() as u8], &address, size)
    }

    fn doca_devinfo_get_lid(_info: Info, _lid: Out<u16>) {
        Err(NotSupported.because("the port is Ethernet, so it has no LID"))
    }

    fn doca_devinfo_get_vhca_id(info: Info, id: Out<u16>) {
        id.set(info.0.index() as u16)
    }

    fn doca_devinfo_get_active_rate(_info: Info, rate: Out<u64>) {
        rate.set(BITS_PER_SECOND)
    }
}
