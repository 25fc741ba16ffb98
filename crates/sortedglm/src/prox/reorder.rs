//! Ranks a vector that is close to the last one, by mending the last order.

use super::order::{Entry, Ranking};

/// Mending gives way to a fresh sort after this many moves per entry.
const MOST_MOVES: usize = 3;
/// Entries that share one threshold when the tail is cut.
const BLOCK: usize = 16;

#[derive(Default)]
pub(crate) struct Reranking {
    /// All of the last values, zeros included, by decreasing magnitude.
    entries: Vec<Entry>,
}

impl Reranking {
    /// As [`Ranking::head`] with no least length, but equal magnitudes come in any order.
    pub fn head(
        &mut self,
        values: &[f64],
        ranking: &mut Ranking,
        threshold: impl Fn(usize) -> f64,
    ) -> &[Entry] {
        if !(self.entries.len() == values.len() && self.mend(values)) {
            ranking.all(values).clone_into(&mut self.entries);
            if self.entries.len() < values.len() {
                let zeros = (0..).zip(values).filter(|&(_, &value)| value == 0.0);
                self.entries
                    .extend(zeros.map(|(index, &value)| Entry { value, index }));
            }
        }
        let mut end = values.len();
        while end > 0 {
            let (start, level) = (end.saturating_sub(BLOCK), threshold(end - 1));
            if self.entries[start].magnitude() > level {
                end = start
                    + self.entries[start..end].partition_point(|entry| entry.magnitude() > level);
                break;
            }
            end = start;
        }
        &self.entries[..end]
    }

    /// An insertion sort. Returns false if it gave up.
    fn mend(&mut self, values: &[f64]) -> bool {
        let (entries, mut last, mut descents) = (&mut self.entries[..], u64::MAX, 0);
        for entry in entries.iter_mut() {
            entry.value = values[entry.index as usize];
            descents += usize::from(entry.key() > last);
            last = entry.key();
        }
        if 3 * descents > entries.len() {
            return false;
        }
        let mut moves = 0;
        for next in 1..entries.len() {
            let (entry, mut place) = (entries[next], next);
            if entries[next - 1].key() >= entry.key() {
                continue;
            }
            while place > 0 && entries[place - 1].key() < entry.key() {
                entries[place] = entries[place - 1];
                place -= 1;
            }
            entries[place] = entry;
            moves += next - place;
            if moves > MOST_MOVES * entries.len() {
                return false;
            }
        }
        true
    }
}
