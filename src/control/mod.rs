//! The `/system/` API, its users, the reconciler and the status page.

pub mod login;
pub mod report;
pub mod ui;
