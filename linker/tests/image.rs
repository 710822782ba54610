//! The loader refuses a damaged image, and never panics.

use std::sync::LazyLock;

use dpa_linker::{Image, ImageError};
use proptest::prelude::*;
use proptest::sample::Index;

static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../dpa-kernels/image/kernels.dpa")).unwrap()
});

fn image() -> Image {
    Image::parse(&BYTES).unwrap()
}

#[test]
fn an_image_is_written_as_it_was_read() {
    assert_eq!(image().to_bytes(), *BYTES);
}

#[test]
fn a_later_version_and_a_foreign_file_are_named() {
    let mut later = BYTES.clone();
    later[8] = 2;
    assert_eq!(Image::parse(&later).unwrap_err(), ImageError::Version(2));
    assert_eq!(Image::parse(image().elf()).unwrap_err(), ImageError::Foreign);
}

#[test]
fn what_the_dpa_cannot_run_is_refused() {
    let refusal = |offset: usize, byte| {
        let mut elf = image().elf().to_vec();
        elf[offset] = byte;
        Image::new(image().manifest().clone(), elf).unwrap_err().to_string()
    };
    assert!(refusal(18, 62).contains("RISC-V"), "{}", refusal(18, 62));
    assert!(refusal(48, 5).contains("float"), "{}", refusal(48, 5));
    let mut manifest = image().manifest().clone();
    manifest.entries[0].name = "absent".into();
    let missing = Image::new(manifest, image().elf().to_vec()).unwrap_err();
    assert!(missing.to_string().contains("no function `absent`"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn any_changed_byte_and_any_cut_is_refused(at: Index, change in 1..=255u8) {
        let (mut bytes, at) = (BYTES.clone(), at.index(BYTES.len()));
        prop_assert!(Image::parse(&bytes[..at]).is_err());
        bytes[at] ^= change;
        prop_assert!(Image::parse(&bytes).is_err());
    }

    /// These get past the checksum, and aim at the tables at each end of the file.
    #[test]
    fn a_damaged_executable_is_refused_or_stays_within_the_limits(
        changes in prop::collection::vec((-4000..300isize, prop_oneof![Just(0), Just(255), any::<u8>()]), 1..12),
    ) {
        let mut elf = image().elf().to_vec();
        for (at, byte) in changes {
            let at = at.rem_euclid(elf.len() as isize) as usize;
            elf[at] = byte;
        }
        if let Ok(image) = Image::new(image().manifest().clone(), elf) {
            let executable = image.executable();
            for segment in [&executable.text, &executable.data] {
                prop_assert!(segment.bytes.len() as u64 <= segment.len && segment.len <= 128 << 20);
            }
            prop_assert!(executable.code().len() <= executable.text.bytes.len());
        }
    }
}
