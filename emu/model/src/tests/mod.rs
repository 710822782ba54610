//! Tests that span several layers.

mod interrupted_copies;
mod large_copies;
mod layers;

fn app() -> crate::App {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../dpa-kernels/image/kernels.dpa");
    let image = crate::Image::parse(&std::fs::read(path).unwrap()).unwrap();
    crate::App { image: image.into(), token: 0 }
}
