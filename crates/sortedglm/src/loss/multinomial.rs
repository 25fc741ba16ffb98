//! `log Σₖ e^ηₖ − η_y`, with no reference class.

use super::{Curvature, Loss, SUM_CHUNK};
use crate::simd::{self, exp, ln};

/// The share given at first to a class that has no weight.
const ABSENT_SHARE: f64 = 1e-15;

pub(super) struct Multinomial {
    labels: Vec<usize>,
    classes: usize,
    weights: Vec<f64>,
}

/// Replaces η by probabilities, and returns each row's `log Σₖ e^ηₖ`.
pub(super) fn softmax(eta: &mut [f64], classes: usize) -> Vec<f64> {
    let rows = eta.len() / classes.max(1);
    if rows == 0 {
        return Vec::new();
    }
    let mut largest = vec![f64::NEG_INFINITY; rows];
    let mut total = vec![0.0; rows];
    for eta in eta.chunks_exact(rows) {
        simd::update(&mut largest, eta, f64::max);
    }
    for eta in eta.chunks_exact_mut(rows) {
        simd::update(
            eta,
            &largest,
            #[inline(always)]
            |eta, largest| exp(eta - largest),
        );
        simd::add_scaled(&mut total, 1.0, eta);
    }
    for eta in eta.chunks_exact_mut(rows) {
        simd::update(eta, &total, |share, total| share / total);
    }
    simd::update(
        &mut largest,
        &total,
        #[inline(always)]
        |largest, total| largest + ln(total),
    );
    largest
}

impl Multinomial {
    pub fn new(y: &[f64], classes: usize, weights: Vec<f64>) -> Self {
        Self {
            labels: y.iter().map(|&y| y as usize).collect(),
            classes,
            weights,
        }
    }

    /// Each row with its weight and the place of its own class in η.
    fn observed(&self) -> impl Iterator<Item = (usize, f64, usize)> {
        let rows = self.labels.iter().zip(&self.weights).enumerate();
        rows.map(|(row, (label, &w))| (row, w, label * self.labels.len() + row))
    }
}

impl Loss for Multinomial {
    fn weights(&self) -> &[f64] {
        &self.weights
    }

    fn evaluate(&self, eta: &[f64], residual: &mut [f64], curvature: &mut Curvature) -> f64 {
        curvature.rows = self.labels.len();
        eta.clone_into(&mut curvature.probabilities);
        let mut losses = softmax(&mut curvature.probabilities, self.classes);
        curvature.diagonal.clone_from(&curvature.probabilities);
        for diagonal in curvature.diagonal.chunks_exact_mut(curvature.rows) {
            simd::update(diagonal, &self.weights, |p, w| p * w);
        }
        residual.copy_from_slice(&curvature.diagonal);
        for (row, w, own) in self.observed() {
            residual[own] -= w;
            losses[row] -= eta[own];
        }
        let chunks = losses.chunks(SUM_CHUNK).zip(self.weights.chunks(SUM_CHUNK));
        chunks
            .map(|(losses, weights)| simd::dot(losses, weights))
            .sum()
    }

    fn by_row(&self, eta: &[f64]) -> Vec<f64> {
        let log_total = softmax(&mut eta.to_vec(), self.classes);
        self.observed()
            .map(|(row, _, own)| log_total[row] - eta[own])
            .collect()
    }

    /// The Kullback–Leibler divergence from `shrink·p + (1 − shrink)·y` to p.
    fn conjugate_gap(&self, eta: &[f64], shrink: f64) -> f64 {
        let mut probabilities = eta.to_vec();
        let log_total = softmax(&mut probabilities, self.classes);
        let others = super::x_log_x(shrink);
        self.observed().fold(0.0, |gap, (row, w, own)| {
            let p = probabilities[own];
            let moved = shrink * p + (1.0 - shrink);
            gap + w * ((1.0 - p) * others + moved * (ln(moved) + log_total[row] - eta[own]))
        })
    }

    fn null_intercepts(&self, _offset: Option<&[f64]>) -> Vec<f64> {
        let mut shares = vec![0.0; self.classes];
        for (&label, w) in self.labels.iter().zip(&self.weights) {
            shares[label] += w;
        }
        shares
            .iter()
            .map(|share| share.max(ABSENT_SHARE).ln())
            .collect()
    }

    fn separates(&self, loss: f64) -> bool {
        super::below_one_mistake(loss, &self.weights)
    }

    fn magnitude(&self) -> f64 {
        1.0
    }
}
