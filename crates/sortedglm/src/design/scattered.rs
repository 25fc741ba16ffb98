//! Sparse columns as one flat list of entries. A loop for each short column would mispredict its
//! end, and spend more time on that than on its entries.

use crate::simd;

/// The entries of this many columns take turns, so that no sum waits for the one before.
const INTERLEAVED: usize = 16;

/// A column's stored entries, minus `shift` in every row.
pub(super) struct SparseColumn {
    pub class: usize,
    pub entries: Vec<(u32, f64)>,
    pub shift: f64,
}

impl SparseColumn {
    /// Adds `factor` times the entries in the rows from `top` on.
    pub fn add_entries(&self, factor: f64, top: usize, out: &mut [f64]) {
        let skipped = self
            .entries
            .partition_point(|&(row, _)| (row as usize) < top);
        for &(row, value) in &self.entries[skipped..] {
            let Some(out) = out.get_mut(row as usize - top) else {
                break;
            };
            *out += factor * value;
        }
    }
}

struct Entry {
    position: u32,
    /// The row, counted through the classes' blocks.
    place: u32,
    value: f64,
}

/// What is taken off every row of one column.
struct Shift {
    position: u32,
    class: u32,
    value: f64,
}

#[derive(Default)]
pub(super) struct Scattered {
    entries: Vec<Entry>,
    shifts: Vec<Shift>,
}

impl Scattered {
    /// From columns with their positions.
    pub fn fill<'a>(
        &mut self,
        columns: impl Iterator<Item = (usize, &'a SparseColumn)>,
        rows: usize,
    ) {
        self.entries.clear();
        self.shifts.clear();
        let (mut columns, mut turns) = (columns.fuse(), Vec::new());
        loop {
            for (
                position,
                SparseColumn {
                    class,
                    entries,
                    shift,
                },
            ) in columns.by_ref().take(INTERLEAVED - turns.len())
            {
                self.shifts.push(Shift {
                    position: position as u32,
                    class: *class as u32,
                    value: *shift,
                });
                turns.push((position as u32, (class * rows) as u32, entries.iter()));
            }
            if turns.is_empty() {
                return;
            }
            turns.retain_mut(|(position, top, rest)| {
                let entry = rest.next().map(|&(row, value)| Entry {
                    position: *position,
                    place: *top + row,
                    value,
                });
                self.entries.extend(entry);
                rest.len() > 0
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.shifts.is_empty()
    }

    /// `out += A·coefs`.
    pub fn combine(&self, coefs: &[f64], rows: usize, out: &mut [f64]) {
        for entry in &self.entries {
            out[entry.place as usize] += entry.value * coefs[entry.position as usize];
        }
        for (class, out) in (0..)
            .zip(out.chunks_exact_mut(rows))
            .filter(|_| !self.shifts.is_empty())
        {
            let shifts = self.shifts.iter().filter(|shift| shift.class == class);
            let total: f64 = shifts
                .map(|shift| shift.value * coefs[shift.position as usize])
                .sum();
            simd::vectorized(|| out.iter_mut().for_each(|out| *out -= total));
        }
    }

    /// `out = Aᵀr`, at these columns' positions.
    pub fn correlate(&self, r: &[f64], rows: usize, out: &mut [f64]) {
        if self.shifts.is_empty() {
            return;
        }
        let totals: Vec<f64> = r.chunks_exact(rows).map(simd::sum).collect();
        for shift in &self.shifts {
            out[shift.position as usize] = -shift.value * totals[shift.class as usize];
        }
        for entry in &self.entries {
            out[entry.position as usize] += entry.value * r[entry.place as usize];
        }
    }
}
