//! A borrowed dense matrix, in either order.

use std::ops::Range;
use std::sync::Arc;

use faer::{MatMut, MatRef};

use super::held::{Columns, Held};
use super::{Centred, Design, Element, LARGE_ENTRIES, Moments, RowWeights, tiles};
use crate::error::{Result, ensure};
use crate::runtime::Runtime;
use crate::simd;

/// Entries per task: enough to hide the scheduling, and few enough to share out.
pub(super) const TASK_ENTRIES: usize = 1 << 17;
/// When columns are contiguous, a piece of X this wide and high stays in the cache while every
/// vector meets it.
const PIECE: (usize, usize) = (48, 768);
const CACHE_LINE: usize = 64;
/// Rows read together, which divides the traffic to those sums.
pub(super) const BAND: usize = 8;

/// A dense X, read in place.
///
/// ```
/// use sortedglm::{Dense, Design};
///
/// let x = Dense::row_major(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], 3, 2)?;
/// assert_eq!((x.rows(), x.columns()), (3, 2));
/// # Ok::<(), sortedglm::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Dense<'a, T> {
    pub(super) values: &'a [T],
    pub(super) rows: usize,
    pub(super) columns: usize,
    row_major: bool,
    held: Option<Arc<Held<T>>>,
}

/// Where whole columns can be read.
enum ByColumn<'a, T> {
    InPlace(&'a [T], usize),
    Held(Columns<T>),
}

impl<T> ByColumn<'_, T> {
    #[inline]
    fn column(&self, column: usize) -> &[T] {
        match self {
            Self::InPlace(values, rows) => &values[column * rows..][..*rows],
            Self::Held(columns) => &columns[&column],
        }
    }
}

impl<'a, T: Element> Dense<'a, T> {
    /// Row after row, as in C.
    ///
    /// # Errors
    /// If `values` does not hold `rows × columns` entries.
    pub fn row_major(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        Ok(Self {
            row_major: columns > 1,
            held: (columns > 1 && values.len() >= LARGE_ENTRIES)
                .then(|| Arc::new(Held::new(rows, columns))),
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
            held: None,
        })
    }

    fn in_place(&self) -> Option<ByColumn<'a, T>> {
        (!self.row_major).then_some(ByColumn::InPlace(self.values, self.rows))
    }

    /// Only the number of columns decides the route, so rounding does not depend on other threads.
    fn by_column(&self, columns: &[usize]) -> Option<ByColumn<'a, T>> {
        let fetched = || {
            self.held
                .as_ref()?
                .fetch(columns, self.values, self.columns)
        };
        self.in_place().or_else(|| fetched().map(ByColumn::Held))
    }

    pub(super) fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// Whether picking columns out of each row is slower than reading the whole row.
    fn reads_whole_rows(&self, x: Centred) -> bool {
        8 * x.columns.len() > self.columns
    }

    fn correlate_several_by_columns(
        &self,
        source: &ByColumn<T>,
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
                        .map(|&j| (&source.column(j)[band.clone()], x.centres[j])),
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
        if let Some(source) = self.by_column(x.columns) {
            return self.correlate_several_by_columns(&source, x, r, out, runtime);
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

    fn moments(&self, weights: &[RowWeights], r: &[f64], runtime: &Runtime) -> Vec<Moments> {
        let Some(source) = self.in_place() else {
            return self.moments_by_rows(weights, r, runtime);
        };
        let totals: Vec<f64> = r.chunks(self.rows).map(simd::sum).collect();
        let mut moments = vec![Moments::default(); weights.len() * self.columns];
        let width = lines_per_task(self.rows) * 3;
        let mut sets: Vec<_> = moments
            .chunks_mut(self.columns.max(1))
            .map(|set| set.chunks_mut(width))
            .collect();
        let tasks = (0..self.columns).step_by(width).map(|start| {
            let outs: Vec<_> = sets.iter_mut().filter_map(Iterator::next).collect();
            (start, outs)
        });
        runtime.for_each(self.values.len(), tasks, |(start, mut outs)| {
            // Three distant columns make three steady streams from memory.
            let (third, last) = (outs[0].len().div_ceil(3), outs[0].len() - 1);
            for first in 0..third {
                let places = [0, 1, 2].map(|k| (first + k * third).min(last));
                let columns = places.map(|at| source.column(start + at));
                for (set, (out, r)) in outs.iter_mut().zip(r.chunks(self.rows)).enumerate() {
                    let found = Moments::of(columns, weights[set], r, totals[set]);
                    places
                        .into_iter()
                        .zip(found)
                        .for_each(|(at, found)| out[at] = found);
                }
            }
        });
        moments
    }

    fn correlate(&self, x: Centred, r: &[f64], out: &mut [f64], runtime: &Runtime) {
        let entries = self.rows * x.columns.len();
        if r.len() > self.rows {
            self.correlate_several(x, r, out, runtime);
        } else if let Some(source) = self.by_column(x.columns) {
            runtime.for_chunks(
                entries,
                out,
                lines_per_task(self.rows).max(4) * 4,
                |start, out| {
                    let columns = &x.columns[start..];
                    simd::dot_centred(
                        |k| (source.column(columns[k]), x.centres[columns[k]]),
                        r,
                        out,
                    );
                },
            );
        } else if self.reads_whole_rows(x) {
            let [sums] = self.sweep(self.slabs(), x.centres, [r], runtime);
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
        if let Some(source) = self.by_column(x.columns) {
            runtime.for_chunks(entries, out, 2048, |top, out| {
                let pieces =
                    terms().map(|(&j, &coef)| ((&source.column(j)[top..], x.centres[j]), coef));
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

    fn expect(&self, columns: &[usize]) {
        self.by_column(columns);
    }

    fn gather(&self, x: Centred, rows: Range<usize>, out: &mut [&mut [f64]]) {
        let held = || Some(ByColumn::Held(self.held.as_ref()?.present(x.columns)?));
        if let Some(source) = self.in_place().or_else(held) {
            let column = |k: usize| {
                (
                    &source.column(x.columns[k])[rows.clone()],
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
