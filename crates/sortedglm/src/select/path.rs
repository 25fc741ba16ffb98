//! Warm-started paths over decreasing α.

use crate::error::{Result, check_all_non_negative, ensure};
use crate::model::Setup;
use crate::solver::{Solution, Solver, Status, alpha_for_pull};
use crate::{Data, Fit, Model, Runtime};

/// The most values of α in one path.
const MAX_ALPHAS: usize = 100_000;

/// The values of α along a path.
#[derive(Debug, Clone, PartialEq)]
pub enum Grid {
    /// A geometric grid from the α at which the model is just empty. It ends early once the model
    /// saturates: it explains 99.9% of the deviance, or has as many clusters as the data allow.
    Automatic {
        /// The most values.
        count: usize,
        /// The last α over the first. `None` lowers the threshold for entry to 1/100 if there are
        /// more coefficients than observations, and otherwise to 1/10,000.
        min_ratio: Option<f64>,
    },
    /// All of these, in decreasing order.
    Given(Vec<f64>),
}

impl Default for Grid {
    fn default() -> Self {
        Self::Automatic {
            count: 100,
            min_ratio: None,
        }
    }
}

impl Grid {
    fn validate(&self) -> Result<()> {
        let count = match *self {
            Self::Automatic { count, min_ratio } => {
                let ratio = min_ratio.unwrap_or(0.5);
                ensure!(
                    ratio > 0.0 && ratio < 1.0,
                    "alpha_min_ratio",
                    "must be strictly between 0 and 1, but is {ratio:?}"
                );
                count
            }
            Self::Given(ref alphas) => {
                check_all_non_negative("alphas", alphas)?;
                alphas.len()
            }
        };
        ensure!(
            (1..=MAX_ALPHAS).contains(&count),
            "alphas",
            "must have from 1 to {MAX_ALPHAS} values, but has {count}"
        );
        Ok(())
    }

    fn values(&self, setup: &Setup, alpha_max: f64) -> Vec<f64> {
        match *self {
            Self::Automatic { count, min_ratio } => {
                // Where nothing can enter, any α gives the same model.
                if alpha_max == 0.0 {
                    return vec![1.0];
                }
                let ratio = min_ratio.unwrap_or_else(|| default_ratio(setup));
                let share = |index: usize| index as f64 / (count - 1).max(1) as f64;
                (0..count)
                    .map(|index| alpha_max * ratio.powf(share(index)))
                    .collect()
            }
            Self::Given(ref alphas) => {
                let mut alphas = alphas.clone();
                alphas.sort_by(|a, b| b.total_cmp(a));
                alphas
            }
        }
    }
}

fn default_ratio(setup: &Setup) -> f64 {
    let is_wide = setup.observations < setup.problem.design.live.len() as f64;
    let first = setup.problem.largest_null_gradient;
    let level = |pull| alpha_for_pull(setup.terms.penalty, pull, setup.curvature());
    level(first * if is_wide { 1e-2 } else { 1e-4 }) / level(first)
}

fn is_saturated(setup: &Setup, solution: &Solution) -> bool {
    let problem = &setup.problem;
    let rows = problem
        .loss
        .weights()
        .iter()
        .filter(|&&weight| weight > 0.0)
        .count();
    let equations = setup.observations.max(rows as f64) * problem.equations_per_row();
    setup.is_all_but_perfect(solution)
        || (solution.pattern.len() + problem.free.len()) as f64 >= equations
        || solution.status == Status::Separated
}

/// Passes each solution to `visit`.
pub(super) fn follow(setup: &Setup, grid: &Grid, mut visit: impl FnMut(&Solution)) -> Result<()> {
    grid.validate()?;
    let mut solver = Solver::new(&setup.problem, &setup.terms);
    solver.follow(
        &grid.values(setup, solver.alpha_max),
        setup.model.tol,
        setup.model.max_iter,
        |solution| {
            let ends = matches!(grid, Grid::Automatic { .. }) && is_saturated(setup, &solution);
            visit(&setup.relaxed(solution)?);
            Ok(!ends)
        },
    )
}

impl Model {
    /// Fits along decreasing α, starting each fit from the one before.
    ///
    /// ```
    /// use sortedglm::{Data, Dense, Grid, Model, Runtime};
    ///
    /// let x = Dense::column_major(&[1.0, 2.0, 3.0, 4.0, 1.0, 0.0, 0.0, 1.0], 4, 2)?;
    /// let data = Data::new(&x, &[1.0, 2.5, 2.5, 5.0]);
    /// let path = Model::default().path(data, &Grid::default(), &Runtime::default())?;
    /// assert!(path[0].terms.is_empty() && !path[1].terms.is_empty());
    /// # Ok::<(), sortedglm::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Model::fit`], or if the grid is invalid.
    pub fn path(&self, data: Data, grid: &Grid, runtime: &Runtime) -> Result<Vec<Fit>> {
        let setup = Setup::new(self, data, runtime)?;
        let mut fits = Vec::new();
        follow(&setup, grid, |solution| fits.push(setup.report(solution)))
            .map_err(|error| error.after(&mut fits))?;
        match setup.remedy(&fits) {
            Some(model) => model.path(data, grid, runtime),
            None => Ok(fits),
        }
    }
}
