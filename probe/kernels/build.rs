//! Embeds the kernels.

fn main() {
    dpacc_build::Build::new().embed();
}
