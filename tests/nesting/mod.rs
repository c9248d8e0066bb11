//! Federators as each other's backends.

mod calls;
mod guards;
mod world;
mod writes;
