//! A borrowed dense matrix, in either order.

use std::ops::Range;

use faer::{MatMut, MatRef};

use super::{Centred, Design, Element, Moments, RowWeights, tiles};
use crate::error::{Result, ensure};
use crate::runtime::Runtime;
use crate::simd::{self, vectorized};

/// Entries per task: enough to hide the scheduling, and few enough to share out.
const TASK_ENTRIES: usize = 1 << 17;
/// Columns per task when rows are contiguous, so that their sums stay in the cache.
const STRIP: usize = 4096;
/// A row-major matrix is finished in runs of rows with about this many entries.
const SLAB_ENTRIES: usize = 1 << 26;
/// When columns are contiguous, a piece of X this wide and high stays in the cache while every
/// vector meets it.
const PIECE: (usize, usize) = (48, 768);
const CACHE_LINE: usize = 64;
/// Rows read together, which divides the traffic to those sums.
const BAND: usize = 8;

/// A dense X, read in place.
///
/// ```
/// use sortedglm::{Dense, Design};
///
/// let x = Dense::row_major(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], 3, 2)?;
/// assert_eq!((x.rows(), x.columns()), (3, 2));
/// # Ok::<(), sortedglm::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Dense<'a, T> {
    values: &'a [T],
    rows: usize,
    columns: usize,
    row_major: bool,
}

impl<'a, T: Element> Dense<'a, T> {
    /// Row after row, as in C.
    ///
    /// # Errors
    /// If `values` does not hold `rows × columns` entries.
    pub fn row_major(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        Ok(Self {
            row_major: columns > 1,
            ..Self::column_major(values, rows, columns)?
        })
    }

    /// Column after column, as in Fortran.
    ///
    /// # Errors
    /// If `values` does not hold `rows × columns` entries.
    pub fn column_major(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        ensure!(
            rows.checked_mul(columns) == Some(values.len()),
            "X",
            "has {} values, which is not {rows} rows by {columns} columns",
            values.len()
        );
        Ok(Self {
            values,
            rows,
            columns,
            row_major: false,
        })
    }

    fn column(&self, column: usize) -> &[T] {
        &self.values[column * self.rows..][..self.rows]
    }

    fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// Whether picking columns out of each row is slower than reading the whole row.
    fn reads_whole_rows(&self, x: Centred) -> bool {
        8 * x.columns.len() > self.columns
    }

    /// Runs of rows to read one after another, so that a mapped file is read in order.
    fn slabs(&self) -> impl Iterator<Item = Range<usize>> {
        let height = (SLAB_ENTRIES / self.columns.max(1)).max(4 * tiles::LINES);
        (0..self.rows)
            .step_by(height)
            .map(move |top| top..(top + height).min(self.rows))
    }

    fn correlate_several_by_columns(
        &self,
        x: Centred,
        r: &[f64],
        out: &mut [f64],
        runtime: &Runtime,
    ) {
        let (width, height) = (
            PIECE.0,
            self.rows
                .div_ceil(self.rows.div_ceil(PIECE.1))
                .next_multiple_of(BAND),
        );
        let mut outs: Vec<_> = out
            .chunks_mut(x.columns.len().max(1))
            .map(|out| out.chunks_mut(width))
            .collect();
        let tasks = x.columns.chunks(width).map(|columns| {
            let outs: Vec<_> = outs.iter_mut().filter_map(Iterator::next).collect();
            (columns, outs)
        });
        runtime.for_each(self.rows * x.columns.len(), tasks, |(columns, mut outs)| {
            let mut pieces = Vec::with_capacity(columns.len());
            for top in (0..self.rows).step_by(height) {
                let band = top..(top + height).min(self.rows);
                pieces.clear();
                pieces.extend(
                    columns
                        .iter()
                        .map(|&j| (&self.column(j)[band.clone()], x.centres[j])),
                );
                for (r, outs) in r.chunks(4 * self.rows).zip(outs.chunks_mut(4)) {
                    let r = |vector: usize| &r[vector * self.rows..][band.clone()];
                    match outs.len() {
                        1 => simd::dot_several(&pieces, [r(0)], outs),
                        2 => simd::dot_several(&pieces, [r(0), r(1)], outs),
                        3 => simd::dot_several(&pieces, [r(0), r(1), r(2)], outs),
                        _ => simd::dot_several(&pieces, [r(0), r(1), r(2), r(3)], outs),
                    }
                }
            }
        });
    }

