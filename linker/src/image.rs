//! The image format.
//!
//! | Offset | Bytes | Field |
//! |---|---|---|
//! | 0 | 8 | `DPARSIMG` |
//! | 8 | 4 | format version |
//! | 12 | 4 | CRC-32 of all that follows |
//! | 16 | 4 | length of the manifest |
//! | 20 | | the [`Manifest`] as JSON, then the ELF executable |
//!
//! Numbers are little-endian.

use std::borrow::Cow;

use object::LittleEndian as LE;
use object::elf::FileHeader64;

use crate::layout::{MAX_ARGUMENTS, MAX_NAME};
use crate::{Executable, Manifest};

const MAGIC: &[u8; 8] = b"DPARSIMG";
const VERSION: u32 = 1;

/// Why an image cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// The bytes do not begin with the magic string of an image.
    #[error("this is not a dpa-rs image")]
    Foreign,
    /// The image has this format version, which only a later release reads.
    #[error(
        "the image has format version {0}, and this release reads only {VERSION}: update dpa-rs"
    )]
    Version(u32),
    /// The image is truncated or corrupted.
    #[error("the image is damaged: {0}")]
    Damaged(String),
    /// The DPA could not run the executable.
    #[error("the DPA cannot run this image: {0}")]
    Unfit(String),
}

/// A validated ELF executable of kernels, with the manifest of its entries.
#[derive(Clone, Debug)]
pub struct Image {
    manifest: Manifest,
    executable: Executable,
    elf: Cow<'static, [u8]>,
}

fn split_u32(bytes: &[u8]) -> Result<(u32, &[u8]), ImageError> {
    let (number, rest) = bytes.split_first_chunk().ok_or_else(truncated)?;
    Ok((u32::from_le_bytes(*number), rest))
}

/// The image at the start of `bytes`. It ends with its executable's table of sections.
fn trim_to_image(bytes: &[u8]) -> Option<&[u8]> {
    let elf = 20 + split_u32(bytes.get(16..)?).ok()?.0 as usize;
    let (header, _) = object::from_bytes::<FileHeader64<LE>>(bytes.get(elf..)?).ok()?;
    let table = usize::from(header.e_shnum.get(LE)) * usize::from(header.e_shentsize.get(LE));
    bytes.get(..(elf + table).checked_add(header.e_shoff.get(LE) as usize)?)
}

fn truncated() -> ImageError {
    ImageError::Damaged("it is cut short".into())
}

/// The manifest and the ELF file of an image whose checksum holds.
fn split(bytes: &[u8]) -> Result<(Manifest, &[u8]), ImageError> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(ImageError::Foreign)?;
    let (version, rest) = split_u32(rest)?;
    if version != VERSION {
        return Err(ImageError::Version(version));
    }
    let (checksum, body) = split_u32(rest)?;
    if checksum != crc32fast::hash(body) {
        return Err(ImageError::Damaged("its checksum does not match".into()));
    }
    let (len, rest) = split_u32(body)?;
    let (manifest, elf) = rest.split_at_checked(len as usize).ok_or_else(truncated)?;
    let manifest = serde_json::from_slice(manifest)
        .map_err(|error| ImageError::Damaged(format!("its manifest: {error}")))?;
    Ok((manifest, elf))
}

impl Image {
    /// Checks that the DPA can run `elf`, and that it has the entries of `manifest`.
    pub fn new(manifest: Manifest, elf: Vec<u8>) -> Result<Self, ImageError> {
        Self::check(manifest, elf.into())
    }

    fn check(manifest: Manifest, elf: Cow<'static, [u8]>) -> Result<Self, ImageError> {
        let executable = Executable::parse(&elf)?;
        for entry in &manifest.entries {
            let name = &entry.name;
            let bytes = entry.packed_words() as u64 * 8;
            let problem = if executable.address_of(name).is_none() {
                format!("it has no function `{name}`")
            } else if name.len().max(entry.key.len()) > MAX_NAME {
                format!("the name `{name}` is longer than {MAX_NAME} bytes")
            } else if bytes > MAX_ARGUMENTS {
                format!(
                    "`{name}` takes {bytes} bytes of arguments, and the most is {MAX_ARGUMENTS}"
                )
            } else {
                continue;
            };
            return Err(ImageError::Unfit(problem));
        }
        Ok(Self { manifest, executable, elf })
    }

    /// Reads and checks an image.
    pub fn parse(bytes: &[u8]) -> Result<Self, ImageError> {
        split(bytes).and_then(|(manifest, elf)| Self::new(manifest, elf.to_vec()))
    }

    /// As [`parse`](Self::parse), with no copy of an embedded image and its debug information.
    pub fn parse_static(bytes: &'static [u8]) -> Result<Self, ImageError> {
        split(bytes).and_then(|(manifest, elf)| Self::check(manifest, elf.into()))
    }

    /// The images that are embedded in a program, a library or an archive.
    pub fn find_all(bytes: &[u8]) -> Vec<Self> {
        let starts = (0..bytes.len()).filter(|&start| bytes[start..].starts_with(MAGIC));
        starts.filter_map(|start| Self::parse(trim_to_image(&bytes[start..])?).ok()).collect()
    }

    /// The image as it is stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        let manifest = serde_json::to_vec(&self.manifest).expect("a manifest is plain data");
        let body = [&(manifest.len() as u32).to_le_bytes(), &manifest[..], &self.elf[..]].concat();
        [&MAGIC[..], &VERSION.to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    /// The image's entries and attributes.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The image's segments and symbols.
    pub fn executable(&self) -> &Executable {
        &self.executable
    }

    /// The bytes of an ELF section such as `.debug_line`. A missing section is empty.
    pub fn section(&self, name: &str) -> &[u8] {
        let found = self.executable.sections.iter().find(|(section, _)| section == name);
        found.and_then(|(_, range)| self.elf.get(range.clone())).unwrap_or_default()
    }

    /// The ELF file, for other tools.
    pub fn elf(&self) -> &[u8] {
        &self.elf
    }
}
