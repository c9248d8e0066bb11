//! The routing file as it is typed. The doc comments on its keys are the schema's descriptions.

mod calls;
mod definition;
mod keys;
mod root;
mod teams;
mod values;

pub use calls::*;
pub use definition::definition;
pub use keys::*;
pub use teams::{RawRouteSet, route_object, team_file, team_upload};
pub use values::*;

use super::error::Diagnostic;
use super::yaml;

pub fn parse(text: &str) -> Result<RoutingFile, Diagnostic> {
    yaml::read(&root::single_document(text, "the file is empty; it needs `auth` and `backends`")?)
}

/// The routing file's JSON Schema, for editors. It does not end in a newline.
pub fn schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    format!("{:#}", generator.into_root_schema_for::<RoutingFile>().as_value())
}
