//! Student-proposing deferred acceptance (Gale and Shapley, 1962).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::index::{CollegeIndex, StudentIndex, indexes};
use crate::ragged::Ragged;

/// The priority of a student whom a college has not ranked.
pub const UNRANKED: u64 = 0;

#[derive(Debug, Clone, Copy)]
pub struct Application {
    pub college: CollegeIndex,
    /// The college's place on the student's list. Tied colleges share a place.
    pub place: u32,
    /// The student's priority at that college. Higher is better.
    pub priority: u64,
}

/// Returns the position on each student's list of the seat that they get. At equal priority the
/// lower `lottery` number wins, and no two numbers are the same.
pub fn deferred_acceptance(
    lists: &Ragged<Application>,
    lottery: &[u32],
    capacities: &[u64],
    takes_unranked: bool,
) -> Vec<Option<u32>> {
    // Each college's held students, with the weakest on top.
    let mut held = vec![BinaryHeap::<(Reverse<u64>, u32, StudentIndex)>::new(); capacities.len()];
    let mut positions = vec![0; lists.len()];
    for mut student in indexes::<StudentIndex>(lists.len()) {
        while let Some(&Application { college, priority, .. }) =
            lists[student].get(positions[student] as usize)
        {
            let (held, claim) =
                (&mut held[college], (Reverse(priority), lottery[student], student));
            if takes_unranked || priority != UNRANKED {
                if (held.len() as u64) < capacities[college] {
                    held.push(claim);
                    break;
                } else if let Some(mut weakest) =
                    held.peek_mut().filter(|weakest| claim < **weakest)
                {
                    student = std::mem::replace(&mut *weakest, claim).2;
                }
            }
            positions[student] += 1;
        }
    }
    let each = positions.into_iter().zip(lists.iter());
    each.map(|(at, list)| ((at as usize) < list.len()).then_some(at)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::sample::subsequence;

    use super::*;
    use crate::testing::*;

    fn list() -> impl Strategy<Value = Vec<Application>> {
        let priorities = vec(prop::sample::select(vec![UNRANKED, 1, 2, 2, 3]), 5);
        let colleges = subsequence(Vec::from_iter(indexes(5)), 0..=5).prop_shuffle();
        (colleges, priorities).prop_map(|(colleges, priorities)| {
            let each = colleges.into_iter().zip(priorities);
            each.map(|(college, priority)| Application { college, place: 0, priority }).collect()
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_pair_blocks_and_no_college_is_over_capacity(
            lists in vec(list(), 0..25), capacities in vec(0u64..4, 5), takes_unranked: bool,
        ) {
            let lottery: Vec<_> = (0..lists.len() as u32).map(|student| student * 7 % 29).collect();
            let seats = deferred_acceptance(&lists.iter().cloned().collect(), &lottery, &capacities, takes_unranked);
            let accepts = |x: &Application| takes_unranked || x.priority != UNRANKED;
            let seated = |college| {
                let all = (0..lists.len()).filter_map(|i| Some((lists[i][seats[i]? as usize], lottery[i])));
                all.filter(|x| x.0.college == college).collect::<Vec<_>>()
            };
            for (college, &capacity) in (0..).map(CollegeIndex).zip(&capacities) {
                prop_assert!(seated(college).len() as u64 <= capacity && seated(college).iter().all(|x| accepts(&x.0)));
            }
            for (student, list) in lists.iter().enumerate() {
                for wanted in list[..seats[student].map_or(list.len(), |at| at as usize)].iter().filter(|x| accepts(x)) {
                    let rivals = seated(wanted.college);
                    prop_assert_eq!(rivals.len() as u64, capacities[wanted.college]);
                    prop_assert!(rivals.iter().all(|x| (x.0.priority, lottery[student]) > (wanted.priority, x.1)));
                }
            }
        }

        #[test]
        fn more_seats_never_make_a_student_worse_off(
            lists in vec(list(), 0..25), seats in vec((0u64..4, 0u64..3), 5), takes_unranked: bool,
        ) {
            let lottery: Vec<_> = (0..lists.len() as u32).map(|student| student * 7 % 29).collect();
            let [few, more] = [0, 1].map(|added| {
                let capacities = Vec::from_iter(seats.iter().map(|x| x.0 + added * x.1));
                deferred_acceptance(&lists.iter().cloned().collect(), &lottery, &capacities, takes_unranked)
            });
            prop_assert!(more.iter().zip(few).all(|(more, few)| more.unwrap_or(9) <= few.unwrap_or(9)));
        }
    }

    #[test]
    fn of_two_stable_assignments_the_students_get_theirs() {
        let apply =
            |college, priority| Application { college: CollegeIndex(college), place: 0, priority };
        let lists =
            [0, 1].map(|first| [apply(first, 1), apply(1 - first, 2)]).into_iter().collect();
        assert_eq!(deferred_acceptance(&lists, &[1, 2], &[1, 1], true), [Some(0); 2]);
    }
}