    fn correlate_several(&self, x: Centred, r: &[f64], out: &mut [f64], runtime: &Runtime) {
        out.fill(0.0);
        if !self.row_major {
            return self.correlate_several_by_columns(x, r, out, runtime);
        }
        let count = r.len() / self.rows;
        let r = MatRef::from_column_major_slice(r, self.rows, count);
        let mut out = MatMut::from_column_major_slice_mut(out, x.columns.len(), count);
        for slab in self.slabs().take_while(|_| runtime.poll().is_ok()) {
            tiles::correlate(slab, r, out.as_mut(), runtime, |rows, columns, tile| {
                let columns = &x.columns[columns];
                let is_run = columns.windows(2).all(|pair| pair[1] == pair[0] + 1);
                for (line, row) in rows.map(|row| self.row(row)).enumerate() {
                    let out = tile.col_as_slice_mut(line);
                    if is_run {
                        simd::subtract(out, &row[columns[0]..], &x.centres[columns[0]..]);
                    } else {
                        out.iter_mut()
                            .zip(columns)
                            .for_each(|(out, &j)| *out = row[j].into() - x.centres[j]);
                    }
                }
            });
        }
    }

    /// For every column j of a row-major matrix, `Σᵢ factorsᵢ·(xᵢⱼ − shiftⱼ)`. The second of the
    /// `N` sums is over squares.
    fn sweep<const N: usize>(
        &self,
        shifts: &[f64],
        factors: [&[f64]; N],
        runtime: &Runtime,
    ) -> [Vec<f64>; N] {
        // A narrow matrix has too few strips to share out, so its rows are split as well.
        let parts = (8 * STRIP / self.columns).min(self.values.len() / TASK_ENTRIES);
        let zeros = || std::array::from_fn(|_| vec![0.0; self.columns]);
        let mut sums: Vec<[Vec<f64>; N]> = (0..parts.clamp(1, 8)).map(|_| zeros()).collect();
        for slab in self.slabs().take_while(|_| runtime.poll().is_ok()) {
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
        let add = |mut total: [Vec<f64>; N], part: [Vec<f64>; N]| {
            for (total, part) in total.iter_mut().zip(&part) {
                simd::add_scaled(total, 1.0, part);
            }
            total
        };
        sums.into_iter().reduce(add).unwrap_or_else(zeros)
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

/// How many lines of this length make a task.
fn lines_per_task(length: usize) -> usize {
    TASK_ENTRIES.div_ceil(length.max(1))
}

impl<T: Element> Design for Dense<'_, T> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn moments(&self, weights: RowWeights, r: &[f64], runtime: &Runtime) -> Vec<Moments> {
        let (w, total) = (weights.values, simd::sum(r));
        if self.row_major {
            let pivots: Vec<f64> = self
                .row(weights.heaviest)
                .iter()
                .map(|&x| x.into())
                .collect();
            let sums = self.sweep(&pivots, [w, w, r], runtime);
            let moments =
                |j: usize| Moments::around(pivots[j], [sums[0][j], sums[1][j], sums[2][j]], total);
            return (0..self.columns).map(moments).collect();
        }
        let mut moments = vec![Moments::default(); self.columns];
        let chunk = lines_per_task(self.rows) * 3;
        runtime.for_chunks(self.values.len(), &mut moments, chunk, |start, moments| {
            // Three distant columns make three steady streams from memory.
            let third = moments.len().div_ceil(3);
            for first in 0..third {
                let places = [0, 1, 2].map(|k| (first + k * third).min(moments.len() - 1));
                let found =
                    Moments::of(places.map(|at| self.column(start + at)), weights, r, total);
                places
                    .into_iter()
                    .zip(found)
                    .for_each(|(at, found)| moments[at] = found);
            }
        });
        moments
    }

    fn correlate(&self, x: Centred, r: &[f64], out: &mut [f64], runtime: &Runtime) {
        let entries = self.rows * x.columns.len();
        if r.len() > self.rows {
            self.correlate_several(x, r, out, runtime);
        } else if !self.row_major {
            runtime.for_chunks(
                entries,
                out,
                lines_per_task(self.rows).max(4) * 4,
                |start, out| {
                    let columns = &x.columns[start..];
                    simd::dot_centred(|k| (self.column(columns[k]), x.centres[columns[k]]), r, out);
                },
            );
        } else if self.reads_whole_rows(x) {
            let [sums] = self.sweep(x.centres, [r], runtime);
            for (out, &j) in out.iter_mut().zip(x.columns) {
                *out = sums[j];
            }
        } else {
            runtime.for_chunks(8 * entries, out, 256, |start, out| {
                out.fill(0.0);
                for (row, &r) in self.values.chunks_exact(self.columns).zip(r) {
                    for (out, &j) in out.iter_mut().zip(&x.columns[start..]) {
                        *out += (row[j].into() - x.centres[j]) * r;
                    }
                }
            });
        }
    }

    fn combine(&self, x: Centred, coefs: &[f64], out: &mut [f64], runtime: &Runtime) {
        let entries = self.rows * x.columns.len();
        let terms = || x.columns.iter().zip(coefs);
        if !self.row_major {
            runtime.for_chunks(entries, out, 2048, |top, out| {
                let pieces =
                    terms().map(|(&j, &coef)| ((&self.column(j)[top..], x.centres[j]), coef));
                simd::add_centred(out, &pieces.collect::<Vec<_>>());
            });
        } else if self.reads_whole_rows(x) {
            let mut padded = vec![0.0; self.columns];
            terms().for_each(|(&j, &coef)| padded[j] = coef);
            let chunk = lines_per_task(self.columns);
            runtime.for_chunks(self.values.len(), out, chunk, |top, out| {
                let mut dots = vec![0.0; out.len()];
                simd::dot_centred(|k| (self.row(top + k), x.centres), &padded, &mut dots);
                simd::add_scaled(out, 1.0, &dots);
            });
        } else {
            let chunk = lines_per_task(8 * x.columns.len());
            runtime.for_chunks(8 * entries, out, chunk, |top, out| {
                for (row, out) in self.values.chunks_exact(self.columns).skip(top).zip(out) {
                    let terms = terms().map(|(&j, coef)| (row[j].into() - x.centres[j]) * coef);
                    *out += terms.sum::<f64>();
                }
            });
        }
    }

    fn gather(&self, x: Centred, rows: Range<usize>, out: &mut [&mut [f64]]) {
        if !self.row_major {
            let column = |k: usize| {
                (
                    &self.column(x.columns[k])[rows.clone()],
                    x.centres[x.columns[k]],
                )
            };
            return simd::copy_centred(column, &mut out[..x.columns.len()]);
        }
        // A few rows at a time, so that each cache line is read once and written once.
        for top in rows.clone().step_by(2 * BAND) {
            let band = top..(top + 2 * BAND).min(rows.end);
            let values = &self.values[band.start * self.columns..band.end * self.columns];
            if self.reads_whole_rows(x) {
                // Touching the lines in order lets the processor fetch ahead.
                let lines = values.iter().step_by((CACHE_LINE / size_of::<T>()).max(1));
                std::hint::black_box(lines.fold(0, |bits, &x| bits | x.into().to_bits()));
            }
            for (&j, out) in x.columns.iter().zip(&mut *out) {
                let (out, centre) = (&mut out[top - rows.start..][..band.len()], x.centres[j]);
                for (row, out) in out.iter_mut().enumerate() {
                    *out = values[row * self.columns + j].into() - centre;
                }
            }
        }
    }
}
