//! A matrix that lies elsewhere. Passes over it run there, and only the columns in use come here.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Centred, Dense, Design, Moments, RowWeights, Sparse};
use crate::error::{Error, Result, check_length};
use crate::runtime::Runtime;

/// A product with more columns than this that are not here runs where they are.
const MOST_FETCHED_FOR_A_PRODUCT: usize = 64;
/// Columns are fetched about this many bytes at a time.
const FETCH_BYTES: usize = 1 << 27;
const SPARSE_ENTRY_BYTES: usize = size_of::<u32>() + size_of::<f64>();

/// One column, in the type that it is stored in.
#[derive(Debug, Clone, PartialEq)]
pub enum Column {
    /// A value for each row.
    Double(Vec<f64>),
    /// A value for each row.
    Single(Vec<f32>),
    /// A value for each row.
    Signed(Vec<i8>),
    /// A value for each row.
    Unsigned(Vec<u8>),
    /// Increasing rows, and their values.
    Sparse(Vec<u32>, Vec<f64>),
}

impl Column {
    fn bytes(&self) -> usize {
        match self {
            Self::Double(values) => size_of_val(&values[..]),
            Self::Single(values) => size_of_val(&values[..]),
            Self::Signed(values) => values.len(),
            Self::Unsigned(values) => values.len(),
            Self::Sparse(rows, values) => size_of_val(&rows[..]) + size_of_val(&values[..]),
        }
    }

    /// Passes the column to `body` as a matrix.
    fn view<T>(&self, rows: usize, body: impl FnOnce(&dyn Design) -> T) -> Result<T> {
        Ok(match self {
            Self::Double(values) => body(&Dense::column_major(values, rows, 1)?),
            Self::Single(values) => body(&Dense::column_major(values, rows, 1)?),
            Self::Signed(values) => body(&Dense::column_major(values, rows, 1)?),
            Self::Unsigned(values) => body(&Dense::column_major(values, rows, 1)?),
            Self::Sparse(at, values) => {
                body(&Sparse::csc(rows, &[0, at.len() as u32], at, values)?)
            }
        })
    }
}

/// What the owner of a distant matrix does. The methods are those of [`Design`], for all columns.
pub trait Source: Sync {
    /// The numbers of rows and of columns.
    fn shape(&self) -> (usize, usize);

    /// The number of stored entries, if the storage is sparse.
    fn nonzeros(&self) -> Option<usize>;

    /// See [`Design::moments`]. The sets of weights come one after another.
    fn moments(&self, weights: &[f64], r: &[f64]) -> Result<Vec<Moments>>;

    /// `(X − centres)ᵀr`, for each of the vectors in `r` in turn.
    fn correlate(&self, centres: &[f64], r: &[f64]) -> Result<Vec<f64>>;

    /// `(X − centres)·coefs`.
    fn combine(&self, centres: &[f64], coefs: &[f64]) -> Result<Vec<f64>>;

    /// These columns, whose indices increase.
    fn fetch(&self, columns: &[usize]) -> Result<Vec<Column>>;
}

/// A [`Design`] for a [`Source`]. After any failure it reads as zeros, and [`Design::check`] fails.
///
/// ```
/// use sortedglm::{Column, Design, Error, Moments, Remote, Result, Source};
///
/// struct Unreachable;
///
/// impl Source for Unreachable {
///     fn shape(&self) -> (usize, usize) { (2, 1) }
///     fn nonzeros(&self) -> Option<usize> { None }
///     fn moments(&self, _: &[f64], _: &[f64]) -> Result<Vec<Moments>> { Err(Error::Interrupted) }
///     fn correlate(&self, _: &[f64], _: &[f64]) -> Result<Vec<f64>> { Err(Error::Interrupted) }
///     fn combine(&self, _: &[f64], _: &[f64]) -> Result<Vec<f64>> { Err(Error::Interrupted) }
///     fn fetch(&self, _: &[usize]) -> Result<Vec<Column>> { Err(Error::Interrupted) }
/// }
///
/// let x = Remote::new(Unreachable, 1 << 30);
/// x.expect(&[0]);
/// assert_eq!(x.check(), Err(Error::Interrupted));
/// ```
pub struct Remote<S> {
    source: S,
    memory: usize,
    held: Mutex<HashMap<usize, Arc<Column>>>,
    failure: OnceLock<Error>,
}

impl<S: Source> Remote<S> {
    /// The columns that are kept here may take this many bytes.
    pub fn new(source: S, memory: usize) -> Self {
        Self {
            source,
            memory,
            held: Mutex::default(),
            failure: OnceLock::new(),
        }
    }

    /// Keeps the first failure, and tries nothing after it.
    fn attempt<T>(&self, action: impl FnOnce() -> Result<T>) -> Option<T> {
        let result = self.check().and_then(|()| action());
        result
            .map_err(|error| self.failure.get_or_init(|| error))
            .ok()
    }

