//! The products that the solver repeats most, in explicit SIMD. Their vectors are short, so reading
//! four columns at a time matters. Tails are written one by one: masked stores are slow on AMD.

use pulp::Simd;

use super::Real;

const GROUP: usize = 4;

/// `out += Σ factorₖ·columnₖ`.
#[inline(always)]
pub(crate) fn add_group<S: Simd, T: Real, const N: usize>(
    simd: S,
    out: &mut [T],
    terms: [(&[T], T); N],
) {
    let length = out.len();
    let (out, out_tail) = T::view_mut::<S>(out);
    let mut columns = [(&[][..], &[][..], T::splat(simd, T::default())); N];
    for k in 0..N {
        let (body, tail) = T::view::<S>(&terms[k].0[..length]);
        columns[k] = (&body[..out.len()], tail, T::splat(simd, terms[k].1));
    }
    for at in 0..out.len() {
        let mut sum = out[at];
        for k in 0..N {
            sum = T::fused(simd, columns[k].2, columns[k].0[at], sum);
        }
        out[at] = sum;
    }
    for at in 0..out_tail.len() {
        for k in 0..N {
            out_tail[at] += terms[k].1 * columns[k].1[at];
        }
    }
}

/// The dot product of `r` with each column.
#[inline(always)]
pub(crate) fn dot_group<S: Simd, T: Real, const N: usize>(
    simd: S,
    columns: [&[T]; N],
    r: &[T],
) -> [T; N] {
    let (length, zero) = (r.len(), T::splat(simd, T::default()));
    let (r, r_tail) = T::view::<S>(r);
    let (pairs, odd) = r.as_chunks::<2>();
    let (mut bodies, mut sums) = ([&[][..]; N], [[zero; 2]; N]);
    for k in 0..N {
        let (body, tail) = T::view::<S>(&columns[k][..length]);
        bodies[k] = &body.as_chunks::<2>().0[..pairs.len()];
        if !r_tail.is_empty() {
            sums[k][0] = T::fused(simd, T::partial(simd, tail), T::partial(simd, r_tail), zero);
        }
        if let [last] = odd {
            sums[k][1] = T::fused(simd, body[r.len() - 1], *last, zero);
        }
    }
    for at in 0..pairs.len() {
        for k in 0..N {
            sums[k][0] = T::fused(simd, bodies[k][at][0], pairs[at][0], sums[k][0]);
            sums[k][1] = T::fused(simd, bodies[k][at][1], pairs[at][1], sums[k][1]);
        }
    }
    let (mut dots, one) = ([T::default(); N], T::splat(simd, T::rounded(1.0)));
    for k in 0..N {
        dots[k] = T::total(simd, T::fused(simd, one, sums[k][0], sums[k][1]));
    }
    dots
}

/// `(a, b) = (cos·a + sin·b, cos·b − sin·a)`.
#[inline(always)]
pub(crate) fn rotate<S: Simd>(simd: S, a: &mut [f64], b: &mut [f64], cos: f64, sin: f64) {
    // The odd ones come first, so that `b` is read in the same vectors as it was last written.
    let ((a_head, a), (b_head, b)) = (S::as_mut_rsimd_f64s(a), S::as_mut_rsimd_f64s(b));
    for at in 0..a_head.len() {
        let (x, y) = (a_head[at], b_head[at]);
        (a_head[at], b_head[at]) = (cos * x + sin * y, cos * y - sin * x);
    }
    let (cos, sin, b) = (
        simd.splat_f64s(cos),
        simd.splat_f64s(sin),
        &mut b[..a.len()],
    );
    for at in 0..a.len() {
        let (x, y) = (a[at], b[at]);
        a[at] = simd.mul_add_e_f64s(sin, y, simd.mul_f64s(cos, x));
        b[at] = simd.negate_mul_add_e_f64s(sin, x, simd.mul_f64s(cos, y));
    }
}

/// `out += Σ factor·column`.
#[pulp::with_simd(add_columns = pulp::Arch::new())]
#[inline(always)]
pub(crate) fn add_columns_with<'a, S: Simd, T: Real>(
    simd: S,
    out: &'a mut [T],
    terms: &'a [(&'a [T], T)],
) {
    let (groups, rest) = terms.as_chunks::<GROUP>();
    for &group in groups {
        add_group(simd, out, group);
    }
    for &term in rest {
        add_group(simd, out, [term]);
    }
}

/// `outₖ = columnₖ·r`. Equal columns get equal results, wherever they stand.
#[pulp::with_simd(dot_columns = pulp::Arch::new())]
#[inline(always)]
pub(crate) fn dot_columns_with<'a, S: Simd, T: Real>(
    simd: S,
    columns: &'a [&'a [T]],
    r: &'a [T],
    out: &'a mut [T],
) {
    let ((groups, rest), (out, out_rest)) = (columns.as_chunks::<GROUP>(), out.as_chunks_mut());
    for at in 0..groups.len() {
        out[at] = dot_group(simd, groups[at], r);
    }
    for at in 0..rest.len() {
        [out_rest[at]] = dot_group(simd, [rest[at]], r);
    }
}
