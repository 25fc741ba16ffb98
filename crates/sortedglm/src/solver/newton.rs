//! Proximal Newton steps on the working set. Least squares needs one.
//!
//! A step that the loss rejects is solved again with a stiffer model. Shortening it instead would
//! break its ties, and between two nonconvex solutions the objective may be higher than at either.

use super::regularizer::Iterate;
use super::subproblem::Subproblem;
use super::{Scope, Solver, cost};
use crate::error::Result;
use crate::penalty::{Shape, with_shape};
use crate::simd;

/// A step must achieve this share of what the model promised.
const SUFFICIENT_GAIN: f64 = 0.01;
const MAX_DAMPING: f64 = 1e12;
/// A Gram matrix with old weights is kept while each step cuts the certificate to this share.
const FAST_CONTRACTION: f64 = 0.3;
/// This many steps without a better certificate or objective mean that rounding has won.
const IDLE_STEPS: usize = 4;
/// Below this certificate the gradient has all but vanished, and η should no longer move.
const VANISHED: f64 = 1e-5;

#[derive(PartialEq)]
enum Drift {
    None,
    /// η moved by whole units, as it does for ever if only some rows are separated.
    Leaping,
    /// Every row is classified correctly, so that scaling up always gains.
    Separating,
}

#[derive(Default)]
pub(super) struct State {
    damping: f64,
    /// Whether the Hessian's weights are from an earlier point.
    stale: bool,
    /// Whether the last step gained little.
    slow: bool,
    pub separated: bool,
    /// Whether to take one more step once the tolerance is met.
    pub polishes: bool,
}

impl State {
    /// Has the next step weigh the Hessian afresh.
    pub fn outdate_weights(&mut self) {
        (self.stale, self.slow) = (true, true);
    }

    /// Starts on a new α.
    pub fn begin(&mut self) {
        (self.damping, self.separated) = (1.0, false);
    }
}

