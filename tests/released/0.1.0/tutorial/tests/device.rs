use doca::Device;

#[test]
fn the_dpa_agrees_with_the_host() {
    let device = Device::first_with_dpa().unwrap();
    let words: Vec<u64> = (0..100_000).collect();
    let expected: Vec<u64> = words.iter().map(|word| word * 7).collect();
    let scaled = the_project::scale(&device, &words, 7).unwrap();
    assert!(scaled == expected);
}
