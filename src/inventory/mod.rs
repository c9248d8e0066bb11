//! Reads the backends, keeps what is known of them, and publishes it as one immutable snapshot.

mod cache;
mod coalescer;
mod decode;
mod history;
mod index;
mod own_writes;
mod poller;
mod reads;
mod reload;
mod state;
mod store;
mod view;

pub use coalescer::ReadScope;
pub use history::Reloads;
pub use reload::KeyError;
pub use state::Inventory;
pub use view::{Reading, View};
