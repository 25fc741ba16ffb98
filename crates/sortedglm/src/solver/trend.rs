//! Where a path is heading. SLOPE is piecewise linear in α, so the line through the last two
//! solutions tells far better than either what the next will be.

use crate::simd;

/// A line is trusted for this many of its own steps.
const MAX_REACH: f64 = 12.0;

/// A vector at the last two values of α.
#[derive(Default)]
pub(super) struct Trend {
    /// The second is the later.
    known: [(Option<f64>, Vec<f64>); 2],
    foreseen: Vec<f64>,
}

impl Trend {
    pub fn record(&mut self, alpha: f64, values: &[f64]) {
        self.known.swap(0, 1);
        self.known[1].0 = Some(alpha);
        values.clone_into(&mut self.known[1].1);
    }

    pub fn at(&mut self, alpha: f64) -> Option<&[f64]> {
        let [(earlier, before), (later, after)] = &self.known;
        let reach = ((*later)? - alpha) / ((*earlier)? - (*later)?);
        (-1.0..MAX_REACH).contains(&reach).then(|| {
            self.foreseen.clone_from(before);
            simd::update(&mut self.foreseen, after, |before, after| {
                after + reach * (after - before)
            });
            &self.foreseen[..]
        })
    }

    /// Keeps the positions marked in `keep`, and adds zeros up to `length`.
    pub fn revise(&mut self, keep: &[bool], length: usize) {
        for (_, values) in &mut self.known {
            let mut marks = keep.iter();
            values.retain(|_| marks.next() == Some(&true));
            values.resize(length, 0.0);
        }
    }
}
