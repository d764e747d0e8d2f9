//! One student's loss, and its slope at every college.

use crate::kernels::{ABSENT, Buffer, Winner, ranknet_pair, ranknet_row};
use crate::pairs::{Contest, doubt};

#[derive(Default)]
pub struct Ranknet {
    winners: Vec<Winner>,
    losers: Vec<f32>,
    scratch: Buffer,
}

impl Ranknet {
    /// L = Σ log(1 + eᵒ) − p*·o over the contest's pairs, with o = rₐ − r_b.
    /// `row` comes in as the scores r and goes out as ∂L/∂r.
    pub fn descend(&mut self, contest: Contest, row: &mut [f32]) -> f32 {
        let (listed, unlisted) = contest.parts();
        let winners = &mut self.winners;
        winners.clear();
        winners.extend(listed.iter().map(|entry| Winner {
            score: row[entry.college as usize],
            doubt: doubt(entry.level, 0),
            slope: 0.0,
        }));

        let mut total = 0.0;
        for (a, winner) in listed.iter().enumerate() {
            let beaten = listed.partition_point(|other| other.level >= winner.level);
            for (b, loser) in listed.iter().enumerate().skip(beaten) {
                let margin = winners[a].score - winners[b].score;
                let (loss, slope) = ranknet_pair(margin, doubt(winner.level, loser.level));
                total += loss;
                winners[a].slope += slope;
                winners[b].slope -= slope;
            }
        }

        if contest.implied {
            listed.iter().for_each(|entry| row[entry.college as usize] = ABSENT);
            total += ranknet_row(row, winners, &mut self.scratch);
        } else {
            self.losers.clear();
            self.losers.extend(unlisted.iter().map(|entry| row[entry.college as usize]));
            total += ranknet_row(&mut self.losers, winners, &mut self.scratch);
            row.fill(0.0);
            for (entry, &slope) in unlisted.iter().zip(&self.losers) {
                row[entry.college as usize] = slope;
            }
        }
        for (entry, winner) in listed.iter().zip(winners) {
            row[entry.college as usize] = winner.slope;
        }
        total
    }
}
