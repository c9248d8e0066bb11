//! Reads the backends, keeps what is known of them, and publishes it as one immutable snapshot.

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
mod reads;
mod reload;
mod secret_reads;
mod source;
mod state;
mod store;
mod tasks;
mod updates;
mod view;

pub use history::Reloads;
pub use reads::ReadScope;
pub use reload::KeyError;
pub use state::Inventory;
pub use tasks::Tasks;
pub use view::{Reading, View};
