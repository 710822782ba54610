//! Mistakes that the compiler catches.

#[test]
fn wrong_programs_do_not_compile() {
    trybuild::TestCases::new().compile_fail("../compile_fail/*.rs");
}
