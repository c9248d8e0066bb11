//! A seeded simulation of two federators and three backends.
