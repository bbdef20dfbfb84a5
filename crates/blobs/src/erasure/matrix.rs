//! A systematic Reed-Solomon code over GF(2⁸) with a Cauchy matrix. The library only multiplies, so
//! replacing it changes no stored byte.

use rustfs_erasure_codec::galois_8::{div, mul, mul_slice_xor};

use crate::rows::Scheme;

/// So much of the output stays in the nearest cache while every input is added to it.
const STRIP_BYTES: usize = 16 << 10;

/// Computes some bytes of the shard `wanted` from the same bytes of others, each given with its index.
///
/// # Panics
/// Unless the inputs are of as many different shards as the scheme has data shards, and of one length.
pub fn derive_shard(scheme: Scheme, inputs: &[(u8, &[u8])], wanted: u8) -> Vec<u8> {
    let indexes = Vec::from_iter(inputs.iter().map(|(index, _)| *index));
    let factors = factors(scheme, &indexes, wanted);
    let mut output = vec![0; inputs[0].1.len()];
    assert!(inputs.iter().all(|(_, bytes)| bytes.len() == output.len()));
    for (number, strip) in output.chunks_mut(STRIP_BYTES).enumerate() {
        for (&factor, (_, bytes)) in factors.iter().zip(inputs) {
            mul_slice_xor(factor, &bytes[number * STRIP_BYTES..][..strip.len()], strip);
        }
    }
    output
}

/// The share of the data shard `column` in the shard `index`.
fn element(scheme: Scheme, index: u8, column: u8) -> u8 {
    if index < scheme.data { u8::from(index == column) } else { div(1, index ^ column) }
}

/// What to multiply each of the `known` shards by, so that their sum is `wanted`.
fn factors(scheme: Scheme, known: &[u8], wanted: u8) -> Vec<u8> {
    let size = known.len();
    assert_eq!(size, usize::from(scheme.data));
    // One equation for each data shard, with its right-hand side last.
    let equation =
        |column| known.iter().chain([&wanted]).map(|&index| element(scheme, index, column)).collect();
    let mut equations: Vec<Vec<u8>> = (0..scheme.data).map(equation).collect();
    for unknown in 0..size {
        let pivot = (unknown..size).find(|&row| equations[row][unknown] != 0);
        equations.swap(unknown, pivot.expect("different shards are independent"));
        let lead = equations[unknown][unknown];
        let unit = Vec::from_iter(equations[unknown].iter().map(|&term| div(term, lead)));
        for equation in &mut equations {
            let times = equation[unknown];
            equation.iter_mut().zip(&unit).for_each(|(term, &part)| *term ^= mul(times, part));
        }
        equations[unknown] = unit;
    }
    equations.iter().map(|equation| equation[size]).collect()
}
