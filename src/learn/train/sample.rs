//! The colleges that one batch scores, where most are closed to it or there are too many.

use rand::seq::index::sample;

use super::batch::BatchStudent;
use crate::features::{CollegeSet, Open};
use crate::{index::indexes, random::Stream, train::loss::Tail};

/// Where each id has a column of W, this many neighbouring colleges are drawn together, since their
/// weights share a cache line.
pub const NEIGHBOURS: usize = 16;

/// How the colleges of a batch are chosen.
#[derive(Clone, Copy)]
pub struct Sampler {
    /// About how many colleges are drawn, and how many neighbours at a time.
    pub size: usize,
    pub run: usize,
    /// Whether the colleges that are closed to the whole batch are left out.
    pub leaves_closed_out: bool,
}

/// The colleges that may be open to a batch. If those are many, it is every college that its students
/// name, and then a uniform sample of the others. Each sampled college counts for one over its chance,
/// so that on average a sum over these colleges equals the sum over all.
pub struct CollegeSample {
    pub colleges: CollegeSet,
    /// Where each stands in the whole set.
    pub chosen: Vec<usize>,
    pub tail: Option<Tail>,
    /// The column of W behind each of these colleges' features, unless they have them all.
    pub columns: Option<Vec<u32>>,
}

impl Sampler {
    /// Whether a sample would save at least half of so many colleges.
    pub fn samples(&self, colleges: usize) -> bool {
        colleges.div_ceil(self.run) > 2 * self.size.div_ceil(self.run)
    }

    fn reachable(&self, students: &[BatchStudent], whole: &CollegeSet) -> Open {
        if !self.leaves_closed_out {
            return Open::All(whole.len());
        }
        let (mut is_reached, mut last) = (vec![false; whole.len()], None);
        for &(shard, student) in students {
            let digest = Some(whole.reach_digest(&shard.students, student));
            if std::mem::replace(&mut last, digest) != digest {
                whole.reachable(&shard.students, student).iter().for_each(|x| is_reached[x] = true);
            }
        }
        Open::Only(indexes(whole.len()).zip(is_reached).filter(|x| x.1).map(|x| x.0).collect())
    }

    /// `None` where that would save less than half.
    pub fn draw(
        &self,
        students: &[BatchStudent],
        whole: &CollegeSet,
        stream: &mut Stream,
    ) -> Option<CollegeSample> {
        let reachable = self.reachable(students, whole);
        let (chosen, tail) = if self.samples(reachable.len()) {
            let (runs, drawn) = (reachable.len().div_ceil(self.run), self.size.div_ceil(self.run));
            let mut is_named = vec![false; whole.len()];
            let entries =
                students.iter().flat_map(|&(shard, student)| shard.groups.get(student).entries);
            entries.for_each(|entry| is_named[entry.college] = true);
            let mut chosen: Vec<_> =
                (0..whole.len()).filter(|&college| is_named[college]).collect();
            let tail = Tail { from: chosen.len(), weight: runs as f32 / drawn as f32 };
            let positions = sample(stream, runs, drawn)
                .into_iter()
                .flat_map(|run| self.run * run..self.run * (run + 1));
            let sampled = positions
                .filter(|&at| at < reachable.len())
                .map(|at| usize::from(reachable.nth(at)));
            chosen.extend(sampled.filter(|&college| !is_named[college]));
            (chosen, Some(tail))
        } else if 2 * reachable.len() <= whole.len() {
            (reachable.iter().map(usize::from).collect(), None)
        } else {
            return None;
        };
        let ((colleges, features), numbers) =
            (whole.subset(&chosen), whole.rows().dense.ncols() as u32);
        let columns =
            features.map(|later| (0..numbers).chain(later.iter().map(|x| numbers + x)).collect());
        Some(CollegeSample { colleges, chosen, tail, columns })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::pairs::{QueryGroups, Unlisted};
    use crate::testing::*;
    use crate::train::training_set::TrainingShard;
    use crate::{index::PeriodIndex, random::stream, train::batch::Batch, train::loss::Loss};

    /// How far the mean of so many `rounds` of sampled gradients lies from the exact one, as a share of
    /// that. One college in `step` is open.
    fn gap(loss: Loss, seed: u64, (size, step, rounds): (usize, usize, usize)) -> f32 {
        let (mut students, colleges) = random_market(3, 400, seed);
        students.open =
            students.open.iter().map(|open| open.iter().copied().step_by(step)).collect();
        let sampler = Sampler { size, run: NEIGHBOURS, leaves_closed_out: step > 1 };
        let open = (0..3).map(|student| colleges.open(&students, student));
        let groups = QueryGroups::random_among(open, Unlisted::Implied, seed, 0.0);
        let shard =
            TrainingShard { period: PeriodIndex::LATEST, groups, students, candidates: Vec::new() };
        let students = [(&shard, 0), (&shard, 1), (&shard, 2)];
        let width = colleges.rows().width() + colleges.pair_width();
        let weights = random_matrix(shard.students.rows.width(), width, seed) * 0.2;
        let gradient = |colleges: &CollegeSet, tail, columns: &[u32]| {
            let (mut batch, mut whole) = (Batch::default(), Array2::<f32>::zeros(weights.dim()));
            let columns = || columns.iter().map(|&column| column as usize);
            batch.compute(
                loss,
                &students,
                (colleges, Array2::zeros((colleges.len(), 0)).view()),
                tail,
                |row, out| {
                    out.iter_mut().zip(columns()).for_each(|(out, at)| *out = weights[[row, at]]);
                },
            );
            for (touched, row) in batch.gradient() {
                row.iter().zip(columns()).for_each(|(&x, at)| whole[[touched.row, at]] = x);
            }
            whole
        };
        let mut gaps = -gradient(&colleges, None, &Vec::from_iter(0..weights.ncols() as u32));
        let size = gaps.mapv(|x| x * x).sum().sqrt();
        for round in 0..rounds {
            let draws = &mut stream(seed, "", round);
            let sample = sampler.draw(&students, &colleges, draws).unwrap();
            assert!(sample.colleges.len() < 150);
            let mut columns =
                sample.columns.unwrap_or_else(|| (0..colleges.rows().width() as u32).collect());
            columns.extend(colleges.rows().width() as u32..width as u32);
            let sampled = gradient(&sample.colleges, sample.tail, &columns);
            gaps.scaled_add(1.0 / rounds as f32, &sampled);
        }
        gaps.mapv(|x| x * x).sum().sqrt() / size
    }

    #[test]
    fn sampled_gradients_average_to_the_exact_one() {
        for seed in 0..4 {
            // Only RankNet is a plain sum over colleges; Plackett-Luce takes the log of one.
            let gaps =
                [Loss::Ranknet, Loss::PlackettLuce].map(|loss| gap(loss, seed, (128, 1, 2000)));
            assert!(gaps[0] < 0.01 && gaps[1] < 0.02, "{gaps:?}");
        }
    }

    #[test]
    fn leaving_closed_colleges_out_changes_no_gradient() {
        for (seed, loss) in (0..9).zip(Loss::ALL.into_iter().cycle()) {
            assert!(gap(loss, seed, (400, 10, 1)) < 1e-5);
        }
    }
}
