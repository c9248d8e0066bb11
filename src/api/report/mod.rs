//! What `/system/federation/` answers: the JSON that the commands and the status page read.
//!
//! [`super::federation`] makes these reports. The commands read them with the same types, so a
//! command needs a federator of its own release. A field has a `serde` default only if the
//! federator leaves it out when it is empty.

mod diagnosis;
mod explanation;
mod findings;
mod functions;
mod problem;
mod queue;
mod releases;
mod restores;
mod secrets;
mod status;

pub use self::explanation::{BackendVerdict, CallPlan, CallSettingsReport, Explanation, Routes};
pub use self::findings::{Finding, FindingKind, Plan, Prunable, Pruned, Rename};
pub use self::functions::{Concern, CopyReport, CopyState, FunctionReport, TrafficReport};
pub use self::problem::{Problem, Severity};
pub use self::queue::{BacklogReport, Cleared, QueueListing, QueueStatus, QueuedCallReport};
pub use self::releases::{
    Progress, ProgressState, ReleaseBody, RevisionReport, RevisionsReport, RollbackReport,
    RolloutReport,
};
pub use self::restores::{LackingSecret, RestoreBody, RestoreReport};
pub use self::secrets::{SecretCopy, SecretReport, SecretState};
pub use self::status::{BackendStatus, ConfigStatus, OldKeys, Status, TeamStatus};
pub use crate::model::Health;
