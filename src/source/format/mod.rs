//! The routing file as it is typed. The doc comments on its keys are the schema's descriptions.
//!
//! | File | Holds |
//! |---|---|
//! | `keys`, `calls` | A struct for each section of the file, with a field for each key |
//! | `values` | The kinds of value that keys take, such as durations and lists of names |
//! | `root` | The checks of a whole document, which come before its keys are read |
//! | `teams` | A team's file, and the `spec` of a `FederationRoute` |
//! | `rewritten` | Finds what Kubernetes may have rewritten in a `spec` |
//! | `definition` | The Kubernetes definition of `FederationRoute`, made from the same types |

mod calls;
mod definition;
mod keys;
mod rewritten;
mod root;
mod teams;
mod values;

pub use calls::*;
pub use definition::definition;
pub use keys::*;
pub use teams::{RawRouteSet, refuse_if_rewritten, route_object, team_file, team_upload};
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
