//! The mechanisms as their textbooks state them, and the promises that they must keep.

use std::collections::BTreeMap;

use proptest::sample::subsequence;

use super::contest::{Claim, Contest, Merit, Reason, UNLISTED};
use super::intake::Intake;
use crate::cohort::{Choice, Lists, Mechanism};
use crate::index::{CollegeIndex, indexes};
use crate::{ragged::Ragged, testing::*};

const COLLEGES: usize = 4;

#[derive(Debug, Clone)]
struct Student {
    list: Vec<CollegeIndex>,
    /// A college refuses a student whose priority is 0.
    priorities: Vec<u8>,
    groups: u32,
    guarantee: Option<CollegeIndex>,
}

#[derive(Debug, Clone)]
struct District {
    students: Vec<Student>,
    /// Each college's seats in its two reserves, and its other seats.
    colleges: Vec<[u64; 3]>,
    is_immediate: bool,
}

/// Each placed student's college and pool.
type Placed = BTreeMap<usize, (CollegeIndex, usize)>;

fn district() -> impl Strategy<Value = District> {
    let list = subsequence(Vec::from_iter(indexes(COLLEGES)), 0..=COLLEGES).prop_shuffle();
    let student = (list, vec(0u8..6, COLLEGES), 0u32..4, 0..4 * COLLEGES as u32);
    let (students, colleges) = (vec(student, 0..30), vec([0u64..3, 0..3, 0..3], COLLEGES));
    (students, colleges, any::<[bool; 2]>()).prop_map(
        |(students, colleges, [is_immediate, guarantees])| {
            let mut room = Vec::from_iter(colleges.iter().map(|x| x.iter().sum::<u64>()));
            let students = students.into_iter().map(|(list, priorities, groups, college)| {
                let left = room.get_mut(college as usize).filter(|left| guarantees && **left > 0);
                let guarantee = left.map(|left| *left -= 1).map(|()| CollegeIndex(college));
                Student { list, priorities, groups, guarantee }
            });
            District { students: students.collect(), colleges, is_immediate }
        },
    )
}

impl District {
    fn list(&self, student: usize) -> Vec<CollegeIndex> {
        let Student { list, guarantee, .. } = &self.students[student];
        list.iter().copied().chain(guarantee.filter(|x| !list.contains(x))).collect()
    }

    fn position(&self, student: usize, college: Option<CollegeIndex>) -> usize {
        self.list(student).iter().position(|&x| Some(x) == college).unwrap_or(usize::MAX)
    }

    fn accepts(&self, student: usize, college: CollegeIndex) -> bool {
        self.students[student].priorities[college] > 0
            || self.students[student].guarantee == Some(college)
    }

    /// The priority, and then the lottery.
    fn strength(&self, student: usize, college: CollegeIndex) -> (u8, usize) {
        (self.students[student].priorities[college], student * 7 % 31)
    }

    fn with_contest<T>(&self, work: impl FnOnce(&Contest) -> T) -> T {
        let choices = |student: usize| {
            let listed = self.students[student].list.len() as u32;
            let each = self.list(student).into_iter().zip(0..);
            each.map(move |(college, at)| Choice {
                college,
                place: if at < listed { at } else { UNLISTED },
            })
        };
        let merit = |student: usize, college| match self.strength(student, college) {
            (0, _) => Err(Reason::Unranked),
            (priority, luck) => {
                Ok(Merit { priority: priority.into(), luck: luck as u64, ..Merit::default() })
            }
        };
        work(&Contest {
            lists: &Lists::from_iter((0..self.students.len()).map(choices)),
            tickets: &vec![0; self.students.len()],
            seats: &Vec::from_iter(self.colleges.iter().map(|x| x.iter().sum())),
            quotas: &Ragged::from_iter(self.colleges.iter().map(|x| [x[0], x[1]])),
            groups: &Vec::from_iter(self.students.iter().map(|x| x.groups)),
            guarantees: &Vec::from_iter(self.students.iter().map(|x| x.guarantee)),
            mechanism: if self.is_immediate {
                Mechanism::ImmediateAcceptance
            } else {
                Mechanism::DeferredAcceptance
            },
            merit: &merit,
        })
    }

