//! A small local OpenFaaS gateway that runs each function as a local process.
