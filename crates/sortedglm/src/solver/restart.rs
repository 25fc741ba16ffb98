//! Other starts, since continuation can end somewhere worse than one feature or one cluster.

use super::jumps::{Parabola, best_single};
use super::ray::Ray;
use super::regularizer::feasible;
use super::trend::Trend;
use super::{Pattern, Solver};
use crate::design::Member;

impl Solver<'_> {
    /// Keeps a ray along this cluster of variables, unless there is one.
    pub(super) fn cast_ray(&mut self, members: Vec<Member>, parabola: Parabola) {
        let guess = parabola.pull / parabola.curvature;
        let is_new = self.rays.iter().all(|ray| ray.direction.members != members);
        // An interrupt is reported by the next solve.
        if is_new && guess > 0.0 && guess.is_finite() && self.problem.runtime.poll().is_ok() {
            let direction = Pattern::single(members);
            (self.rays).push(Ray::new(self.problem, direction, self.hessian.ridge, guess));
        }
    }

    pub(super) fn cast_single_ray(&mut self, variable: usize) {
        let gradient = self.problem.null_gradient[variable];
        let member = Member {
            position: variable,
            sign: -gradient.signum(),
        };
        let parabola = Parabola {
            pull: gradient.abs(),
            curvature: self.null_diagonal()(self.problem.design.spreads[variable]),
        };
        self.cast_ray(vec![member], parabola);
    }

    /// The curvature along a column of a given spread, at the empty model.
    fn null_diagonal(&self) -> impl Fn(f64) -> f64 + use<> {
        let (typical, ridge) = (self.problem.null.curvature.typical(), self.hessian.ridge);
        move |spread| typical * spread * spread + ridge
    }

    /// Which variable is best alone depends on α, unless all have one spread.
    fn cast_best_single_ray(&mut self, gained: f64) {
        let diagonal = self.null_diagonal();
        let (gradient, regularizer) = (&self.problem.null_gradient, self.penalizer.everywhere());
        let columns = gradient.iter().zip(regularizer.spreads);
        if !columns.fold(false, |any, (g, &s)| any | (g * g > gained * diagonal(s))) {
            return;
        }
        let pulls = gradient.iter().map(|g| feasible(-g, regularizer.positive));
        let pulls: Vec<f64> = pulls.collect();
        if let Some((variable, _)) = best_single(&pulls, &regularizer, 0, diagonal) {
            self.cast_single_ray(variable);
        }
    }

    /// Keeps the working set, which holds most of what any other start will need.
    pub(super) fn return_to_zero(&mut self) {
        self.at.beta.fill(0.0);
        (self.at.smooth, self.at.penalty) = (self.problem.null.loss, 0.0);
        self.prediction.clone_from(&self.problem.null);
        self.all_is_current = false;
        (self.gradient_trend, self.beta_trend) = (Trend::default(), Trend::default());
        self.newton.outdate_weights();
    }

    /// Moves to a point on a ray, if one is better than the current point. `all` must be current.
    pub(super) fn restart_on_a_ray(&mut self) -> bool {
        let (problem, objective) = (self.problem, self.at.objective());
        let gained = problem.null.loss - objective;
        self.cast_best_single_ray(gained);
        let regularizer = self.penalizer.everywhere();
        let (penalty, lam) = (regularizer.penalty, regularizer.levels.lam);
        let (mut bar, mut best) = (gained + 1e-9 * objective, None);
        for ray in &mut self.rays {
            if let Some(point) = ray.best(problem, penalty, lam, bar) {
                bar = point.gain - ray.cost(penalty, lam)(point.length);
                best = Some((ray.direction.clone(), point.length));
            }
        }
        let Some((direction, length)) = best else {
            return false;
        };
        let mut beta = vec![0.0; problem.null_gradient.len()];
        direction.expand(&direction.magnitudes, &mut beta);
        let mut is_missing: Vec<bool> = beta.iter().map(|&beta| beta != 0.0).collect();
        (self.hessian.subset.variables.iter()).for_each(|&variable| is_missing[variable] = false);
        let missing: Vec<usize> = (0..beta.len()).filter(|&j| is_missing[j]).collect();
        self.revise(&vec![true; self.at.beta.len()], &missing);
        let mut target = self.at.clone();
        for (target, &variable) in target.beta.iter_mut().zip(&self.hessian.subset.variables) {
            *target = length * beta[variable];
        }
        target.penalty = self.penalizer.working().value(&target.beta);
        self.newton.begin();
        self.try_point(target, objective - 2.0 * problem.loss_rounding(objective))
    }
}
