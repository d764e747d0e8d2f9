//! One score as a sum over named features.

use crate::features::Encoded;
use crate::model::{Similarity, StoredModel};

/// What one student feature adds with one feature of the college, or of the pair.
pub struct Part {
    pub student_feature: String,
    pub other_feature: String,
    pub value: f64,
}

/// r = Σ x_f c_g (u_f · v_g) + Σ x_f φ_k w_fk, largest part first.
pub fn explain(
    model: &StoredModel,
    students: &Encoded,
    student: usize,
    college: usize,
) -> Vec<Part> {
    let colleges = &model.market.colleges.rows;
    let length = |rows: &crate::features::Rows, row, map: &ndarray::Array2<f32>| {
        let embedding = rows.select(&[row]).mapped(map.view());
        embedding.row(0).dot(&embedding.row(0)).sqrt()
    };
    let divisor = match model.similarity {
        Similarity::Dot => 1.0,
        Similarity::Cosine => {
            let ours = length(&students.rows, student, &model.student_map);
            (ours * length(colleges, college, &model.college_map)).max(f32::MIN_POSITIVE)
        }
    };
    let encoders = &model.encoders;
    let (college_names, pair_names) = (encoders.colleges.names(), encoders.pairs.names());
    let student_names = encoders.students.names();
    let pair_features = model.market.pair_features(students, student, college);

    let mut parts = Vec::new();
    for (f, x) in students.rows.entries(student) {
        let with_college = colleges.entries(college).map(|(g, c)| {
            (
                &college_names[g],
                c * model.student_map.row(f).dot(&model.college_map.row(g)) / divisor,
            )
        });
        let with_pair = pair_features.iter().zip(model.pair_weights.row(f)).map(|(phi, w)| phi * w);
        let terms = with_college.chain(pair_names.iter().zip(with_pair));
        parts.extend(terms.filter(|term| x * term.1 != 0.0).map(|(name, term)| Part {
            student_feature: student_names[f].clone(),
            other_feature: name.clone(),
            value: f64::from(x * term),
        }));
    }
    parts.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
    parts
}
