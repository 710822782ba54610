fn main() {
    dpacc_build::link_runtime();
}
