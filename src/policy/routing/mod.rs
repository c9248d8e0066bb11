//! Where a call goes: from its URL to a revision, and on to the copies in order.
//!
//! A call passes through these files:
//!
//! | File | What it decides |
//! |---|---|
//! | `resolve` | The function that the URL names, and the revisions that share its calls |
//! | `absence` | If there is no such function, whether a silent backend may hold it |
//! | `rules` | Which call rules the call meets |
//! | `pick` | What a picker is asked, and whether its answer holds |
//! | `steer` | What the rules, the picker and a sticky key leave, and so which revision is called |
//! | `narrow` | Which of the URL's revisions can take this call, backend by backend |
//! | `rank` | The order in which that revision's copies are tried, during a move too |
//! | `repeat` | Whether a call that may have run goes on to the next copy |
//!
//! `reach` says whether a backend is up, and `service` whether any copy of a function can serve.
//! `reasons` puts a ranking into words, and `describe` makes a function's entry in a listing.

pub mod absence;
pub mod describe;
pub mod narrow;
pub mod pick;
pub mod rank;
pub mod reach;
pub mod reasons;
pub mod repeat;
pub mod resolve;
pub mod rules;
pub mod service;
pub mod steer;