    fn held(&self) -> std::sync::MutexGuard<'_, HashMap<usize, Arc<Column>>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn missing(&self, columns: &[usize]) -> usize {
        let held = self.held();
        columns
            .iter()
            .filter(|column| !held.contains_key(column))
            .count()
    }

    /// The bytes of a typical column. If X is dense, no column has fewer.
    fn column_bytes(&self, held: &HashMap<usize, Arc<Column>>) -> usize {
        let bytes = match (self.nonzeros(), held.values().next()) {
            (Some(count), _) => SPARSE_ENTRY_BYTES * count / self.columns().max(1),
            (None, Some(column)) => column.bytes(),
            (None, None) => self.rows(),
        };
        bytes.max(1)
    }

    fn fetched(&self, columns: &[usize]) -> Result<Vec<Arc<Column>>> {
        let mut held = self.held();
        if !columns.iter().all(|column| held.contains_key(column)) {
            let mut wanted = columns.to_vec();
            wanted.sort_unstable();
            wanted.dedup();
            self.bring(&wanted, &mut held)?;
        }
        Ok(columns.iter().map(|column| held[column].clone()).collect())
    }

    /// Adds the `wanted` columns, which are sorted, and drops all others if memory is short.
    fn bring(&self, wanted: &[usize], held: &mut HashMap<usize, Arc<Column>>) -> Result<()> {
        let mut missing = wanted.to_vec();
        missing.retain(|column| !held.contains_key(column));
        // Every round but the last fetches some of those.
        loop {
            let each = self.column_bytes(held);
            // Sparse columns differ too much to be refused unseen.
            let to_come = if self.nonzeros().is_some() {
                0
            } else {
                each * missing.len()
            };
            let fits = |held: &HashMap<usize, Arc<Column>>| {
                held.values().map(|column| column.bytes()).sum::<usize>() + to_come <= self.memory
            };
            if !fits(held) {
                held.retain(|column, _| wanted.binary_search(column).is_ok());
            }
            if !fits(held) {
                return Err(Error::WorkingSet {
                    columns: wanted.len(),
                    memory: self.memory,
                    solved: Vec::new(),
                });
            }
            if missing.is_empty() {
                return Ok(());
            }
            let count = missing.len().min(1 + FETCH_BYTES.min(self.memory) / each);
            let batch: Vec<usize> = missing.drain(..count).collect();
            let arrived = self.source.fetch(&batch)?;
            check_length("X", arrived.len(), count, "column that was asked for")?;
            held.extend(batch.into_iter().zip(arrived.into_iter().map(Arc::new)));
        }
    }

    /// Calls `visit(place, matrix, selection)` for each selected column, as a matrix of its own.
    fn each(&self, x: Centred, mut visit: impl FnMut(usize, &dyn Design, Centred)) {
        self.attempt(|| {
            for (place, (column, &index)) in
                self.fetched(x.columns)?.iter().zip(x.columns).enumerate()
            {
                let selection = Centred {
                    columns: &[0],
                    centres: &x.centres[index..=index],
                };
                column.view(self.rows(), |matrix| visit(place, matrix, selection))?;
            }
            Ok(())
        });
    }

    fn of_length<T: Clone + Default>(
        &self,
        length: usize,
        action: impl FnOnce() -> Result<Vec<T>>,
    ) -> Vec<T> {
        let checked = || {
            let values = action()?;
            check_length("X", values.len(), length, "result of a pass").map(|()| values)
        };
        self.attempt(checked)
            .unwrap_or_else(|| vec![T::default(); length])
    }
}

impl<S: Source> Design for Remote<S> {
    fn rows(&self) -> usize {
        self.source.shape().0
    }

    fn columns(&self) -> usize {
        self.source.shape().1
    }

    fn nonzeros(&self) -> Option<usize> {
        self.source.nonzeros()
    }

    fn is_distant(&self) -> bool {
        true
    }

    fn room(&self) -> usize {
        self.memory / self.column_bytes(&self.held())
    }

    fn moments(&self, weights: &[RowWeights], r: &[f64], _runtime: &Runtime) -> Vec<Moments> {
        let joined = RowWeights::joined(weights);
        self.of_length(weights.len() * self.columns(), || {
            self.source.moments(&joined, r)
        })
    }

    fn correlate(&self, x: Centred, r: &[f64], out: &mut [f64], runtime: &Runtime) {
        let vectors = r.len() / self.rows();
        if self.missing(x.columns) == 0 {
            let width = x.columns.len();
            return self.each(x, |place, matrix, x| {
                for (r, out) in r.chunks(self.rows()).zip(out.chunks_mut(width)) {
                    matrix.correlate(x, r, &mut out[place..=place], runtime);
                }
            });
        }
        let all = self.of_length(vectors * self.columns(), || {
            self.source.correlate(x.centres, r)
        });
        let picked = all
            .chunks(self.columns())
            .flat_map(|all| x.columns.iter().map(|&j| all[j]));
        out.iter_mut().zip(picked).for_each(|(out, sum)| *out = sum);
    }

    fn combine(&self, x: Centred, coefs: &[f64], out: &mut [f64], runtime: &Runtime) {
        if self.missing(x.columns) <= MOST_FETCHED_FOR_A_PRODUCT {
            return self.each(x, |place, matrix, x| {
                matrix.combine(x, &coefs[place..=place], out, runtime)
            });
        }
        let mut padded = vec![0.0; self.columns()];
        x.columns
            .iter()
            .zip(coefs)
            .for_each(|(&j, &coef)| padded[j] = coef);
        crate::simd::add_scaled(
            out,
            1.0,
            &self.of_length(self.rows(), || self.source.combine(x.centres, &padded)),
        );
    }

    fn gather(&self, x: Centred, rows: Range<usize>, out: &mut [&mut [f64]]) {
        self.each(x, |place, matrix, x| {
            matrix.gather(x, rows.clone(), &mut out[place..=place])
        });
    }

    fn expect(&self, columns: &[usize]) {
        self.attempt(|| self.fetched(columns));
    }

    fn sparse_column(&self, column: usize) -> Option<Vec<(u32, f64)>> {
        self.nonzeros()?;
        self.attempt(|| {
            self.fetched(&[column])?[0].view(self.rows(), |matrix| matrix.sparse_column(0))
        })?
    }

    fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}