impl Solver<'_> {
    pub(super) fn solve_working_set(&mut self, tolerance: f64) -> Result<()> {
        if self.problem.loss.is_quadratic() {
            let target = self.solve_model(tolerance)?;
            // Single precision may be too little for collinear columns.
            let ceiling = if self.hessian.is_single() {
                self.at.objective()
            } else {
                f64::INFINITY
            };
            let moves = target.beta != self.at.beta;
            if !self.try_point(target, ceiling) && moves {
                self.hessian.sharpen();
            }
            return Ok(());
        }
        self.update_working_gradient();
        // A ray, or a lower α, can leave the rows separated with no gradient left to show it.
        if self.problem.loss.separates(self.prediction.loss) && self.drift() == Drift::Separating {
            self.newton.separated = true;
            return Ok(());
        }
        let (mut certificate, mut idle) = (self.certify(Scope::WorkingSet), 0);
        let (mut best_certificate, mut best_objective) = (certificate, self.at.objective());
        let mut polishes = self.newton.polishes;
        while self.pace.iterations_left > 0
            && idle < IDLE_STEPS
            && self.newton.damping < MAX_DAMPING
        {
            self.refresh_weights();
            // Far from the solution the model is not worth solving exactly, unless that is cheap.
            let is_cheap = !self.problem.is_small()
                && 30.0 * self.hessian.iteration_cost_at(self.at.beta.len()) < self.step_cost();
            let share = if is_cheap { 3e-4 } else { 0.05 };
            let model_tolerance = tolerance.max(share * certificate.min(1.0));
            let target = self.solve_model(model_tolerance)?;
            if target.beta == self.at.beta {
                break;
            }
            let before = self.at.objective();
            if !self.try_point(
                target.clone(),
                before - SUFFICIENT_GAIN * (before - target.objective().max(0.0)),
            ) {
                if !self.newton.stale {
                    self.newton.damping *= 3.0;
                }
                self.newton.slow = true;
                continue;
            }
            self.newton.damping = (self.newton.damping / 3.0).max(1.0);
            self.update_working_gradient();
            let previous = std::mem::replace(&mut certificate, self.certify(Scope::WorkingSet));
            self.newton.slow = certificate > FAST_CONTRACTION * previous;
            let drift = self.drift();
            self.newton.separated = drift == Drift::Separating
                || (drift == Drift::Leaping && previous.max(certificate) < VANISHED);
            // A leap may be the last real step or the first of endless ones. The next will tell.
            let is_done =
                certificate <= tolerance && !(drift == Drift::Leaping && certificate < VANISHED);
            if self.newton.separated || (is_done && !std::mem::take(&mut polishes)) {
                break;
            }
            self.newton.slow |= is_done;
            // Against the best so far, since rounding can make the steps cycle.
            let objective = self.at.objective();
            let progress = certificate < 0.9 * best_certificate
                || objective < best_objective - 10.0 * self.problem.loss_rounding(objective);
            best_certificate = best_certificate.min(certificate);
            best_objective = best_objective.min(objective);
            idle = if progress { 0 } else { idle + 1 };
        }
        Ok(())
    }

    /// The time of a Newton step, apart from solving its model.
    pub(super) fn step_cost(&self) -> f64 {
        let per_row = if self.problem.loss.is_quadratic() {
            30
        } else {
            120
        };
        cost::pass(3 * self.hessian.subset.entries + per_row * self.prediction.eta.len())
    }

    fn refresh_weights(&mut self) {
        let is_dear = !self.problem.is_small()
            && self.hessian.has_gram()
            && self.hessian.gram_cost() > self.step_cost();
        if self.newton.stale && (self.newton.slow || !is_dear) {
            self.hessian.reweight(&self.prediction.curvature);
            self.newton.stale = false;
        }
    }

    pub(super) fn solve_model(&mut self, tolerance: f64) -> Result<Iterate> {
        let is_opening = std::mem::take(&mut self.is_opening);
        let (alpha, allowed) = (self.penalizer.alpha, self.pace.iterations_left);
        self.hessian.expect(self.pace.recent);
        let mut subproblem = Subproblem {
            criterion: self.criterion(),
            is_eager: self.problem.is_small() && !self.is_convex(),
            hessian: &mut self.hessian,
            damping: self.newton.damping,
            regularizer: self.penalizer.working(),
            pace: &mut self.pace,
            at: self.at.clone(),
        };
        let foreseen = is_opening.then(|| self.beta_trend.at(alpha)).flatten();
        subproblem.solve(tolerance, foreseen)?;
        if subproblem.lacks_precision() {
            // For good, so this does not recur.
            self.hessian.sharpen();
            return self.solve_model(tolerance);
        }
        let at = subproblem.at;
        self.pace.recent = 0.5 * (self.pace.recent + (allowed - self.pace.iterations_left) as f64);
        Ok(at)
    }

    /// Moves to `target`'s coefficients if the true objective there is at most `ceiling`. The
    /// gradient is then out of date.
    pub(super) fn try_point(&mut self, target: Iterate, ceiling: f64) -> bool {
        if target.beta == self.at.beta {
            return false;
        }
        let mut change = target.beta.clone();
        simd::add_scaled(&mut change, -1.0, &self.at.beta);
        self.trial.free.clone_from(&self.prediction.free);
        for (free, response) in self
            .trial
            .free
            .iter_mut()
            .zip(self.hessian.free_response(&change))
        {
            *free -= response;
        }
        self.hessian
            .subset
            .combine(&target.beta, &mut self.trial.eta, self.problem.runtime);
        self.problem.complete(&mut self.trial);
        let ridge_term = 0.5 * self.penalizer.terms.ridge * simd::dot(&target.beta, &target.beta);
        let smooth = self.trial.loss + ridge_term;
        if !(smooth.is_finite()
            && smooth + target.penalty <= ceiling + self.problem.loss_rounding(ceiling))
        {
            return false;
        }
        std::mem::swap(&mut self.prediction, &mut self.trial);
        self.at = Iterate { smooth, ..target };
        (self.all_is_current, self.newton.stale) = (false, true);
        true
    }

    fn update_working_gradient(&mut self) {
        let (subset, design) = (&self.hessian.subset, &self.problem.design);
        if self.all_is_current || subset.len() == design.variables() {
            return self.update_all();
        }
        subset.correlate(
            &self.prediction.residual,
            &mut self.at.gradient,
            self.problem.runtime,
        );
        simd::add_scaled(
            &mut self.at.gradient,
            self.penalizer.terms.ridge,
            &self.at.beta,
        );
    }

    /// The proximal gradient step that the certificate measures. If the loss rejects it, then the
    /// estimate of the Lipschitz constant was too low.
    pub(super) fn take_plain_step(&mut self) {
        let mut regularizer = self.penalizer.working();
        let step = regularizer.allowed(self.pace.lipschitz.recip());
        let mut target = self.at.clone();
        target.penalty = regularizer
            .step(&self.at.beta, &self.at.gradient, step, &mut target.beta)
            .0;
        if target.beta == self.at.beta {
            return;
        }
        let mut change = target.beta.clone();
        simd::add_scaled(&mut change, -1.0, &self.at.beta);
        let ridge_term = 0.5 * self.hessian.ridge * simd::dot(&target.beta, &target.beta);
        if self.try_point(target, self.at.objective()) {
            self.update_working_gradient();
        } else {
            let rise = self.trial.loss + ridge_term - self.at.smooth;
            self.pace.reject(&change, &self.at.gradient, rise);
        }
    }

    /// Looks at the last step for coefficients that the penalty has let go of, and that the loss
    /// pushes to infinity.
    fn drift(&mut self) -> Drift {
        if self.hessian.ridge > 0.0 {
            return Drift::None;
        }
        let regularizer = self.penalizer.working();
        let (penalty, lam) = (regularizer.penalty, regularizer.levels.lam);
        let ranked = regularizer.scratch.ranking.all(&self.at.beta);
        let is_flat = |(entry, &lam): (&crate::prox::Entry, &f64)| {
            with_shape!(penalty, shape => shape.slope(entry.magnitude(), lam)) == 0.0
        };
        let flat = ranked
            .iter()
            .zip(lam)
            .take_while(|&pair| is_flat(pair))
            .count();
        if flat == 0 {
            return Drift::None;
        }
        let rows = self.problem.loss.weights().iter().cycle();
        let moves = self.prediction.eta.iter().zip(&self.trial.eta).zip(rows);
        let mut moves = moves
            .filter(|&(_, &w)| w > 0.0)
            .map(|((now, before), _)| (now - before).abs());
        if flat == ranked.len() && self.problem.loss.separates(self.prediction.loss) {
            Drift::Separating
        } else if moves.any(|moved| moved > 0.5) {
            Drift::Leaping
        } else {
            Drift::None
        }
    }
}
