//! A borrowed matrix in compressed sparse column form.

use std::ops::Range;

use super::{Centred, Design, Element, Moments, RowWeights};
use crate::error::{Result, check_length, ensure};
use crate::runtime::Runtime;
use crate::simd;

const COLUMNS_PER_TASK: usize = 4096;
/// A stored entry costs about as much to read as this many dense ones.
const ENTRY_COST: usize = 8;

/// An integer type for the indices of a [`Sparse`] matrix.
pub trait SparseIndex: Copy + Send + Sync {
    /// The index. A negative one becomes too large to be valid.
    fn get(self) -> usize;
}

macro_rules! sparse_index {
    ($($integer:ty),*) => {$(
        impl SparseIndex for $integer {
            #[inline(always)]
            fn get(self) -> usize {
                self as usize
            }
        }
    )*};
}
sparse_index!(i32, i64, u32, usize);

/// A sparse X in compressed sparse column (CSC) form, read in place and never made dense.
///
/// ```
/// use sortedglm::{Design, Sparse};
///
/// // [[1, 0], [0, 2], [3, 0]]
/// let x = Sparse::csc(3, &[0, 2, 3], &[0, 2, 1], &[1.0, 3.0, 2.0])?;
/// assert_eq!((x.rows(), x.columns()), (3, 2));
/// # Ok::<(), sortedglm::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Sparse<'a, T, I> {
    rows: usize,
    starts: &'a [I],
    indices: &'a [I],
    values: &'a [T],
}

impl<'a, T: Element, I: SparseIndex> Sparse<'a, T, I> {
    /// Column j has the entries `starts[j]..starts[j + 1]` of `indices` (their rows) and `values`.
    ///
    /// # Errors
    /// Unless the three agree, and each column's rows are increasing and below `rows`.
    pub fn csc(rows: usize, starts: &'a [I], indices: &'a [I], values: &'a [T]) -> Result<Self> {
        check_length("X", indices.len(), values.len(), "stored entry")?;
        ensure!(!starts.is_empty(), "X", "has no column starts");
        for (column, bounds) in starts.windows(2).enumerate() {
            let valid = indices
                .get(bounds[0].get()..bounds[1].get())
                .is_some_and(|indices| {
                    indices.is_sorted_by(|a, b| a.get() < b.get())
                        && indices.last().is_none_or(|last| last.get() < rows)
                });
            ensure!(
                valid,
                "X",
                "has row indices that are out of range, repeated or unsorted in column {column}"
            );
        }
        Ok(Self {
            rows,
            starts,
            indices,
            values,
        })
    }

    #[inline(always)]
    fn span(&self, column: usize) -> Range<usize> {
        self.starts[column].get()..self.starts[column + 1].get()
    }

    #[inline(always)]
    fn entries(&self, span: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        let pairs = self.indices[span.clone()].iter().zip(&self.values[span]);
        pairs.map(|(row, &value)| (row.get(), value.into()))
    }

    /// The part of `span` in the rows from `row` on.
    fn onwards(&self, span: Range<usize>, row: usize) -> Range<usize> {
        span.start + self.indices[span.clone()].partition_point(|at| at.get() < row)..span.end
    }

    /// The centre, split between the stored entries and the whole column. Only a column with no
    /// zeros can have a mean far above its spread, and then the stored entries can take it all.
    #[inline(always)]
    fn split_centre(&self, x: Centred, column: usize) -> (f64, f64) {
        if self.span(column).len() == self.rows {
            (x.centres[column], 0.0)
        } else {
            (0.0, x.centres[column])
        }
    }

