//! Dense copies of a subset's columns, in either precision.

use faer::Col;

use crate::runtime::Runtime;
use crate::simd::{self, Real};

const TASK_ROWS: usize = 2048;
const TASK_COLUMNS: usize = 256;

/// A column by position, with its class. It is empty if it is held in another form.
#[derive(Default)]
pub(crate) struct Copies<T> {
    columns: Vec<(usize, Col<T>)>,
    /// The positions of each class's columns.
    by_class: Vec<Vec<usize>>,
}

impl<T: Real> Copies<T> {
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    /// Keeps the positions marked in `keep`.
    pub fn retain(&mut self, keep: &[bool]) {
        let columns = std::mem::take(&mut self.columns).into_iter().zip(keep);
        self.by_class.iter_mut().for_each(Vec::clear);
        for ((class, column), _) in columns.filter(|&(_, &keep)| keep) {
            self.push(class, column);
        }
    }

    pub fn push(&mut self, class: usize, column: Col<T>) {
        if column.nrows() > 0 {
            self.by_class
                .resize(self.by_class.len().max(class + 1), Vec::new());
            self.by_class[class].push(self.columns.len());
        }
        self.columns.push((class, column));
    }

    #[inline]
    pub fn column(&self, position: usize) -> &[T] {
        let column = self.columns[position].1.as_ref().try_as_col_major();
        column.map_or(&[], |column| column.as_slice())
    }

    /// The columns from `first` on, to be filled in.
    pub fn columns_mut(&mut self, first: usize) -> impl Iterator<Item = &mut [T]> {
        self.columns[first..]
            .iter_mut()
            .filter_map(|(_, column)| Some(column.as_mut().try_as_col_major_mut()?.as_slice_mut()))
    }

    /// `out += A·coefs·scale`. A class's block of `out` is as long as a column.
    pub fn combine(&self, coefs: &[f64], scale: f64, out: &mut [T], runtime: &Runtime) {
        for (class, positions) in self.by_class.iter().enumerate() {
            // Without a branch, since which are zero cannot be predicted.
            let (mut used, mut count) = (positions.clone(), 0);
            for &position in positions {
                used[count] = position;
                count += usize::from(coefs[position] != 0.0);
            }
            let rows = positions
                .first()
                .map_or(0, |&first| self.column(first).len());
            let out = &mut out[class * rows..][..rows];
            runtime.for_chunks(rows * count, out, TASK_ROWS, |top, out| {
                let term = |&at: &usize| (&self.column(at)[top..], T::rounded(scale * coefs[at]));
                simd::add_columns(out, &used[..count].iter().map(term).collect::<Vec<_>>());
            });
        }
    }

    /// `out = Aᵀr·scale`, at these columns' positions.
    pub fn correlate(&self, r: &[T], scale: f64, out: &mut [f64], runtime: &Runtime) {
        for (class, positions) in self.by_class.iter().enumerate() {
            let columns: Vec<&[T]> = positions.iter().map(|&at| self.column(at)).collect();
            let rows = columns.first().map_or(0, |column| column.len());
            let (r, mut dots) = (
                &r[class * rows..][..rows],
                vec![T::default(); columns.len()],
            );
            runtime.for_chunks(rows * dots.len(), &mut dots, TASK_COLUMNS, |first, dots| {
                simd::dot_columns(&columns[first..][..dots.len()], r, dots);
            });
            for (&position, dot) in positions.iter().zip(dots) {
                out[position] = scale * dot.into();
            }
        }
    }
}
