//! What the provider keeps in its DynamoDB table.
//!
//! - `record` has the kinds of record, and `contents` holds all of them in memory.
//! - `table` reads and writes the table's items.
//! - `mirror` is a replica's copy of the table. Every read and write goes through it.

mod contents;
mod mirror;
mod record;
mod table;

pub use contents::Contents;
pub use mirror::Mirror;
pub use record::{Edit, Failure, FunctionRecord, Key, Lease, Live, Record, Removal};
pub use table::{Table, TableError};
