//! The product of a symmetric matrix that reads only its lower triangle, once.

use pulp::Simd;

use super::Real;

const GROUP: usize = 4;

/// `out += (L + Lᵀ)·v`, where L has these padded rows. `v` and `out` are padded too.
#[pulp::with_simd(add_symmetric_product = pulp::Arch::new())]
#[inline(always)]
pub(crate) fn add_symmetric_product_with<'a, S: Simd, T: Real>(
    simd: S,
    rows: &'a [Vec<T>],
    v: &'a [T],
    out: &'a mut [T],
) {
    let grouped = rows.len() - rows.len() % GROUP;
    for first in (0..grouped).step_by(GROUP) {
        add_rows::<S, T, GROUP>(simd, rows, first, v, out);
    }
    for first in grouped..rows.len() {
        add_rows::<S, T, 1>(simd, rows, first, v, out);
    }
}

#[inline(always)]
fn add_rows<S: Simd, T: Real, const N: usize>(
    simd: S,
    rows: &[Vec<T>],
    first: usize,
    v: &[T],
    out: &mut [T],
) {
    let (length, zero) = (rows[first].len(), T::splat(simd, T::default()));
    let sums = T::view_mut::<S>(&mut out[..length]).0;
    let inputs = &T::view::<S>(v).0[..sums.len()];
    let (mut lines, mut dots) = ([(&[][..], zero); N], [zero; N]);
    for k in 0..N {
        lines[k] = (
            &T::view::<S>(&rows[first + k]).0[..sums.len()],
            T::splat(simd, v[first + k]),
        );
    }
    for at in 0..sums.len() {
        let mut sum = sums[at];
        for k in 0..N {
            sum = T::fused(simd, lines[k].0[at], lines[k].1, sum);
            dots[k] = T::fused(simd, lines[k].0[at], inputs[at], dots[k]);
        }
        sums[at] = sum;
    }
    for k in 0..N {
        out[first + k] += T::total(simd, dots[k]);
    }
}
