//! What an Arrow schema says about its columns that their plain values no longer show.

use arrow::datatypes::{DataType, Fields, Schema};

use super::source::Part;
use super::time_units::Frequency;

pub fn note_types(part: &mut Part, schema: &Schema) {
    note_fields(part, schema.fields(), "");
}

/// `above` names the structs that the fields are in, with a dot after each.
fn note_fields(part: &mut Part, fields: &Fields, above: &str) {
    for field in fields {
        let name = format!("{above}{}", field.name());
        if let DataType::Struct(inner) = field.data_type() {
            note_fields(part, inner, &format!("{name}."));
        } else if let Some(frequency) = Frequency::of(field) {
            part.frequencies.push((name, frequency));
        } else if field.dict_is_ordered() == Some(false) {
            // This is how pandas' `category`, polars' `Categorical` and R's factors are stored.
            part.style.categories.push(name);
        }
    }
}
