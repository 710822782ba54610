//! `doca_dev.h`: representors.

use std::ffi::c_char;

use dpa_abi::bindings as c;
use dpa_emu::ErrorKind::{InvalidValue, NotSupported};
use dpa_emu::{Function, Side, settings, with};

use crate::argument::{Bytes, Dev, Info, Out, Rep, RepInfo};
use crate::dev::{check_pci_address, create_list, destroy_list};

export! {
    /// Whether the device can list network representors, which tells a DPU from a host.
    fn doca_devinfo_rep_cap_is_filter_net_supported(_info: Info, supported: Out<u8>) {
        supported.set((settings()?.side == Side::Dpu).into())
    }

    fn doca_devinfo_rep_cap_is_filter_all_supported(_info: Info, supported: Out<u8>) {
        supported.set((settings()?.side == Side::Dpu).into())
    }

    fn doca_devinfo_rep_create_list(dev: Dev, filter: i32, list: Out<*mut *mut c::doca_devinfo_rep>, count: Out<u32>) {
        let representor = dev.0.representor()?;
        match filter as u32 {
            c::DOCA_DEVINFO_REP_FILTER_ALL | c::DOCA_DEVINFO_REP_FILTER_NET => create_list(&[representor.id().raw()], &list, &count),
            c::DOCA_DEVINFO_REP_FILTER_EMULATED => Err(NotSupported.because("the software device emulates no PCI devices")),
            _ => Err(InvalidValue.because(format_args!("{filter} is no filter"))),
        }
    }

    fn doca_devinfo_rep_destroy_list(list: *mut *mut c::doca_devinfo_rep) {
        destroy_list(list)
    }

    fn doca_devinfo_rep_get_vuid(info: RepInfo, vuid: Bytes<c_char>, size: u32) {
        vuid.set_text(size, &format!("DPAEMU-HOST-F{}", info.0.port()))
    }

    fn doca_devinfo_rep_get_iface_name(info: RepInfo, name: Bytes<c_char>, size: u32) {
        name.set_text(size, &format!("pf{}hpf", info.0.port()))
    }

    fn doca_devinfo_rep_get_pci_addr_str(info: RepInfo, address: Bytes<c_char>) {
        address.set_text(c::DOCA_DEVINFO_REP_PCI_ADDR_SIZE, info.0.pci_address())
    }

    fn doca_devinfo_rep_is_equal_pci_addr(info: RepInfo, address: String, equal: Out<u8>) {
        check_pci_address(&address)?;
        equal.set(info.0.has_pci_address(&address).into())
    }

    fn doca_devinfo_rep_get_is_hotplug(_info: RepInfo, is_hotplug: Out<u8>) {
        is_hotplug.set(0)
    }

    fn doca_devinfo_rep_get_pci_func_type(_info: RepInfo, kind: Out<u32>) {
        kind.set(c::DOCA_PCI_FUNC_TYPE_PF)
    }

    /// The numbers below those of representors are this side's own functions'.
    fn doca_devinfo_rep_get_vhca_id(info: RepInfo, id: Out<u16>) {
        id.set((Function::ALL.len() + info.0.port()) as u16)
    }

    fn doca_dev_rep_open(info: RepInfo, rep: Out<Rep>) {
        with(|state| state.representor_open(info.0))?;
        rep.set(Rep(info.0))
    }

    fn doca_dev_rep_close(rep: Rep) {
        with(|state| state.representor_close(rep.0))
    }

    fn doca_dev_rep_as_devinfo(rep: Rep) -> RepInfo {
        Ok(RepInfo(rep.0))
    }
}
