//! Black-box tests of namespaces, users and what keeps tenants apart.

mod audit;
mod fixtures;
mod leaks;
mod logins;
mod matrix;
mod namespaces;
mod renaming;
mod routes;
mod shares;
mod teams;
mod tokens;
