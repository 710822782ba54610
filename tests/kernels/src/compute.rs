//! Kernels that only compute, for the benchmarks. The host can run the same functions.
#![allow(unsafe_code, reason = "another emulator passes the memory as a bare address")]

use core::hint::black_box;

use dpa_device::prelude::*;

/// The words of memory that each needs.
pub const WORDS: usize = 1 << 16;
pub type Memory = [u64; WORDS];
pub type Work = fn(&mut Memory, u64) -> u64;

pub const ALL: [(&str, Work); 6] = [
    ("checksum", checksum),
    ("hash table", hash_table),
    ("reduction", reduction),
    ("sort", sort),
    ("parser", parser),
    ("flat profile", flat),
];

/// Runs number `which` of [`ALL`] with so many seeds.
#[rpc]
pub fn compute(which: u64, memory: u64, rounds: u64) -> u64 {
    // SAFETY: the caller gives it that many words, which nothing else uses meanwhile.
    run(which as usize, unsafe { &mut *(memory as *mut Memory) }, rounds)
}

pub fn run(which: usize, memory: &mut Memory, rounds: u64) -> u64 {
    (1..=rounds).fold(0, |digest: u64, seed| digest.rotate_left(9) ^ ALL[which].1(memory, seed))
}

/// Keeps a thread busy with no memory that it shares.
#[kernel]
pub fn churn(steps: u64) {
    let mut random = Random(rank().into());
    black_box((0..steps).fold(0, |all, _| all ^ random.next()));
}

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        self.0 ^ self.0 >> 29
    }

    fn fill(&mut self, words: &mut [u64]) {
        words.iter_mut().for_each(|word| *word = self.next());
    }
}

