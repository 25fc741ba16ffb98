//! A matrix in blocks on other machines: the kernels that they run, and the calls that reach them.

use std::sync::{Arc, OnceLock};

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use sortedglm::{Centred, Column, Error, Moments, Remote, RowWeights, Runtime, Source};

use crate::arguments::{Matrix, Vector};

type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// Runs a kernel on all the columns of one block, on this thread and without the GIL.
fn on_block<'py>(
    py: Python<'py>,
    block: &Matrix,
    kernel: impl FnOnce(&dyn sortedglm::Design, &[usize], &Runtime) -> Vec<f64> + Send,
) -> PyResult<Floats<'py>> {
    let x = &*block.design()?;
    let values = py.detach(|| {
        kernel(
            x,
            &(0..x.columns()).collect::<Vec<_>>(),
            &Runtime::default().threads(1),
        )
    });
    Ok(PyArray1::from_vec(py, values))
}

/// Each column's mean, variance and product in turn.
#[pyfunction]
pub fn block_moments<'py>(
    py: Python<'py>,
    block: Matrix,
    weights: Vector,
    r: Vector,
) -> PyResult<Floats<'py>> {
    let (weights, r) = (weights.as_slice()?, r.as_slice()?);
    on_block(py, &block, |x, _, runtime| {
        let moments = x
            .moments(&[RowWeights::new(weights)], r, runtime)
            .into_iter();
        moments
            .flat_map(|m| [m.mean, m.variance, m.product])
            .collect()
    })
}

#[pyfunction]
pub fn block_correlate<'py>(
    py: Python<'py>,
    block: Matrix,
    centres: Vector,
    r: Vector,
) -> PyResult<Floats<'py>> {
    let (centres, r) = (centres.as_slice()?, r.as_slice()?);
    on_block(py, &block, |x, columns, runtime| {
        let mut out = vec![0.0; r.len() / x.rows() * x.columns()];
        x.correlate(Centred { columns, centres }, r, &mut out, runtime);
        out
    })
}

#[pyfunction]
pub fn block_combine<'py>(
    py: Python<'py>,
    block: Matrix,
    centres: Vector,
    coefs: Vector,
) -> PyResult<Floats<'py>> {
    let (centres, coefs) = (centres.as_slice()?, coefs.as_slice()?);
    on_block(py, &block, |x, columns, runtime| {
        let mut out = vec![0.0; x.rows()];
        x.combine(Centred { columns, centres }, coefs, &mut out, runtime);
        out
    })
}

/// A `sortedglm._blocks.BlockMatrix`.
pub struct BlocksArg {
    shape: (usize, usize),
    nonzeros: Option<usize>,
    memory: usize,
    object: Py<PyAny>,
}

impl FromPyObject<'_, '_> for BlocksArg {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self {
            shape: object.getattr("shape")?.extract()?,
            nonzeros: object.getattr("nonzeros")?.extract()?,
            memory: object.getattr("memory")?.extract()?,
            object: object.to_owned().unbind(),
        })
    }
}

impl BlocksArg {
    /// The first exception of any call is left in `raised`.
    pub fn design(&self, raised: Arc<OnceLock<PyErr>>) -> Remote<Calls<'_>> {
        Remote::new(
            Calls {
                blocks: self,
                raised,
            },
            self.memory,
        )
    }
}

pub struct Calls<'a> {
    blocks: &'a BlocksArg,
    raised: Arc<OnceLock<PyErr>>,
}

#[derive(FromPyObject)]
enum ColumnArg<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
    Signed(PyReadonlyArray1<'py, i8>),
    Unsigned(PyReadonlyArray1<'py, u8>),
    Sparse(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>),
}

impl ColumnArg<'_> {
    fn get(self) -> PyResult<Column> {
        Ok(match self {
            Self::Double(values) => Column::Double(values.to_vec()?),
            Self::Single(values) => Column::Single(values.to_vec()?),
            Self::Signed(values) => Column::Signed(values.to_vec()?),
            Self::Unsigned(values) => Column::Unsigned(values.to_vec()?),
            Self::Sparse(rows, values) => Column::Sparse(rows.to_vec()?, values.to_vec()?),
        })
    }
}

impl Calls<'_> {
    fn call<T>(&self, body: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> sortedglm::Result<T> {
        Python::attach(|py| body(self.blocks.object.bind(py))).map_err(|exception| {
            self.raised.get_or_init(|| exception);
            Error::Interrupted
        })
    }

    fn pass(&self, method: &str, a: &[f64], b: &[f64]) -> sortedglm::Result<Vec<f64>> {
        self.call(|source| {
            let arguments = (
                PyArray1::from_slice(source.py(), a),
                PyArray1::from_slice(source.py(), b),
            );
            Ok(source
                .call_method1(method, arguments)?
                .extract::<Vector>()?
                .to_vec()?)
        })
    }
}

impl Source for Calls<'_> {
    fn shape(&self) -> (usize, usize) {
        self.blocks.shape
    }

    fn nonzeros(&self) -> Option<usize> {
        self.blocks.nonzeros
    }

    fn moments(&self, weights: &[f64], r: &[f64]) -> sortedglm::Result<Vec<Moments>> {
        let values = self.pass("moments", weights, r)?;
        let triples = values.as_chunks().0.iter();
        Ok(triples
            .map(|&[mean, variance, product]| Moments {
                mean,
                variance,
                product,
            })
            .collect())
    }

    fn correlate(&self, centres: &[f64], r: &[f64]) -> sortedglm::Result<Vec<f64>> {
        self.pass("correlate", centres, r)
    }

    fn combine(&self, centres: &[f64], coefs: &[f64]) -> sortedglm::Result<Vec<f64>> {
        self.pass("combine", centres, coefs)
    }

    fn fetch(&self, columns: &[usize]) -> sortedglm::Result<Vec<Column>> {
        self.call(|source| {
            let arrived: Vec<ColumnArg> = source.call_method1("fetch", (columns,))?.extract()?;
            arrived.into_iter().map(ColumnArg::get).collect()
        })
    }
}
