//! The JSON Schema of the pipeline file, for editors.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;

use super::config::Config;

pub fn json_schema() -> Schema {
    let as_in_toml = |schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".to_owned(), false.into());
        }
        // An editor would offer a null, an object or an empty default as a value.
        if schema.get("default").is_some_and(|x| x.is_null() || x.is_object() || x == "") {
            schema.remove("default");
        }
    };
    // TOML editors understand draft 7.
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(as_in_toml)).into_generator();
    generator.into_root_schema_for::<Config>()
}
