//! The status page, in a real browser.

mod attention;
mod contents;
mod isolation;
mod layout;
mod login;
mod truth;

const ON_BOTH: &str = "routes: [{name: everywhere, backends: [east, west]}]";
const NAMES: &str = "#grid-rows .name";
const COPIES: &str = "#grid-rows .word";
