//! A list drawn from the model, for a student who has stated none.

use rand::RngExt;

use super::forecast::Forecast;
use crate::{index::CollegeIndex, kernels::softmax, random::Stream};

/// Draws in a row that may hit a college already on the list, before those are taken out.
const MAX_REPEATS: usize = 8;

impl Forecast {
    /// As long as a stated list picked at random. Each choice is drawn from the colleges left, in
    /// proportion to its chance. `scores` are used up.
    pub fn draw_list(&self, scores: &mut [f32], draws: &mut Stream) -> Vec<CollegeIndex> {
        let (length, mut running_sums) =
            (self.draw_length(draws), Vec::with_capacity(scores.len()));
        scores.iter_mut().for_each(|score| *score *= self.inverse_temperature);
        softmax(scores);
        let mut list: Vec<CollegeIndex> = Vec::with_capacity(length);
        while list.len() < length {
            list.iter().for_each(|&college| scores[college] = 0.0);
            let mut total = 0.0;
            running_sums.clear();
            for (chance, factor) in scores.iter().zip(&self.corrections) {
                total += f64::from(chance * factor);
                running_sums.push(total);
            }
            if total == 0.0 {
                break;
            }
            let mut repeats = 0;
            while list.len() < length && repeats < MAX_REPEATS {
                let point = draws.random_range(0.0..total);
                let at = running_sums.partition_point(|&sum| sum <= point);
                match CollegeIndex(at as u32) {
                    college if list.contains(&college) || at == scores.len() => repeats += 1,
                    college => list.push(college),
                }
            }
        }
        list
    }

    fn draw_length(&self, draws: &mut Stream) -> usize {
        let counts = &self.lengths[1..];
        let mut nth = draws.random_range(0..counts.iter().sum::<u64>().max(1)) as i64;
        let holds_nth = |&count: &u64| {
            nth -= count as i64;
            nth < 0
        };
        counts.iter().position(holds_nth).map_or(self.usual_length, |at| at + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{kernels::ABSENT, random::stream};

    #[test]
    fn lists_follow_plackett_luce_and_hold_no_closed_college() {
        let forecast = Forecast {
            inverse_temperature: 2.0,
            corrections: vec![1.0, 1.0, 1.0, 2.0],
            usual_length: 1,
            lengths: vec![7, 0, 0, 0, 0, 3],
            first_choices: Vec::new(),
            applicants: Vec::new(),
        };
        let draws = &mut stream(0, "", 0);
        // The odds are 36 : 2 : 0 : 2.
        let scores = [6f32.ln(), 2f32.ln() / 2.0, ABSENT, 0.0];
        let lists = Vec::from_iter((0..20_000).map(|_| forecast.draw_list(&mut { scores }, draws)));
        assert!(lists.iter().all(|list| list.len() == 3 && !list.contains(&CollegeIndex(2))));
        let chances = [([0, 1, 3], 0.45), ([0, 3, 1], 0.45), ([3, 0, 1], 0.05 * 36.0 / 38.0)];
        for (order, chance) in chances {
            let count = lists.iter().filter(|list| **list == order.map(CollegeIndex)).count();
            let share = count as f64 / 20_000.0;
            assert!((share - chance).abs() < 0.01, "{order:?}: {share}");
        }
    }
}
