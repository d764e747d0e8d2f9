//! Everything that is fitted to turn profiles into features.

use serde::{Deserialize, Serialize};

use super::profile_reader::ProfileReader;
use super::{encoder::Encoder, pair_rules::PairRules};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Encoders {
    pub students: Encoder,
    pub colleges: Encoder,
    pub pairs: PairRules,
}

impl Encoders {
    /// Whether the features are the columns exactly as given.
    pub fn is_raw(&self) -> bool {
        self.students.constant().is_none()
    }

    /// The reader of a student's profile.
    pub fn of_students(&self) -> ProfileReader<'_> {
        let location = self.pairs.location.as_ref();
        ProfileReader { encoder: &self.students, pairs: &self.pairs, side: 0, location }
    }

    /// The reader of a college's profile. The model does not keep the names of the colleges'
    /// columns of latitude and longitude, so `location` gives them.
    pub fn of_colleges<'a>(&'a self, location: Option<&'a [String; 2]>) -> ProfileReader<'a> {
        ProfileReader { encoder: &self.colleges, pairs: &self.pairs, side: 1, location }
    }
}