fn as_bytes(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: any word is eight bytes, and any eight bytes are a word.
    unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// CRC-32, a byte at a time through a table.
fn checksum(memory: &mut Memory, seed: u64) -> u64 {
    let (table, data) = memory.split_at_mut(256);
    for (byte, entry) in (0..).zip(&mut *table) {
        *entry = (0..8).fold(byte, |crc, _| crc >> 1 ^ (0xedb8_8320 * (crc & 1)));
    }
    Random(seed).fill(data);
    as_bytes(data)
        .iter()
        .fold(0xffff_ffff, |crc, &byte| crc >> 8 ^ table[usize::from(crc as u8 ^ byte)])
}

/// Counts random keys, with linear probing.
fn hash_table(memory: &mut Memory, seed: u64) -> u64 {
    const SLOTS: usize = WORDS / 2;
    memory.fill(0);
    let (mut random, mut digest) = (Random(seed), 0);
    for _ in 0..4 * SLOTS {
        let key = random.next() % (SLOTS as u64 * 3 / 4) + 1;
        let mut slot = (key.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 20 ^ key >> 3) as usize % SLOTS;
        while ![0, key].contains(&memory[2 * slot]) {
            slot = (slot + 1) % SLOTS;
        }
        memory[2 * slot] = key;
        memory[2 * slot + 1] += 1;
        digest += memory[2 * slot + 1];
    }
    digest
}

/// The sum, the least and the greatest.
fn reduction(memory: &mut Memory, seed: u64) -> u64 {
    Random(seed).fill(memory);
    (0..8).fold(0, |digest, skipped| {
        let each = |(sum, least, most): (u64, u64, u64), &word| {
            (sum.wrapping_add(word), least.min(word), most.max(word))
        };
        let (sum, least, most) = memory[skipped..].iter().fold((0, u64::MAX, 0), each);
        digest ^ sum ^ least ^ most
    })
}

/// Heapsort.
fn sort(memory: &mut Memory, seed: u64) -> u64 {
    fn sift(heap: &mut [u64], mut at: usize) {
        while let Some(&left) = heap.get(2 * at + 1) {
            let child =
                2 * at + 1 + usize::from(heap.get(2 * at + 2).is_some_and(|&right| right > left));
            if heap[at] >= heap[child] {
                break;
            }
            heap.swap(at, child);
            at = child;
        }
    }
    let words = &mut memory[..WORDS / 4];
    Random(seed).fill(words);
    (0..words.len() / 2).rev().for_each(|at| sift(words, at));
    for end in (1..words.len()).rev() {
        words.swap(0, end);
        sift(&mut words[..end], 0);
    }
    words.iter().fold(0, |digest, word| digest.rotate_left(1) ^ word)
}

/// Writes expressions, and evaluates them by recursive descent, with the operators in a table.
fn parser(memory: &mut Memory, seed: u64) -> u64 {
    let (text, mut random) = (as_bytes(memory), Random(seed));
    let mut len = 0;
    while len < text.len() / 4 {
        write_expression(text, &mut len, &mut random, 6);
        put(text, &mut len, b';');
    }
    let (mut rest, mut digest) = (&text[..len], 0u64);
    while !rest.is_empty() {
        digest = digest.rotate_left(3) ^ expression(&mut rest);
    }
    digest
}

fn put(text: &mut [u8], len: &mut usize, byte: u8) {
    text[*len] = byte;
    *len += 1;
}

fn write_expression(text: &mut [u8], len: &mut usize, random: &mut Random, depth: u32) {
    for term in 0..2 + random.next() % 2 {
        let choice = random.next();
        if term > 0 {
            put(text, len, b"*+,-"[(choice >> 40) as usize % 4]);
        }
        if depth > 0 && choice >> 63 == 0 {
            put(text, len, b'(');
            write_expression(text, len, random, depth - 1);
            put(text, len, b')');
        } else {
            (0..=choice >> 50 & 3)
                .for_each(|digit| put(text, len, b'0' + (choice >> (8 * digit)) as u8 % 10));
        }
    }
}

/// Takes an expression and the byte that ends it.
#[inline(never)]
fn expression(text: &mut &[u8]) -> u64 {
    const OPERATORS: [fn(u64, u64) -> u64; 4] =
        [u64::wrapping_mul, u64::wrapping_add, u64::max, u64::wrapping_sub];
    let mut value = term(text);
    while let Some(&symbol @ b'*'..=b'-') = text.split_off_first() {
        value = black_box(&OPERATORS)[usize::from(symbol - b'*')](value, term(text));
    }
    value
}

#[inline(never)]
fn term(text: &mut &[u8]) -> u64 {
    let mut value = 0;
    while let [byte @ (b'(' | b'0'..=b'9'), rest @ ..] = *text {
        *text = rest;
        if *byte == b'(' {
            return expression(text);
        }
        value = 10 * value + u64::from(byte - b'0');
    }
    value
}

/// One of a hundred functions of some 700 bytes, with branches and accesses and no loop.
#[inline(never)]
fn stage<const N: u64>(memory: &mut Memory, mut value: u64) -> u64 {
    macro_rules! steps {
        ($($step:literal)*) => {$(
            // Only operators, since the debug information of so many inlined calls would be a megabyte.
            let word = &mut memory[(N * 16 + $step) as usize];
            value ^= *word;
            value = value << ((N + $step) % 61 + 1) | value >> (63 - (N + $step) % 61);
            if value & 0xff == (N + $step) & 0xff {
                *word = value >> 3;
            }
            value ^= (value >> ($step + 7)) + N;
        )*};
    }
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14);
    value
}

/// Calls the hundred stages in turn, so that no instruction is hotter than another.
fn flat(memory: &mut Memory, seed: u64) -> u64 {
    macro_rules! stages {
        ($value:ident, $($ten:literal)*) => {$(stages!(@ten $value, $ten, 0 1 2 3 4 5 6 7 8 9);)*};
        (@ten $value:ident, $ten:literal, $($one:literal)*) => {
            $($value = stage::<{ 10 * $ten + $one }>(memory, $value);)*
        };
    }
    (0..100).fold(seed, |mut value, _| {
        stages!(value, 0 1 2 3 4 5 6 7 8 9);
        value
    })
}
