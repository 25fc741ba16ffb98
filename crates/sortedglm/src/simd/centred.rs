//! Passes over columns of any element type, which are widened and centred in registers.

use pulp::{Simd, WithSimd};

use super::LANES;

const GROUP: usize = 4;

/// A column, and what to subtract from it.
pub(crate) type Shifted<'a, T> = (&'a [T], f64);

/// What is subtracted from a line of X: one value from a column, and one for each entry from a row.
pub(crate) trait Centre: Copy {
    fn at(self, index: usize) -> f64;

    fn chunk(self, index: usize) -> [f64; LANES];
}

impl Centre for f64 {
    #[inline(always)]
    fn at(self, _index: usize) -> f64 {
        self
    }

    #[inline(always)]
    fn chunk(self, _index: usize) -> [f64; LANES] {
        [self; LANES]
    }
}

impl Centre for &[f64] {
    #[inline(always)]
    fn at(self, index: usize) -> f64 {
        self[index]
    }

    #[inline(always)]
    fn chunk(self, index: usize) -> [f64; LANES] {
        self.as_chunks().0[index]
    }
}

/// One chunk of a line, minus its centre.
#[inline(always)]
fn widened<T: Copy + Into<f64>>(
    chunks: &[[T; LANES]],
    index: usize,
    centre: impl Centre,
) -> [f64; LANES] {
    let mut wide = centre.chunk(index);
    for lane in 0..LANES {
        wide[lane] = chunks[index][lane].into() - wide[lane];
    }
    wide
}

/// `sums += a·b`, lane by lane.
#[inline(always)]
fn add_product<S: Simd>(simd: S, sums: &mut [f64; LANES], a: &[f64; LANES], b: &[f64; LANES]) {
    let (sums, a, b) = (
        S::as_mut_simd_f64s(sums).0,
        S::as_simd_f64s(a).0,
        S::as_simd_f64s(b).0,
    );
    for at in 0..sums.len() {
        sums[at] = simd.mul_add_e_f64s(a[at], b[at], sums[at]);
    }
}

#[inline(always)]
fn total<S: Simd>(simd: S, sums: &[f64; LANES]) -> f64 {
    let sums = S::as_simd_f64s(sums).0;
    let mut all = sums[0];
    for at in 1..sums.len() {
        all = simd.add_f64s(all, sums[at]);
    }
    simd.reduce_sum_f64s(all)
}

/// `outₖ = (columnₖ − centreₖ)·r`, where `column(k)` gives those. Equal columns get equal results.
pub(crate) fn dot_centred<'a, T: Copy + Into<f64> + 'a, C: Centre>(
    column: impl Fn(usize) -> (&'a [T], C),
    r: &[f64],
    out: &mut [f64],
) {
    struct Dots<'r, F>(F, &'r [f64], &'r mut [f64]);

    impl<'a, T: Copy + Into<f64> + 'a, C: Centre, F: Fn(usize) -> (&'a [T], C)> WithSimd
        for Dots<'_, F>
    {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(column, r, out) = self;
            // Four distant columns make four steady streams from memory.
            let quarter = out.len() / GROUP;
            for first in 0..quarter {
                let places = [
                    first,
                    first + quarter,
                    first + 2 * quarter,
                    first + 3 * quarter,
                ];
                let dots = dot_group(simd, places.map(&column), r);
                for k in 0..GROUP {
                    out[places[k]] = dots[k];
                }
            }
            for place in GROUP * quarter..out.len() {
                [out[place]] = dot_group(simd, [column(place)], r);
            }
        }
    }

    pulp::Arch::new().dispatch(Dots(column, r, out));
}

#[inline(always)]
fn dot_group<S: Simd, T: Copy + Into<f64>, const N: usize>(
    simd: S,
    columns: [(&[T], impl Centre); N],
    r: &[f64],
) -> [f64; N] {
    let chunks = r.as_chunks::<LANES>().0;
    let (mut bodies, mut sums, mut dots) = ([&[][..]; N], [[0.0; LANES]; N], [0.0; N]);
    for k in 0..N {
        bodies[k] = &columns[k].0.as_chunks::<LANES>().0[..chunks.len()];
    }
    for at in 0..chunks.len() {
        for k in 0..N {
            add_product(
                simd,
                &mut sums[k],
                &widened(bodies[k], at, columns[k].1),
                &chunks[at],
            );
        }
    }
    for k in 0..N {
        dots[k] = total(simd, &sums[k]);
        for at in LANES * chunks.len()..r.len() {
            dots[k] += (columns[k].0[at].into() - columns[k].1.at(at)) * r[at];
        }
    }
    dots
}

/// `outᵥₖ += (columnₖ − centreₖ)·rᵥ`. Each entry is widened once for all the `V` vectors.
pub(crate) fn dot_several<T: Copy + Into<f64>, const V: usize>(
    columns: &[Shifted<T>],
    r: [&[f64]; V],
    out: &mut [&mut [f64]],
) {
    struct Dots<'a, 'o, T, const V: usize>(
        &'a [Shifted<'a, T>],
        [&'a [f64]; V],
        &'a mut [&'o mut [f64]],
    );

    impl<T: Copy + Into<f64>, const V: usize> WithSimd for Dots<'_, '_, T, V> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(columns, r, out) = self;
            let count = r[0].len() / LANES;
            let mut chunks = [&[][..]; V];
            for v in 0..V {
                chunks[v] = &r[v].as_chunks::<LANES>().0[..count];
            }
            for first in (0..columns.len()).step_by(2) {
                // An odd last column is paired with itself.
                let pair = [columns[first], columns[(first + 1).min(columns.len() - 1)]];
                let a = &pair[0].0.as_chunks::<LANES>().0[..count];
                let b = &pair[1].0.as_chunks::<LANES>().0[..count];
                let mut sums = [[simd.splat_f64s(0.0); V]; 2];
                for at in 0..count {
                    let (a, b) = (widened(a, at, pair[0].1), widened(b, at, pair[1].1));
                    let (a, b) = (S::as_simd_f64s(&a).0, S::as_simd_f64s(&b).0);
                    for part in 0..a.len() {
                        for v in 0..V {
                            let r = S::as_simd_f64s(&chunks[v][at]).0[part];
                            sums[0][v] = simd.mul_add_e_f64s(a[part], r, sums[0][v]);
                            sums[1][v] = simd.mul_add_e_f64s(b[part], r, sums[1][v]);
                        }
                    }
                }
                let mut dots = [[0.0; V]; 2];
                for v in 0..V {
                    dots[0][v] = simd.reduce_sum_f64s(sums[0][v]);
                    dots[1][v] = simd.reduce_sum_f64s(sums[1][v]);
                }
                for k in 0..2.min(columns.len() - first) {
                    for v in 0..V {
                        for at in LANES * count..r[0].len() {
                            dots[k][v] += (pair[k].0[at].into() - pair[k].1) * r[v][at];
                        }
                        out[v][first + k] += dots[k][v];
                    }
                }
            }
        }
    }

    pulp::Arch::new().dispatch(Dots(columns, r, out));
}

