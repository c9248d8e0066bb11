//! The report of `explain`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CopyState, Progress};
use crate::openfaas::TextMap;

/// Why a function is, or would be, where it is. It is the answer to `GET explain/NAME?namespace=`,
/// and to `POST explain` with a deploy request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub name: String,
    pub namespace: String,
    pub deployed: bool,
    /// Whether it has a copy that no federator deployed.
    pub adoptable: bool,
    /// Present only if its last deploy does not take all calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// What is wrong with its calls as a whole: no copy can serve it, or a queue keeps failing.
    pub troubles: Vec<String>,
    pub annotations: TextMap,
    pub routes: Routes,
    pub strategy: String,
    /// `all`, or a number.
    pub copies: String,
    pub backends: Vec<BackendVerdict>,
    /// Where the next call goes: one entry for each revision that has a share.
    pub calls: Vec<CallPlan>,
    pub call_settings: CallSettingsReport,
    /// The numbers of the rules that the call meets, from 1: one at most from each route's list.
    pub rules_met: Vec<usize>,
    /// Why the call would be refused.
    pub call_refusal: Option<String>,
    /// Why a deploy would be refused.
    pub refusal: Option<String>,
    /// Why a backend may refuse the deploy.
    pub warnings: Vec<String>,
    /// The backends that are not answering, and may hold the function.
    pub unreachable: Vec<String>,
}

/// The settings for a function's calls, in words, as part of an [`Explanation`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallSettingsReport {
    pub rules: Vec<String>,
    pub sticky: Option<String>,
    pub picker: Option<String>,
    pub ignores_pins: bool,
    pub private: bool,
    pub cors: Option<String>,
    pub limits: Option<String>,
    pub timeout: Option<String>,
}

/// The route that decided each matter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Routes {
    pub namespace: Option<String>,
    pub backends: Option<String>,
    pub revisions: Option<String>,
    pub calls: Option<String>,
    /// The rollout's steps, in percent, if new revisions are rolled out.
    pub rollout: Vec<f64>,
}

/// Whether placement keeps one backend for a function, and why, as part of an [`Explanation`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendVerdict {
    pub name: String,
    pub kept: bool,
    pub reason: String,
    /// The state of the copy, if the backend holds or awaits one.
    pub state: Option<CopyState>,
    /// The image of its present copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<String>,
    /// The image that it is sent, if it is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Its own values, such as `label a=b` or `env DB_URL`. An environment's values are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
    /// With `?changes=true`: what the deploy would change in its present copy, apart from the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

/// Where the next call goes if it falls to one revision, as part of an [`Explanation`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallPlan {
    pub revision: Option<String>,
    /// In percent.
    pub share: f64,
    /// In the likeliest order that they would be tried.
    pub backends: Vec<String>,
    /// By backend: why it has its place in that order, unless it simply comes next.
    pub reasons: BTreeMap<String, String>,
}
