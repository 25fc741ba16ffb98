//! Losses: half the unit deviance, as a weighted mean over rows. They see the linear predictor η
//! and y, never X. η is n × K, stored class after class; K is 1 except for the multinomial.

mod binomial;
mod curvature;
mod elementwise;
mod gamma;
mod gaussian;
mod multinomial;
mod poisson;

pub(crate) use curvature::Curvature;

use crate::error::{Result, check_each, ensure};
use elementwise::Elementwise;

/// Losses are summed this many rows at a time. One running sum of repeated terms would gather more
/// rounding error than a step may gain.
const SUM_CHUNK: usize = 512;

/// The intercepts' Hessian takes n·K² operations. So many classes usually mean a numeric y.
const MAX_CLASSES: usize = 1000;

/// The distribution of y, with its link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Family {
    /// Least squares.
    #[default]
    Gaussian,
    /// Logistic regression: y is 0 or 1, or a proportion.
    Binomial,
    /// Softmax regression with a coefficient vector for every class: y is 0, 1, … `classes − 1`.
    Multinomial {
        /// The number of classes.
        classes: usize,
    },
    /// Counts, with a log link.
    Poisson,
    /// Positive values, with a log link.
    Gamma,
}

impl Family {
    /// K, the number of linear predictors.
    pub fn outputs(self) -> usize {
        match self {
            Self::Multinomial { classes } => classes,
            _ => 1,
        }
    }

    /// Whether y is a class, so that the loss can fall to zero as coefficients grow for ever.
    pub(crate) fn is_classification(self) -> bool {
        matches!(self, Self::Binomial | Self::Multinomial { .. })
    }

    /// Checks that a finite y is in the family's range.
    pub(crate) fn check_response(self, y: &[f64]) -> Result<()> {
        match self {
            Self::Gaussian => Ok(()),
            Self::Binomial => check_each("y", y, "from 0 to 1 for the binomial family", |y| {
                (0.0..=1.0).contains(&y)
            }),
            Self::Poisson => {
                check_each("y", y, "non-negative for the Poisson family", |y| y >= 0.0)
            }
            Self::Gamma => check_each("y", y, "positive for the gamma family", |y| y > 0.0),
            Self::Multinomial { classes } => {
                ensure!(
                    (2..=MAX_CLASSES).contains(&classes),
                    "y",
                    "must have from 2 to {MAX_CLASSES} classes, but has {classes}"
                );
                let requirement = format!("a whole number below {classes}");
                check_each("y", y, &requirement, |y| {
                    y >= 0.0 && y < classes as f64 && y.fract() == 0.0
                })
            }
        }
    }

    /// The loss for a checked y, with weights that sum to one.
    pub(crate) fn loss(self, y: Vec<f64>, weights: Vec<f64>) -> Box<dyn Loss> {
        match self {
            Self::Gaussian => Box::new(Elementwise::<gaussian::Gaussian>::new(y, weights)),
            Self::Binomial => Box::new(Elementwise::<binomial::Binomial>::new(y, weights)),
            Self::Poisson => Box::new(Elementwise::<poisson::Poisson>::new(y, weights)),
            Self::Gamma => Box::new(Elementwise::<gamma::Gamma>::new(y, weights)),
            Self::Multinomial { classes } => {
                Box::new(multinomial::Multinomial::new(&y, classes, weights))
            }
        }
    }

    /// Replaces the linear predictor, stored class after class, by the mean or the probabilities.
    ///
    /// ```
    /// let mut eta = [0.0];
    /// sortedglm::Family::Binomial.inverse_link(&mut eta);
    /// assert_eq!(eta, [0.5]);
    /// ```
    pub fn inverse_link(self, eta: &mut [f64]) {
        match self {
            Self::Gaussian => {}
            Self::Binomial => eta
                .iter_mut()
                .for_each(|eta| *eta = 1.0 / (1.0 + (-*eta).exp())),
            Self::Poisson | Self::Gamma => eta.iter_mut().for_each(|eta| *eta = eta.exp()),
            Self::Multinomial { classes } => {
                multinomial::softmax(eta, classes);
            }
        }
    }
}

/// A convex loss of η.
pub(crate) trait Loss: Sync {
    /// The row weights, which sum to one.
    fn weights(&self) -> &[f64];

    /// The loss. Writes its gradient to `residual` and its Hessian to `curvature`.
    fn evaluate(&self, eta: &[f64], residual: &mut [f64], curvature: &mut Curvature) -> f64;

    /// Each row's loss, without its weight. It is finite where the weight is zero.
    fn by_row(&self, eta: &[f64]) -> Vec<f64>;

    /// The Fenchel–Young gap `F(η) + F*(θ) − θ·η` at `θ = shrink·∇F(η)`, for `0 ≤ shrink < 1`.
    fn conjugate_gap(&self, eta: &[f64], shrink: f64) -> f64;

    /// Intercepts that fit y alone, or are close to it if there is an offset.
    fn null_intercepts(&self, offset: Option<&[f64]>) -> Vec<f64>;

    /// The size of the numbers whose difference is a row's residual, which sets its rounding error.
    fn magnitude(&self) -> f64;

    /// Whether a loss this low proves that every row is on its own class's side.
    fn separates(&self, _loss: f64) -> bool {
        false
    }

    /// Whether the curvature does not depend on η.
    fn is_quadratic(&self) -> bool {
        false
    }
}

/// A row on the wrong side costs at least its weight times log 2.
fn below_one_mistake(loss: f64, weights: &[f64]) -> bool {
    weights
        .iter()
        .all(|&w| w == 0.0 || loss < w * std::f64::consts::LN_2)
}

/// x·log x, which is zero at zero.
#[inline(always)]
fn x_log_x(x: f64) -> f64 {
    x * crate::simd::ln(x.max(f64::MIN_POSITIVE))
}