    fn placed(&self) -> Placed {
        let admitted = indexes(COLLEGES).zip(self.with_contest(|contest| contest.admit()));
        admitted
            .flat_map(|(j, all)| {
                Vec::from_iter(all.iter().map(|x| (x.0.student as usize, (j, x.1))))
            })
            .collect()
    }

    /// Adds to `placed` the `applicants` whom a college takes, one seat at a time.
    fn take(
        &self,
        college: CollegeIndex,
        applicants: &[usize],
        pools: &[usize],
        placed: &mut Placed,
    ) {
        for &pool in pools {
            loop {
                let held = Vec::from_iter(placed.values().filter(|x| x.0 == college));
                let has_room = (held.len() as u64) < self.colleges[college].iter().sum()
                    && (pool % 3 == 0
                        || (held.iter().filter(|x| x.1 == pool).count() as u64)
                            < self.colleges[college][pool - 1]);
                let may_enter = |x: &Student| {
                    [x.guarantee == Some(college), x.groups & 1 > 0, x.groups & 2 > 0, true][pool]
                };
                let left = applicants
                    .iter()
                    .copied()
                    .filter(|x| !placed.contains_key(x) && self.accepts(*x, college));
                let best = left
                    .filter(|&x| may_enter(&self.students[x]))
                    .max_by_key(|&x| self.strength(x, college));
                let Some(best) = best.filter(|_| has_room) else { break };
                placed.insert(best, (college, pool));
            }
        }
    }

    /// Everyone applies at once to their best college that has not refused them, again and again.
    fn plainly_placed(&self) -> Placed {
        let mut next = vec![0; self.students.len()];
        loop {
            let (mut placed, wish) = (Placed::new(), |x: usize| self.list(x).get(next[x]).copied());
            for college in indexes(COLLEGES) {
                let applicants =
                    Vec::from_iter((0..next.len()).filter(|&x| wish(x) == Some(college)));
                self.take(college, &applicants, &[0], &mut placed);
                for round in 0..COLLEGES {
                    let in_round = applicants
                        .iter()
                        .copied()
                        .filter(|&x| !self.is_immediate || next[x] == round);
                    self.take(college, &Vec::from_iter(in_round), &[1, 2, 3], &mut placed);
                }
            }
            let refused = Vec::from_iter(
                (0..next.len()).filter(|x| wish(*x).is_some() && !placed.contains_key(x)),
            );
            if refused.is_empty() {
                return placed;
            }
            refused.into_iter().for_each(|student| next[student] += 1);
        }
    }

