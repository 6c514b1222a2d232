// SPDX-License-Identifier: GPL-3.0-or-later
//! Spends its time in the standard library's maps, and in malloc() below them.
use std::collections::HashMap;

#[inline(never)]
fn count(n: u64) -> usize {
    let mut counts: HashMap<String, u64> = HashMap::new();

    for i in 0..n {
        *counts.entry(format!("key {}", i % 500)).or_default() += 1;
    }
    counts.len()
}

#[inline(never)]
fn serve(n: u64) -> usize {
    1 + count(n)
}

fn main() {
    let n = 3000 + std::env::args().count() as u64;

    assert!((0..1500).map(|i| serve(n + i % 2)).sum::<usize>() > 0);
}
