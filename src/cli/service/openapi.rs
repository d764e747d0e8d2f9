//! The service's description in OpenAPI 3.1. The bodies' schemas come from their own types.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::recommend::{Answer, Question};

pub fn description() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|x| x.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let (question, answer) =
        (schemas.subschema_for::<Question>(), schemas.subschema_for::<Answer>());
    let answered = |when: &str| json!({"description": when, "content": {"application/json": {"schema": answer}}});
    let get = |name: &str, what: &str, kind: &str| {
        let responses = json!({"200": {"description": what, "content": {kind: {}}}});
        json!({"get": {"operationId": name, "responses": responses}})
    };
    json!({
        "openapi": "3.1.0",
        "info": {"title": "matchrank", "version": env!("CARGO_PKG_VERSION")},
        "paths": {
            "/recommend": {"post": {
                "operationId": "recommend",
                "summary": "Recommend colleges or students, or change the colleges",
                "security": [{}, {"token": []}],
                "requestBody": {"required": true, "content": {"application/json": {"schema": question}}},
                "responses": {
                    "200": answered("The recommendations"),
                    "400": answered("The request is wrong"),
                    "401": answered("The request needs the token"),
                    "403": answered("The request needs a token, and the service has none"),
                    "408": answered("The body took too long to arrive"),
                    "413": answered("The body is too long"),
                    "503": answered("The run's files cannot be read now"),
                },
            }},
            "/health": get("health", "The service is up, with the run `run_id`", "application/json"),
            "/metrics": get("metrics", "Counts and times, for Prometheus", "application/openmetrics-text"),
            "/openapi.json": get("openapi", "This description", "application/json"),
        },
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}
