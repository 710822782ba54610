//! Hands GDB the image's executable, so that nobody has to find it. No other file can be had.

use gdbstub::common::Pid;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::exec_file::ExecFile;
use gdbstub::target::ext::host_io::*;

use super::target::Device;

const NAME: &[u8] = b"/dpa-kernels.elf";

/// Copies at most `len` bytes from `offset` on, and says how many there were.
pub(super) fn copy_part(bytes: &[u8], offset: u64, len: usize, buffer: &mut [u8]) -> usize {
    let rest =
        usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default();
    let len = len.min(rest.len()).min(buffer.len());
    buffer[..len].copy_from_slice(&rest[..len]);
    len
}

impl ExecFile for Device {
    fn get_exec_file(
        &self,
        _: Option<Pid>,
        offset: u64,
        len: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        Ok(copy_part(NAME, offset, len, buffer))
    }
}

impl HostIo for Device {
    fn support_open(&mut self) -> Option<HostIoOpenOps<'_, Self>> {
        Some(self)
    }

    fn support_close(&mut self) -> Option<HostIoCloseOps<'_, Self>> {
        Some(self)
    }

    fn support_pread(&mut self) -> Option<HostIoPreadOps<'_, Self>> {
        Some(self)
    }
}

impl HostIoOpen for Device {
    fn open(
        &mut self,
        name: &[u8],
        _: HostIoOpenFlags,
        _: HostIoOpenMode,
    ) -> HostIoResult<u32, Self> {
        if name == NAME { Ok(0) } else { Err(HostIoError::Errno(HostIoErrno::ENOENT)) }
    }
}

impl HostIoClose for Device {
    fn close(&mut self, _: u32) -> HostIoResult<(), Self> {
        Ok(())
    }
}

impl HostIoPread for Device {
    fn pread(
        &mut self,
        _: u32,
        len: usize,
        offset: u64,
        buffer: &mut [u8],
    ) -> HostIoResult<usize, Self> {
        Ok(copy_part(self.image.elf(), offset, len, buffer))
    }
}
