//! The counts of calls to the functions that a user can see.

use std::collections::BTreeMap;

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::TrafficReport;
use crate::backend::SENDER;
use crate::model::{Function, digest};
use crate::telemetry::Traffic;

impl Api {
    pub(in crate::api) fn traffic(&self, context: &RequestContext) -> TrafficReport {
        let time_ms = jiff::Timestamp::now().as_millisecond();
        let mut functions = BTreeMap::new();
        for function in context.functions() {
            let mut traffic = Traffic::default();
            self.add_traffic(context, function, &mut traffic);
            if traffic.calls.calls > 0 {
                functions.insert(function.id.to_string(), traffic.calls);
            }
        }
        TrafficReport { process: basis(context), time_ms, functions }
    }

    /// Only a user who sees everything gets the calls to names that do not exist.
    pub(super) fn visible_traffic(&self, context: &RequestContext) -> Traffic {
        if context.user.is_unrestricted() {
            return self.counters.traffic();
        }
        let mut traffic = Traffic::default();
        for function in context.functions() {
            self.add_traffic(context, function, &mut traffic);
        }
        traffic
    }

    fn add_traffic(&self, context: &RequestContext, function: &Function, sum: &mut Traffic) {
        let revisions =
            function.revisions.iter().filter(|revision| context.sees_revision(revision));
        let keys = revisions.map(|revision| revision.routing.key);
        self.counters.add_traffic(&function.id, keys, sum);
    }
}

/// Names what the user's counts are sums of: this process, and for a tenant the revisions and
/// backends in the grant. When those change, the sums jump, and their difference is no rate.
pub fn basis(context: &RequestContext) -> String {
    let mut basis = digest(&*SENDER);
    if !context.user.is_unrestricted() {
        basis ^= digest(&context.view.config().hash);
        for revision in context.functions().flat_map(|function| &function.revisions) {
            if context.sees_revision(revision) {
                basis = basis.wrapping_add(digest(revision.routing.key));
            }
        }
    }
    format!("{basis:016x}")
}
