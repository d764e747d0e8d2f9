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
            let (mut groups, mut known) = (Vec::<Vec<_>>::new(), foldhash::HashMap::default());
            for student in students.drain(..) {
                let digest = data.colleges(period).reach_digest(&student.0.students, student.1);
                let at = *known.entry(digest).or_insert(groups.len());
                groups.resize_with(known.len(), Vec::new);
                groups[at].push(student);
            }
            for group in groups {
                if group.len() < OWN_BATCH {
                    students.extend(group);
                    continue;
                }
                let parts = group.chunks(group.len().div_ceil(group.len().div_ceil(size)));
                batches.extend(parts.map(<[_]>::to_vec));
            }
        }
        batches.extend(students.chunks(size).map(<[_]>::to_vec));
    }
    batches.shuffle(stream);
    batches
}
