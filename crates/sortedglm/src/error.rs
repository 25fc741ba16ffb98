//! The crate's error type, and the checks on numbers that every entry point shares.

/// The largest magnitude accepted in any input, so that squares and their sums stay finite.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// Why a call gave no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is outside its domain.
    #[error("{argument} {problem}")]
    Invalid {
        /// The argument's name.
        argument: &'static str,
        /// What is wrong with it, and where.
        problem: String,
    },
    /// The columns that a fit needs from a [`Remote`](crate::Remote) matrix exceed its memory.
    #[error("the working set of {columns} columns does not fit in {memory} bytes")]
    WorkingSet {
        /// How many columns were needed.
        columns: usize,
        /// The limit.
        memory: usize,
        /// The part of the path that was solved before.
        solved: Vec<crate::Fit>,
    },
    /// The caller's interrupt callback asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// A working set's error takes the fits that were solved before it.
    pub(crate) fn after(mut self, fits: &mut Vec<crate::Fit>) -> Self {
        if let Self::WorkingSet { solved, .. } = &mut self {
            *solved = std::mem::take(fits);
        }
        self
    }
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] from the enclosing function unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $argument:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid {
                argument: $argument,
                problem: format!($($problem)+),
            });
        }
    };
}
pub(crate) use ensure;

/// False for NaN too.
#[inline(always)]
pub(crate) fn in_range(value: f64) -> bool {
    value.abs() <= MAX_MAGNITUDE
}

/// Checks every value with `allowed`; the error names the first that fails.
pub(crate) fn check_each(
    argument: &'static str,
    values: &[f64],
    requirement: &str,
    allowed: impl Fn(f64) -> bool,
) -> Result<()> {
    // Without an early exit the loop vectorises.
    if crate::simd::vectorized(|| values.iter().fold(true, |all, &v| all & allowed(v))) {
        return Ok(());
    }
    for (index, &value) in values.iter().enumerate() {
        ensure!(
            allowed(value),
            argument,
            "must be {requirement}, but {argument}[{index}] is {value:?}"
        );
    }
    Ok(())
}

pub(crate) fn check_finite(argument: &'static str, values: &[f64]) -> Result<()> {
    let requirement = "finite (no NaN or inf) and at most 1e100 in size";
    check_each(argument, values, requirement, in_range)
}

pub(crate) fn check_length(
    argument: &'static str,
    actual: usize,
    expected: usize,
    one_per: &str,
) -> Result<()> {
    ensure!(
        actual == expected,
        argument,
        "must have {expected} values, one per {one_per}, but has {actual}"
    );
    Ok(())
}

pub(crate) fn check_positive(argument: &'static str, value: f64) -> Result<()> {
    ensure!(
        value > 0.0 && in_range(value),
        argument,
        "must be positive and finite, but is {value:?}"
    );
    Ok(())
}

pub(crate) fn check_non_negative(argument: &'static str, value: f64) -> Result<()> {
    ensure!(
        value >= 0.0 && in_range(value),
        argument,
        "must be non-negative and finite, but is {value:?}"
    );
    Ok(())
}

pub(crate) fn check_all_non_negative(argument: &'static str, values: &[f64]) -> Result<()> {
    check_each(argument, values, "non-negative and finite", |value| {
        value >= 0.0 && in_range(value)
    })
}
