//! Made-up students and colleges, and the planted model by which the one chooses the other.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::Stream;

pub const REGIONS: [&str; 6] = ["North", "East", "South", "West", "Central", "Coast"];
pub const FIELDS: [&str; 7] =
    ["arts", "business", "education", "engineering", "health", "law", "science"];
const MAX_LIST_LENGTH: usize = 8;
/// 1 January 2007, in days since 1970.
const FIRST_BIRTHDAY: i32 = 13_514;

fn normal(draws: &mut Stream) -> f64 {
    draws.sample(StandardNormal)
}

pub struct College {
    pub region: usize,
    pub field: usize,
    pub public: bool,
    pub tuition: i64,
    pub admission_rate: f64,
    pub capacity: i64,
    selectivity: f64,
    price: f64,
    /// Appeal that no column shows, so that only the college's id can carry it.
    reputation: f64,
}

impl College {
    pub fn draw(draws: &mut Stream, mean_seats: f64) -> Self {
        let (public, selectivity) = (draws.random_bool(0.6), normal(draws));
        let price = 0.6 * normal(draws) + if public { -0.6 } else { 0.9 };
        Self {
            region: draws.random_range(0..REGIONS.len()),
            field: draws.random_range(0..FIELDS.len()),
            public,
            tuition: (90.0 * (0.7 * price).exp()) as i64 * 100,
            admission_rate: (100.0 / (1.0 + selectivity.exp())).round() / 100.0,
            capacity: (mean_seats * draws.random_range(0.5..1.5)).ceil() as i64,
            selectivity,
            price,
            reputation: 0.7 * normal(draws),
        }
    }
}

pub struct Student {
    pub id: i64,
    pub region: usize,
    pub interest: usize,
    pub gpa: f64,
    pub income: Option<i64>,
    pub first_generation: bool,
    pub born: i32,
    /// Positions of colleges, best first.
    pub list: Vec<usize>,
}

impl Student {
    pub fn draw(draws: &mut Stream, id: i64, colleges: &[College]) -> Self {
        let wealth = normal(draws);
        let ability = 0.3 * wealth + 0.95 * normal(draws);
        let mut student = Self {
            id,
            region: draws.random_range(0..REGIONS.len()),
            interest: draws.random_range(0..FIELDS.len()),
            gpa: (300.0 + 45.0 * ability).round().clamp(100.0, 400.0) / 100.0,
            income: draws.random_bool(0.93).then(|| (520.0 * (0.6 * wealth).exp()) as i64 * 100),
            first_generation: draws.random_bool(1.0 / (1.0 + (0.8 + wealth).exp())),
            born: FIRST_BIRTHDAY + draws.random_range(0..550),
            list: Vec::new(),
        };
        let home_pull = if student.first_generation { 2.4 } else { 1.4 };
        let utility = |college: &College| {
            college.reputation
                + 2.5 * f64::from(college.field == student.interest)
                + home_pull * f64::from(college.region == student.region)
                + (0.3 + 0.9 * ability) * college.selectivity
                + (0.6 * wealth - 0.3) * college.price
        };
        // Each choice is drawn from the colleges left, in proportion to e^utility.
        let mut odds: Vec<_> =
            colleges.iter().map(|college| (utility(college) as f32).exp()).collect();
        for _ in 0..draws.random_range(2..=MAX_LIST_LENGTH).min(colleges.len() - 1) {
            let mut left = draws.random::<f32>() * odds.iter().sum::<f32>();
            let mut open = odds.iter().enumerate().filter(|x| *x.1 > 0.0);
            let last = open.next_back().map(|x| x.0);
            let drawn = open.find_map(|(college, odds)| {
                left -= odds;
                (left < 0.0).then_some(college)
            });
            student.list.extend(drawn.or(last).inspect(|&college| odds[college] = 0.0));
        }
        student
    }
}
