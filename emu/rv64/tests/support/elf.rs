//! Programs for `qemu-riscv64`.

/// A static Linux executable. Each segment has its address, its bytes, and so many zeros after them.
/// The one at `entry` and any before it in the list are code.
pub fn executable(entry: u64, segments: &[(u64, &[u8], u64)]) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\xf3\0\x01\0\0\0".to_vec();
    file.extend(
        [entry, 64, 0, 0x0038_0040_0000_0001, segments.len() as u64].map(u64::to_le_bytes).concat(),
    );
    let (mut contents, mut flags) = (Vec::new(), 5);
    for &(address, bytes, zeros) in segments {
        let (at, len) = (4096 + contents.len() as u64, bytes.len() as u64);
        file.extend(
            [flags << 32 | 1, at, address, address, len, len + zeros, 4096]
                .map(u64::to_le_bytes)
                .concat(),
        );
        contents.extend(bytes);
        contents.resize(contents.len().next_multiple_of(4096), 0u8);
        flags = if address == entry { 6 } else { flags };
    }
    file.resize(4096, 0);
    [file, contents].concat()
}
