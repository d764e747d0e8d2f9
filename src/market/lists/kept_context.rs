//! The rows of context under weights that no longer change, kept once they have been worked out.

use std::sync::{Arc, Mutex, OnceLock};

use ndarray::{Array2, CowArray, Ix2, s};

use super::{colleges::ListColleges, context::ContextRows};
use crate::features::{Open, OpenGroup, Rows};
use crate::{index::CollegeIndex, model::ListWeights};

/// Past this many cells, rows are worked out each time that they are needed.
const KEPT_CELLS: usize = 64 << 20;
/// The rows of this many colleges are worked out together.
const TOGETHER: usize = 16;

/// The rows of any college of `earlier`, over the colleges `next`.
pub struct Context {
    pub weights: Arc<ListWeights>,
    earlier: Arc<ListColleges>,
    pub next: Arc<ListColleges>,
    vectors: Rows,
    /// The colleges of `earlier` whose rows are kept.
    keeps: Open,
    kept: Vec<OnceLock<Array2<f32>>>,
}

impl Context {
    pub fn new(
        weights: Arc<ListWeights>,
        earlier: Arc<ListColleges>,
        next: Arc<ListColleges>,
    ) -> Self {
        Self::keeping(weights, Open::All(earlier.len()), earlier, next)
    }

    /// Keeps the rows of the first `wanted` colleges, as many as fit.
    fn keeping(
        weights: Arc<ListWeights>,
        wanted: Open,
        earlier: Arc<ListColleges>,
        next: Arc<ListColleges>,
    ) -> Self {
        let count = wanted.len().min(KEPT_CELLS / (2 * next.len()).max(1));
        let keeps = match wanted {
            Open::All(_) => Open::All(count),
            _ => Open::Only(wanted.iter().take(count).collect()),
        };
        let kept = vec![OnceLock::new(); count.div_ceil(TOGETHER)];
        Self { vectors: next.next_vectors(&weights), weights, earlier, next, keeps, kept }
    }

    pub fn rows(&self, college: CollegeIndex) -> CowArray<'_, f32, Ix2> {
        let Self { weights, earlier, next, vectors, keeps, kept } = self;
        let values =
            |chosen: &[usize]| ContextRows { weights, earlier, chosen, next, vectors }.values();
        let Some(position) = keeps.find(college) else { return values(&[college.into()]).into() };
        let (part, at) = (position / TOGETHER, position % TOGETHER);
        let members = (part * TOGETHER..keeps.len()).take(TOGETHER).map(|at| keeps.nth(at).into());
        kept[part]
            .get_or_init(|| values(&Vec::from_iter(members)))
            .slice(s![2 * at..2 * at + 2, ..])
            .into()
    }
}

/// The context of the colleges of one [`OpenGroup`].
pub struct GroupContext {
    pub colleges: Open,
    /// Their keys, from which their noise follows.
    pub keys: Vec<u32>,
    context: Arc<Context>,
    /// Whether `context` is the whole market's, so that these colleges must be picked out of its rows.
    gathers: bool,
}

impl GroupContext {
    /// The two rows of a college of the whole market.
    pub fn rows(&self, college: CollegeIndex) -> CowArray<'_, f32, Ix2> {
        let rows = self.context.rows(college);
        if !self.gathers {
            return rows;
        }
        let each =
            rows.outer_iter().map(|row| self.colleges.gather(row.to_slice().expect("row-major")));
        Array2::from_shape_vec((2, self.keys.len()), Vec::from_iter(each).concat())
            .expect("sized to fit")
            .into()
    }
}

/// The context of a whole market, and of each group of students in it.
pub struct Contexts {
    pub whole: Arc<Context>,
    /// The contexts that several students share, and how many cells they may come to hold.
    shared: Mutex<(foldhash::HashMap<Open, Arc<GroupContext>>, usize)>,
}

impl Contexts {
    pub fn new(whole: Context) -> Self {
        Self { whole: whole.into(), shared: Mutex::default() }
    }

    pub fn of(&self, OpenGroup { colleges, students }: &OpenGroup) -> Arc<GroupContext> {
        let (whole, is_all) = (&self.whole, matches!(colleges, Open::All(_)));
        let shared = self.shared.lock().expect("nothing panics under it");
        if let Some(known) = shared.0.get(colleges) {
            return known.clone();
        }
        // A context has a fixed cost too, which limits how many small ones are kept.
        let size = if is_all { 0 } else { 2 * (colleges.len() + 32).pow(2) };
        let is_kept = is_all || students.len() > 1 && shared.1 + size <= KEPT_CELLS;
        let shared = is_kept.then_some(shared);
        let gathers = !is_kept && whole.keeps.len() == whole.earlier.len();
        let own = || {
            let next = whole.next.among(colleges).into_owned().into();
            Context::keeping(whole.weights.clone(), colleges.clone(), whole.earlier.clone(), next)
                .into()
        };
        let context = if is_all || gathers { whole.clone() } else { own() };
        let keys = colleges.gather(&whole.next.keys).into();
        let group = Arc::new(GroupContext { colleges: colleges.clone(), keys, context, gathers });
        if let Some(mut shared) = shared {
            shared.1 += size;
            shared.0.insert(colleges.clone(), group.clone());
        }
        group
    }
}