    fn moments_under(&self, weights: RowWeights, r: &[f64], runtime: &Runtime) -> Vec<Moments> {
        let total = simd::sum(r);
        let weighted_rows = weights.values.iter().filter(|&&w| w > 0.0).count();
        let of_column = |span: Range<usize>| {
            let pivot = self
                .entries(self.onwards(span.clone(), weights.heaviest))
                .next();
            let pivot = pivot.map_or(
                0.0,
                |(row, x)| if row == weights.heaviest { x } else { 0.0 },
            );
            let (mut first, mut second, mut left, mut seen) = (0.0, 0.0, 1.0, 0);
            let (mut product, mut residual_left) = (0.0, total);
            for (row, x) in self.entries(span) {
                product += r[row] * (x - pivot);
                residual_left -= r[row];
                let w = weights.values[row];
                first += w * (x - pivot);
                second += w * (x - pivot) * (x - pivot);
                left -= w;
                seen += usize::from(w > 0.0);
            }
            // Counting tells a column with no zeros from one whose weights miss 1 by rounding.
            let (zeros, at_zeros) = if seen == weighted_rows {
                (0.0, 0.0)
            } else {
                (left, residual_left)
            };
            let sums = [
                first - zeros * pivot,
                second + zeros * pivot * pivot,
                product - at_zeros * pivot,
            ];
            Moments::around(pivot, sums, total)
        };
        let mut moments = vec![Moments::default(); self.columns()];
        let entries = ENTRY_COST * self.stored();
        runtime.for_chunks(entries, &mut moments, COLUMNS_PER_TASK, |start, moments| {
            for (span, moments) in (start..self.columns()).map(|j| self.span(j)).zip(moments) {
                if !span.is_empty() {
                    *moments = of_column(span);
                }
            }
        });
        moments
    }
}

impl<T: Element, I: SparseIndex> Design for Sparse<'_, T, I> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn columns(&self) -> usize {
        self.starts.len() - 1
    }

    fn nonzeros(&self) -> Option<usize> {
        Some(self.values.len())
    }

    fn moments(&self, weights: &[RowWeights], r: &[f64], runtime: &Runtime) -> Vec<Moments> {
        let sets = weights.iter().zip(r.chunks(self.rows));
        let mut sets = sets.map(|(&weights, r)| self.moments_under(weights, r, runtime));
        let mut all = sets.next().unwrap_or_default();
        all.extend(sets.flatten());
        all
    }

    fn correlate(&self, x: Centred, r: &[f64], out: &mut [f64], runtime: &Runtime) {
        let entries = ENTRY_COST * x.columns.len() * self.stored().div_ceil(self.columns().max(1));
        for (r, out) in r
            .chunks_exact(self.rows)
            .zip(out.chunks_exact_mut(x.columns.len().max(1)))
        {
            let total = simd::sum(r);
            runtime.for_chunks(entries, out, COLUMNS_PER_TASK, |start, out| {
                for (out, &j) in out.iter_mut().zip(&x.columns[start..]) {
                    let (stored, everywhere) = self.split_centre(x, j);
                    let terms = self
                        .entries(self.span(j))
                        .map(|(row, x)| (x - stored) * r[row]);
                    *out = terms.sum::<f64>() - everywhere * total;
                }
            });
        }
    }

    fn combine(&self, x: Centred, coefs: &[f64], out: &mut [f64], _runtime: &Runtime) {
        let mut shift = 0.0;
        for (&j, &coef) in x.columns.iter().zip(coefs) {
            let (stored, everywhere) = self.split_centre(x, j);
            shift += coef * everywhere;
            for (row, x) in self.entries(self.span(j)) {
                out[row] += coef * (x - stored);
            }
        }
        out.iter_mut().for_each(|out| *out -= shift);
    }

    fn gather(&self, x: Centred, rows: Range<usize>, out: &mut [&mut [f64]]) {
        for (&j, out) in x.columns.iter().zip(out) {
            out.fill(-x.centres[j]);
            let entries = self.entries(self.onwards(self.span(j), rows.start));
            for (row, value) in entries.take_while(|&(row, _)| row < rows.end) {
                out[row - rows.start] += value;
            }
        }
    }

    fn sparse_column(&self, column: usize) -> Option<Vec<(u32, f64)>> {
        let entries = self.entries(self.span(column));
        Some(entries.map(|(row, value)| (row as u32, value)).collect())
    }
}
