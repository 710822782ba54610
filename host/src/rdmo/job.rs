//! The data that clients write. It is deterministic, so that the server can verify each byte.

use rdmo::RemoteRegion;

/// The bytes that NVIDIA's reference application appends and scatters, and how many copies it
/// scatters.
pub const CHUNK: [u8; 8] = [0x33; 8];
pub const CHUNKS: usize = 16;

const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Append and flush, then scatter and flush.
    Reference,
    /// A load test: each client appends `records` records of `size` bytes.
    Load { records: u64, size: usize },
}

impl Job {
    pub fn records(self) -> u64 {
        if let Self::Load { records, .. } = self { records } else { 1 }
    }

    pub fn size(self) -> usize {
        if let Self::Load { size, .. } = self { size } else { CHUNK.len() }
    }

    /// Fills in a record. In a load test its first byte names the client.
    pub fn write(self, client: u8, number: u64, record: &mut [u8]) {
        if self == Self::Reference {
            return record.copy_from_slice(&CHUNK);
        }
        let mut word = number << 8 | u64::from(client);
        for part in record.chunks_mut(8) {
            part.copy_from_slice(&word.to_le_bytes()[..part.len()]);
            word = word.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        }
    }

    pub fn sender(self, record: &[u8]) -> u8 {
        if self == Self::Reference { 0 } else { record[0] }
    }
}

/// What the server sends in the second round. The reference application sends only the region.
pub struct Offer {
    pub region: RemoteRegion,
    pub job: Job,
    pub client: u8,
}

impl Offer {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut words = vec![self.region.key, self.region.address];
        if let Job::Load { records, size } = self.job {
            words.extend([VERSION, self.client.into(), records, size as u64]);
        }
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else { return None };
        let words: Vec<_> = words.iter().copied().map(u64::from_le_bytes).collect();
        let (&[key, address], rest) = words.split_first_chunk()?;
        let (job, client) = match *rest {
            [] => (Job::Reference, 0),
            [VERSION, client, records, size] if size <= rdmo::MAX_DATA as u64 => {
                (Job::Load { records, size: size as usize }, client.try_into().ok()?)
            }
            _ => return None,
        };
        Some(Self { region: RemoteRegion { address, key }, job, client })
    }
}
