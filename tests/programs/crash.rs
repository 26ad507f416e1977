//! Panics beneath as many calls as it is told, of two functions in turn.

use std::hint::black_box;

#[inline(never)]
fn even(depth: usize) -> usize {
    if depth == 0 { first_of(black_box(&[])) } else { black_box(odd(depth - 1)) }
}

#[inline(never)]
fn odd(depth: usize) -> usize {
    black_box(even(depth - 1))
}

fn first_of(numbers: &[usize]) -> usize {
    numbers[0]
}

fn main() {
    println!("{}", even(std::env::args().nth(1).unwrap().parse().unwrap()));
}
