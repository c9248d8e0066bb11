//! Federators as each other's backends.

mod calls;
mod fixtures;
mod guards;
mod writes;
