//! Sums over the rows of a row-major matrix, for all its columns at once.

use std::ops::Range;

use super::dense::{BAND, Dense, TASK_ENTRIES};
use super::{Element, Moments, RowWeights, tiles};
use crate::runtime::Runtime;
use crate::simd::{self, vectorized};

/// Columns per task when rows are contiguous, so that their sums stay in the cache.
const STRIP: usize = 4096;
/// A row-major matrix is finished in runs of rows with about this many entries.
const SLAB_ENTRIES: usize = 1 << 26;

impl<T: Element> Dense<'_, T> {
    /// Runs of rows to read one after another, so that a mapped file is read in order.
    pub(super) fn slabs(&self) -> impl Iterator<Item = Range<usize>> {
        let height = (SLAB_ENTRIES / self.columns.max(1)).max(4 * tiles::LINES);
        (0..self.rows)
            .step_by(height)
            .map(move |top| top..(top + height).min(self.rows))
    }

    /// For every column j of a row-major matrix, `Σᵢ factorsᵢ·(xᵢⱼ − shiftⱼ)`. The second of the
    /// `N` sums is over squares.
    pub(super) fn sweep<const N: usize>(
        &self,
        slabs: impl Iterator<Item = Range<usize>>,
        shifts: &[f64],
        factors: [&[f64]; N],
        runtime: &Runtime,
    ) -> [Vec<f64>; N] {
        // A narrow matrix has too few strips to share out, so its rows are split as well.
        let parts = (8 * STRIP / self.columns).min(self.values.len() / TASK_ENTRIES);
        let zeros = || std::array::from_fn(|_| vec![0.0; self.columns]);
        let mut sums: Vec<[Vec<f64>; N]> = (0..parts.clamp(1, 8)).map(|_| zeros()).collect();
        for slab in slabs.take_while(|_| runtime.poll().is_ok()) {
            let part_rows = slab.len().div_ceil(sums.len());
            let tasks = sums
                .iter_mut()
                .zip(slab.clone().step_by(part_rows))
                .flat_map(|(sums, top)| {
                    let mut strips = sums.each_mut().map(|sums| sums.chunks_mut(STRIP));
                    (0..self.columns).step_by(STRIP).map(move |left| {
                        let sums = strips
                            .each_mut()
                            .map(|strips| strips.next().unwrap_or_default());
                        (top, left, sums)
                    })
                });
            runtime.for_each(slab.len() * self.columns, tasks, |(top, left, mut sums)| {
                let bottom = (top + part_rows).min(slab.end);
                // Distant rows make steady streams from memory, where short neighbours would not.
                let stride = (bottom - top) / BAND;
                vectorized(
                    #[inline(always)]
                    || {
                        for row in top..top + stride {
                            self.add_band::<N, BAND>(
                                (row, stride, left),
                                shifts,
                                factors,
                                &mut sums,
                            );
                        }
                        for row in top + BAND * stride..bottom {
                            self.add_band::<N, 1>((row, 0, left), shifts, factors, &mut sums);
                        }
                    },
                );
            });
        }
        sums.into_iter().reduce(add_sums).unwrap_or_else(zeros)
    }

    pub(super) fn moments_by_rows(
        &self,
        weights: &[RowWeights],
        r: &[f64],
        runtime: &Runtime,
    ) -> Vec<Moments> {
        let pivots = |weights: &RowWeights| {
            self.row(weights.heaviest)
                .iter()
                .map(|&x| x.into())
                .collect()
        };
        let pivots: Vec<Vec<f64>> = weights.iter().map(pivots).collect();
        let mut sums = vec![[(); 3].map(|()| vec![0.0; self.columns]); weights.len()];
        for slab in self.slabs() {
            for (set, (weights, r)) in weights.iter().zip(r.chunks(self.rows)).enumerate() {
                let factors = [weights.values, weights.values, r];
                let part = self.sweep(
                    std::iter::once(slab.clone()),
                    &pivots[set],
                    factors,
                    runtime,
                );
                sums[set] = add_sums(part, std::mem::take(&mut sums[set]));
            }
        }
        let sets = sums
            .iter()
            .zip(&pivots)
            .zip(r.chunks(self.rows).map(simd::sum));
        sets.flat_map(|((sums, pivots), total)| {
            (0..self.columns).map(move |j| {
                Moments::around(pivots[j], sums.each_ref().map(|sums| sums[j]), total)
            })
        })
        .collect()
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "see the simd module")]
    fn add_band<const N: usize, const ROWS: usize>(
        &self,
        (top, stride, left): (usize, usize, usize),
        shifts: &[f64],
        factors: [&[f64]; N],
        sums: &mut [&mut [f64]; N],
    ) {
        let width = sums[0].len();
        let (mut rows, shifts) = ([&[][..]; ROWS], &shifts[left..][..width]);
        for k in 0..ROWS {
            rows[k] = &self.row(top + k * stride)[left..][..width];
        }
        for part in 0..N {
            let factors: [f64; ROWS] = std::array::from_fn(|k| factors[part][top + k * stride]);
            let sums = &mut sums[part][..width];
            // Two loops, since one that chose inside would not be vectorised.
            if part == 1 {
                add_rows(sums, rows, shifts, factors, |d| d * d);
            } else {
                add_rows(sums, rows, shifts, factors, |d| d);
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "see the simd module")]
fn add_rows<T: Element, const ROWS: usize>(
    sums: &mut [f64],
    rows: [&[T]; ROWS],
    shifts: &[f64],
    factors: [f64; ROWS],
    term: impl Fn(f64) -> f64,
) {
    for at in 0..sums.len() {
        let mut sum = 0.0;
        for k in 0..ROWS {
            sum += factors[k] * term(rows[k][at].into() - shifts[at]);
        }
        sums[at] += sum;
    }
}

fn add_sums<const N: usize>(mut total: [Vec<f64>; N], part: [Vec<f64>; N]) -> [Vec<f64>; N] {
    for (total, part) in total.iter_mut().zip(&part) {
        simd::add_scaled(total, 1.0, part);
    }
    total
}