/// `[Σ w·d, Σ w·d², Σ r·d]` for each column, where d is the column minus its centre.
#[inline(always)]
pub(crate) fn centred_sums<T: Copy + Into<f64>, const N: usize>(
    columns: [Shifted<T>; N],
    w: &[f64],
    r: &[f64],
) -> [[f64; 3]; N] {
    struct Sums<'a, T, const N: usize>([Shifted<'a, T>; N], &'a [f64], &'a [f64]);

    impl<T: Copy + Into<f64>, const N: usize> WithSimd for Sums<'_, T, N> {
        type Output = [[f64; 3]; N];

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
            let Self(columns, w, r) = self;
            let ws = w.as_chunks::<LANES>().0;
            let (rs, mut bodies) = (&r.as_chunks::<LANES>().0[..ws.len()], [&[][..]; N]);
            for k in 0..N {
                bodies[k] = &columns[k].0.as_chunks::<LANES>().0[..ws.len()];
            }
            let mut lanes = [[simd.splat_f64s(0.0); 3]; N];
            for at in 0..ws.len() {
                let (w, r) = (S::as_simd_f64s(&ws[at]).0, S::as_simd_f64s(&rs[at]).0);
                for k in 0..N {
                    let d = widened(bodies[k], at, columns[k].1);
                    let d = S::as_simd_f64s(&d).0;
                    for part in 0..d.len() {
                        let ([first, second, product], weighted) =
                            (lanes[k], simd.mul_f64s(d[part], w[part]));
                        lanes[k] = [
                            simd.add_f64s(first, weighted),
                            simd.mul_add_e_f64s(d[part], weighted, second),
                            simd.mul_add_e_f64s(d[part], r[part], product),
                        ];
                    }
                }
            }
            let mut sums = [[0.0; 3]; N];
            for k in 0..N {
                for part in 0..3 {
                    sums[k][part] = simd.reduce_sum_f64s(lanes[k][part]);
                }
                for at in LANES * ws.len()..w.len() {
                    let (d, [first, second, product]) =
                        (columns[k].0[at].into() - columns[k].1, sums[k]);
                    sums[k] = [
                        first + w[at] * d,
                        second + w[at] * d * d,
                        product + r[at] * d,
                    ];
                }
            }
            sums
        }
    }

    pulp::Arch::new().dispatch(Sums(columns, w, r))
}

/// `outₖ = columnₖ − centreₖ`. Short pieces come from memory faster when several are read in turn.
pub(crate) fn copy_centred<'a, T: Copy + Into<f64> + 'a>(
    column: impl Fn(usize) -> Shifted<'a, T>,
    out: &mut [&mut [f64]],
) {
    const TOGETHER: usize = 8;
    super::vectorized(
        #[inline(always)]
        || {
            for (group, out) in out.chunks_mut(TOGETHER).enumerate() {
                let mut columns = [(&[][..], 0.0); TOGETHER];
                for k in 0..out.len() {
                    columns[k] = column(TOGETHER * group + k);
                }
                let length = out[0].len();
                for at in 0..length / LANES {
                    for k in 0..out.len() {
                        out[k].as_chunks_mut().0[at] =
                            widened(columns[k].0.as_chunks().0, at, columns[k].1);
                    }
                }
                for k in 0..out.len() {
                    for at in length - length % LANES..length {
                        out[k][at] = columns[k].0[at].into() - columns[k].1;
                    }
                }
            }
        },
    );
}

/// `out += Σ factor·(column − centre)`.
pub(crate) fn add_centred<T: Copy + Into<f64>>(out: &mut [f64], terms: &[(Shifted<T>, f64)]) {
    let (groups, rest) = terms.as_chunks::<GROUP>();
    groups.iter().for_each(|&group| add_group(out, group));
    rest.iter().for_each(|&term| add_group(out, [term]));
}

fn add_group<T: Copy + Into<f64>, const N: usize>(out: &mut [f64], terms: [(Shifted<T>, f64); N]) {
    super::vectorized(
        #[inline(always)]
        move || {
            let mut columns = [&[][..]; N];
            for k in 0..N {
                columns[k] = &terms[k].0.0[..out.len()];
            }
            for at in 0..out.len() {
                let mut sum = out[at];
                for k in 0..N {
                    sum += terms[k].1 * (columns[k][at].into() - terms[k].0.1);
                }
                out[at] = sum;
            }
        },
    );
}
