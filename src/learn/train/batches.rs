//! Cuts some shards' students into batches.

use rand::seq::SliceRandom;

use super::batch::BatchStudent;
use super::training_set::{TrainingSet, TrainingShard};
use crate::{index::indexes, random::Stream};

/// Fewer students who have the same colleges open share their batches with others.
const OWN_BATCH: usize = 16;

/// The students who have pairs, in batches of up to `size`, all in a random order. A batch shares one
/// product with the colleges, so it stays within one period. If the students are `grouped`, it also
/// stays among those who have the same colleges open.
pub fn batches<'a>(
    data: &TrainingSet,
    shards: impl Iterator<Item = &'a TrainingShard>,
    size: usize,
    grouped: bool,
    stream: &mut Stream,
) -> Vec<Vec<BatchStudent<'a>>> {
    let (mut by_period, mut batches) =
        (vec![Vec::new(); data.view.cohort.colleges.len()], Vec::new());
    for shard in shards {
        let with_pairs =
            shard.groups.iter().enumerate().filter(|(_, group)| !group.entries.is_empty());
        by_period[shard.period].extend(with_pairs.map(|(student, _)| (shard, student)));
    }
    for (period, mut students) in indexes(by_period.len()).zip(by_period) {
        students.shuffle(stream);
        if grouped {
            let digest =
                |x: BatchStudent<'a>| (data.colleges(period).reach_digest(&x.0.students, x.1), x);
            let mut sorted = Vec::from_iter(students.drain(..).map(digest));
            sorted.sort_by_key(|student| student.0);
            for group in sorted.chunk_by(|a, b| a.0 == b.0) {
                if group.len() < OWN_BATCH {
                    students.extend(group.iter().map(|student| student.1));
                    continue;
                }
                let parts = group.chunks(group.len().div_ceil(group.len().div_ceil(size)));
                batches
                    .extend(parts.map(|part| Vec::from_iter(part.iter().map(|student| student.1))));
            }
        }
        batches.extend(students.chunks(size).map(<[_]>::to_vec));
    }
    batches.shuffle(stream);
    batches
}
