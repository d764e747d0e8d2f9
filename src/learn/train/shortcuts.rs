//! Finds out, in trials on a sample, whether a costly training can be made cheaper at little loss: with
//! a short vector for each college's id, and with fewer colleges in each batch.

use std::num::NonZeroU32;

use super::options::{Shortcuts, TrainOptions};
use super::stopping::MIN_GAIN;
use crate::{error::Result, evaluate::NEGLIGIBLE, evaluate::trails};

/// The width of the ids' vectors where a weight for each student feature would be too many.
pub const ID_DIMENSIONS: usize = 32;
/// Narrower vectors are not tried, since with so few student features they would save little.
const MIN_ID_DIMENSIONS: usize = 8;
/// No smaller sample is tried, since the colleges that a batch's own students list would then be most
/// of its cost.
const MIN_COLLEGES: usize = 500;

/// What decides which shortcuts could save time.
pub struct TrainingSizes {
    /// How many weights each id has, if it has one for each student feature.
    pub id_weights: Option<usize>,
    /// How many colleges are open to the usual student.
    pub open: usize,
}

/// The `given` shortcuts, and those of the rest that do not trail. `attempt` gives each validation
/// student's NDCG, or `None` for a trial that diverged.
pub fn choose_shortcuts(
    given: Shortcuts,
    sizes: TrainingSizes,
    mut attempt: impl FnMut(Shortcuts) -> Result<Option<Vec<f64>>>,
) -> Result<Shortcuts> {
    let size = |size: usize| NonZeroU32::new(size as u32);
    let dimensions = sizes.id_weights.map(|weights| (weights / 4).min(ID_DIMENSIONS));
    let dimensions =
        dimensions.filter(|&x| x >= MIN_ID_DIMENSIONS && given.id_dimensions.is_none());
    let sample = (sizes.open / 3).min(TrainOptions::SAMPLED_COLLEGES.get() as usize / 2);
    let colleges = Some(sample).filter(|&x| x >= MIN_COLLEGES && given.sampled_colleges.is_none());
    if dimensions.is_none() && colleges.is_none() {
        return Ok(given);
    }
    let (mut chosen, Some(mut exact)) = (given, attempt(given)?) else { return Ok(given) };
    // A trial on few students understates what the ids' own weights gain, so vectors may lose less
    // than a sample, which is held to the gain for which training goes on.
    if let Some(dimensions) = dimensions {
        let cheaper = Shortcuts { id_dimensions: size(dimensions), ..chosen };
        if let Some(ndcgs) = attempt(cheaper)?.filter(|ndcgs| !trails(ndcgs, &exact, NEGLIGIBLE)) {
            (chosen, exact) = (cheaper, ndcgs);
        }
    }
    if let Some(colleges) = colleges {
        let cheaper = Shortcuts { sampled_colleges: size(colleges), ..chosen };
        if attempt(cheaper)?.is_some_and(|ndcgs| !trails(&ndcgs, &exact, MIN_GAIN)) {
            chosen = cheaper;
        }
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The width and the sample that are chosen, where a vector loses so much NDCG, and so does a
    /// sample of fewer than `enough` colleges.
    fn chosen(given: Shortcuts, loss: f64, enough: u32) -> [u32; 2] {
        let attempt = |x: Shortcuts| {
            let is_too_few = x.sampled_colleges.is_some_and(|size| size.get() < enough);
            Ok(Some(vec![
                0.5 - x.id_dimensions.map_or(0.0, |_| loss) - 0.01 * f64::from(is_too_few);
                50
            ]))
        };
        let found =
            choose_shortcuts(given, TrainingSizes { id_weights: Some(65), open: 5000 }, attempt)
                .unwrap();
        [found.id_dimensions, found.sampled_colleges].map(|x| x.map_or(0, u32::from))
    }

    #[test]
    fn a_shortcut_is_taken_only_where_it_costs_no_quality() {
        assert_eq!(chosen(Shortcuts::default(), 0.0005, 0), [16, 1536]);
        assert_eq!(chosen(Shortcuts::default(), 0.003, 500), [0, 1536]);
        // What the vectors gain does not excuse what a sample loses.
        assert_eq!(chosen(Shortcuts::default(), -0.05, 2000), [16, 0]);
        let given = Shortcuts {
            id_dimensions: NonZeroU32::new(99),
            sampled_colleges: NonZeroU32::new(5000),
        };
        assert_eq!(chosen(given, 0.0, 0), [99, 5000]);
    }
}
