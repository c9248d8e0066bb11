//! What the benchmarks measure, or build their input with. This is no interface: any of it may
//! change in any release.

pub use crate::config::{Rollout, Secret, Share, WHOLE_SHARE};
pub use crate::model::{
    BackendNamespace, BackendState, Evidence, Function, Generation, Instance, Keyring,
    Observations, Snapshot, Stamp,
};
pub use crate::openfaas::path::CallPath;
pub use crate::openfaas::{Deployment, FunctionId, FunctionStatus, STOCK_NAMESPACE};
pub use crate::policy::derive::{Memory, derive};
pub use crate::policy::revisions::judge::{Case, Ruling, judge};
pub use crate::policy::revisions::tally::{Answer, CountedCall, Side, Tally};
pub use crate::policy::routing::rank::{CallOptions, Condition, rank_targets};
pub use crate::policy::routing::resolve::{draw, locate, select};
pub use crate::source::load_offline;
