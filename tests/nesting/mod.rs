//! Federators as each other's backends.

mod calls;
mod guards;
mod fixtures;
mod writes;
