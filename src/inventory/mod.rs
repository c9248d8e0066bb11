//! Reads the backends, keeps what is known of them, and publishes it as one immutable snapshot.
//!
//! A listing passes through these files, in this order:
//!
//! 1. `poller` asks one backend what it is, and which namespaces it serves.
//! 2. `namespace_reader` lists one namespace, and `decode` turns the answer into copies and marks.
//!    `by_name` asks for any stamped copy that has left the listing.
//! 3. `updates` puts the result in that namespace's `cache`, which guards against lagging listings.
//!    `readiness` corrects what counts of replicas say, and `answers` asks faasd's copies for that.
//! 4. `index` groups the caches' copies by function, and notes which functions have changed.
//! 5. `store` derives those functions again, and publishes a new `view`.
//!
//! The rest of the program uses the [`Inventory`], which `state` defines. Its methods are in:
//!
//! - `reads` and `look_ups`: fresh reads for a request, and for a call to an unknown name.
//! - `own_writes`: showing this federator's writes at once.
//! - `reload`: starting, and putting a routing file in force. `history` records how that went.
//!
//! `secret_reads` lists secrets for one request. `source` is what one backend's readers share,
//! `coalescer` lets many callers share one read, `pace` says how long to wait for a backend,
//! `vigil` notices when a removal may have been missed, and `tasks` runs the background work.

mod answers;
mod by_name;
mod cache;
mod coalescer;
mod decode;
mod history;
mod index;
mod look_ups;
mod namespace_reader;
mod own_writes;
mod pace;
mod poller;
mod readiness;
mod reads;
mod reload;
mod secret_reads;
mod source;
mod state;
mod store;
mod tasks;
mod updates;
mod view;
mod vigil;

pub use history::Reloads;
pub use reads::ReadScope;
pub use reload::KeyError;
pub use state::{Asker, Inventory};
pub use tasks::Tasks;
pub use view::{Reading, View};
