//! Lets the programs find the SDK's libraries, when they are built against one.

fn main() {
    dpacc_build::link_runtime();
}
