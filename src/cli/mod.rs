//! The commands.

mod remote;