    /// Each student's college after top trading cycles, of which one is found and removed at a time.
    fn plainly_swapped(&self, placed: &Placed) -> BTreeMap<usize, CollegeIndex> {
        let (mut left, mut swapped) = (placed.clone(), BTreeMap::new());
        while let Some(&first) = left.keys().next() {
            // A guaranteed student whom the college has not ranked has no luck there.
            let strength = |x: usize, j| (Some(self.strength(x, j)).filter(|x| x.0 > 0), x);
            let holder = |j| {
                left.iter().filter(|x| x.1.0 == j).map(|x| *x.0).max_by_key(|&x| strength(x, j))
            };
            let wish = |x: usize| {
                self.list(x)
                    .into_iter()
                    .find(|&j| self.accepts(x, j) && holder(j).is_some())
                    .unwrap()
            };
            let mut member = (0..=left.len()).fold(first, |x, _| holder(wish(x)).unwrap());
            while swapped.insert(member, wish(member)).is_none() {
                member = holder(wish(member)).unwrap();
            }
            left.retain(|student, _| !swapped.contains_key(student));
        }
        swapped
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, ..seeded() })]

    #[test]
    fn the_seats_are_those_of_the_plain_mechanism(district in district()) {
        prop_assert_eq!(district.placed(), district.plainly_placed());
    }

    #[test]
    fn without_guarantees_an_immediate_acceptance_is_final(mut district in district()) {
        district.students.iter_mut().for_each(|student| student.guarantee = None);
        district.is_immediate = true;
        let mut placed = Placed::new();
        for (round, college) in (0..COLLEGES).flat_map(|x| indexes(COLLEGES).map(move |j| (x, j))) {
            let applicants = (0..district.students.len()).filter(|&x| district.position(x, Some(college)) == round);
            district.take(college, &Vec::from_iter(applicants), &[1, 2, 3], &mut placed);
        }
        prop_assert_eq!(district.placed(), placed);
    }

    #[test]
    fn seats_and_guarantees_hold_and_no_envy_is_justified(district in district()) {
        let placed = district.placed();
        for (student, Student { groups, guarantee, .. }) in district.students.iter().enumerate() {
            let own = district.position(student, placed.get(&student).map(|x| x.0));
            prop_assert!(own <= district.position(student, *guarantee));
            prop_assert!(placed.get(&student).is_none_or(|x| district.accepts(student, x.0)));
            for wanted in district.list(student).into_iter().take(own).filter(|&x| district.accepts(student, x)) {
                let rivals = Vec::from_iter(placed.iter().filter(|x| x.1.0 == wanted));
                prop_assert_eq!(rivals.len() as u64, district.colleges[wanted].iter().sum::<u64>());
                let contested = rivals.iter().filter(|x| [false, groups & 1 > 0, groups & 2 > 0, true][x.1.1]);
                let mut weaker = contested.filter(|x| district.strength(*x.0, wanted) < district.strength(student, wanted));
                prop_assert!(district.is_immediate || weaker.next().is_none());
            }
        }
        for (college, seats) in indexes::<CollegeIndex>(COLLEGES).zip(&district.colleges) {
            prop_assert!(placed.values().filter(|x| x.0 == college).count() as u64 <= seats.iter().sum());
        }
    }

    #[test]
    fn more_open_seats_never_make_a_student_worse_off(mut district in district(), added in vec(0u64..3, COLLEGES)) {
        let before = district.placed();
        district.colleges.iter_mut().zip(added).for_each(|(seats, added)| seats[2] += added);
        let after = district.placed();
        for (&student, seat) in &before {
            prop_assert!(district.position(student, after.get(&student).map(|x| x.0)) <= district.position(student, Some(seat.0)));
        }
    }

    #[test]
    fn swaps_are_the_top_trading_cycles_and_harm_nobody(district in district()) {
        let placed = district.placed();
        let mut swapped = BTreeMap::from_iter(placed.iter().map(|x| (*x.0, x.1.0)));
        for (student, position) in district.with_contest(|contest| contest.swaps(&contest.admit())) {
            let (student, position) = (student as usize, position as usize);
            prop_assert!(position < district.position(student, Some(placed[&student].0)));
            swapped.insert(student, district.list(student)[position]);
        }
        prop_assert_eq!(swapped, district.plainly_swapped(&placed));
    }

    #[test]
    fn an_intake_admits_whom_the_college_would_choose(district in district(), position in 0u32..3) {
        district.with_contest(|contest| {
            for (college, admitted) in indexes(COLLEGES).zip(contest.admit()) {
                let intake = Intake::of(contest, college, &admitted);
                prop_assert!(admitted.iter().all(|x| intake.admits(contest, college, x.0)));
                let others = (0..district.students.len() as u32).filter(|&x| admitted.iter().all(|y| y.0.student != x));
                for claim in others.filter_map(|student| contest.claim(student, college, position).ok()) {
                    let mut claims: Vec<Claim> = admitted.iter().map(|x| x.0).chain([claim]).collect();
                    claims.sort_by(|a, b| b.cmp(a));
                    let pool = contest.choose(college, &claims)[claims.iter().position(|&x| x == claim).unwrap()];
                    prop_assert_eq!(intake.admits(contest, college, claim), pool.is_some());
                }
            }
            Ok(())
        })?;
    }
}

#[test]
fn of_two_stable_assignments_the_students_get_theirs_and_a_swap_is_needless() {
    let student = |first: u32| Student {
        list: vec![CollegeIndex(first), CollegeIndex(1 - first)],
        priorities: [[1, 2, 0, 0], [2, 1, 0, 0]][first as usize].into(),
        groups: 0,
        guarantee: None,
    };
    let district = District {
        students: vec![student(0), student(1)],
        colleges: vec![[0, 0, 1]; COLLEGES],
        is_immediate: false,
    };
    assert_eq!(
        district.placed(),
        Placed::from([(0, (CollegeIndex(0), 3)), (1, (CollegeIndex(1), 3))])
    );
    assert_eq!(district.with_contest(|contest| contest.swaps(&contest.admit())), []);
}
