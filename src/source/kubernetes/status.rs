//! Reads a `FederationRoute`, and decides what its status should say.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::mirror::Mirrored;
use crate::config::Team;
use crate::source::route_object::{Past, RouteObject};

const CONDITION: &str = "Accepted";
/// Flux takes an object that has this condition for failed.
const STALLED: &str = "Stalled";
/// Where a client-side `kubectl apply` keeps the manifest that it was given.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The reason of a refusal by a federator that could not tell what had been in force.
const LOST: &str = "LastGoodUnknown";

/// A `FederationRoute` as the API server last showed it.
pub struct StoredRoute {
    pub object: RouteObject,
    pub resource_version: Option<String>,
    /// Its `Accepted` condition, or `null`.
    condition: Value,
    observed_generation: Option<i64>,
}

impl From<DynamicObject> for StoredRoute {
    fn from(DynamicObject { metadata, data, .. }: DynamicObject) -> Self {
        let status = &data["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let condition =
            conditions.find(|entry| entry["type"] == CONDITION).cloned().unwrap_or_default();
        let generation = metadata.generation.unwrap_or_default();
        // A version that left no verdict may have been in force while the status could not be
        // written. The record of the last good version is then not believed.
        let judged = condition["observedGeneration"].as_i64().unwrap_or_default();
        let has_gap = generation > judged.saturating_add(1) || condition["reason"] == LOST;
        let past = match (status["acceptedGeneration"].as_i64(), status["acceptedSpec"].as_str()) {
            _ if has_gap => Past::Unrecorded,
            (Some(0), _) => Past::NeverAccepted,
            (Some(generation), Some(spec)) => Past::Accepted { generation, spec: spec.into() },
            _ => Past::Unrecorded,
        };
        let mut spec = data["spec"].clone();
        let applied = metadata.annotations.as_ref().and_then(|all| all.get(LAST_APPLIED));
        if let Some(Ok(applied)) = applied.map(|text| serde_json::from_str::<Value>(text)) {
            restore_empty_keys(&mut spec, &applied["spec"]);
        }
        Self {
            object: RouteObject {
                uid: metadata.uid.unwrap_or_default().into(),
                generation,
                spec: spec.to_string().into(),
                past,
            },
            resource_version: metadata.resource_version,
            condition,
            observed_generation: status["observedGeneration"].as_i64(),
        }
    }
}

/// `kubectl apply` deletes a key that has no value. Put back, an empty `backends` is refused, and
/// lifts no fence.
fn restore_empty_keys(spec: &mut Value, applied: &Value) {
    let (Value::Object(spec), Value::Object(applied)) = (spec, applied) else { return };
    for (key, typed) in applied {
        match spec.get_mut(key) {
            Some(stored) => restore_empty_keys(stored, typed),
            None if typed.is_null() => drop(spec.insert(key.clone(), Value::Null)),
            None => {}
        }
    }
}

impl Mirrored for StoredRoute {
    /// While the spec is good, its record says nothing new.
    fn loads_like(&self, other: &Self) -> bool {
        let (before, after) = (&self.object, &other.object);
        let is_same_version = (&before.uid, before.generation, &before.spec)
            == (&after.uid, after.generation, &after.spec);
        let records_itself = match after.past {
            Past::Accepted { generation, .. } => generation == after.generation,
            Past::Unrecorded | Past::NeverAccepted => false,
        };
        is_same_version && (before.past == after.past || records_itself)
    }
}

impl StoredRoute {
    /// The fields to write. `None` if the status is right, or this version has not been judged.
    pub fn correction(&self, name: &str, team: &Team) -> Option<Value> {
        let RouteObject { uid, generation, past, .. } = &self.object;
        let verdict = team
            .verdicts
            .get(name)
            .filter(|verdict| verdict.uid == *uid && verdict.generation == *generation)?;
        let in_force = team.set(name);
        let (status, reason, message) = match (&verdict.refusal, in_force) {
            (None, _) => ("True", "Accepted", "it is in force".to_owned()),
            (Some(cause), None) if verdict.is_lost => (
                "False",
                LOST,
                format!(
                    "{cause}; its last good version is unknown, so the team's calls are refused"
                ),
            ),
            (Some(cause), None) => ("False", "Refused", cause.clone()),
            (Some(cause), Some(set)) => (
                "False",
                "Refused",
                format!("{cause}; generation {} stays in force", set.generation),
            ),
        };
        let condition = json!({
            "type": CONDITION,
            "status": status,
            "reason": reason,
            "message": message,
            "observedGeneration": generation,
        });
        let is_right = self.observed_generation == Some(*generation)
            && condition.as_object()?.iter().all(|(key, value)| self.condition[key] == *value);
        // A record only ever moves forward, whatever this federator makes of it.
        let mut fields = match (in_force, past) {
            (Some(set), Past::Accepted { generation, .. }) if set.generation <= *generation => {
                json!({})
            }
            (Some(set), _) => {
                json!({"acceptedGeneration": set.generation, "acceptedSpec": set.basis.0})
            }
            (None, Past::Unrecorded) if !verdict.is_lost => json!({"acceptedGeneration": 0}),
            (None, _) => json!({}),
        };
        if is_right && fields == json!({}) {
            return None;
        }
        let mut conditions = vec![condition.clone()];
        if verdict.refusal.is_some() {
            let mut stalled = condition;
            stalled["type"] = STALLED.into();
            stalled["status"] = "True".into();
            conditions.push(stalled);
        }
        fields["conditions"] = conditions.into();
        fields["observedGeneration"] = (*generation).into();
        Some(fields)
    }

    /// Adds to a correction when its conditions last changed.
    pub fn dated(&self, mut fields: Value, now: jiff::Timestamp) -> Value {
        let changed_at = if fields["conditions"][0]["status"] == self.condition["status"] {
            self.condition["lastTransitionTime"].clone()
        } else {
            now.strftime("%FT%TZ").to_string().into()
        };
        for condition in fields["conditions"].as_array_mut().into_iter().flatten() {
            condition["lastTransitionTime"] = changed_at.clone();
        }
        fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::load_offline;
    use crate::source::route_object::Listing;

    #[test]
    fn the_frozen_status_keeps_its_last_good_spec_in_force_and_its_record() {
        let sample = include_str!("../../../tests/fixtures/formats-v4/route-object.json");
        let stored = StoredRoute::from(serde_json::from_str::<DynamicObject>(sample).unwrap());
        let main =
            load_offline(include_bytes!("../../../tests/fixtures/routing-v1/teams.yaml")).unwrap();
        let mut team = main.teams[1].clone();
        team.take_objects(
            &main,
            Listing {
                objects: Some([("shop".into(), stored.object.clone())].into()),
                trouble: None,
            },
        );
        assert!(team.is_known && team.routes().next().unwrap().calls.private == Some(true));
        let fields = stored.correction("shop", &team).unwrap();
        assert_eq!(
            Vec::from_iter(fields.as_object().unwrap().keys()),
            ["conditions", "observedGeneration"]
        );
        assert_eq!(fields["conditions"][0]["message"], stored.condition["message"]);
    }

    #[test]
    fn a_spec_that_an_earlier_release_accepted_stays_in_force_though_it_is_now_refused() {
        let main =
            load_offline(include_bytes!("../../../tests/fixtures/routing-v1/teams.yaml")).unwrap();
        let spec = json!({"releases": {"shop": {"current": {"1.4": 90, "2": 10}}}});
        let status = json!({"acceptedGeneration": 1, "acceptedSpec": spec.to_string()});
        let object = json!({"metadata": {"generation": 1}, "spec": spec, "status": status});
        let stored = StoredRoute::from(serde_json::from_value::<DynamicObject>(object).unwrap());
        let mut team = main.teams[1].clone();
        let objects = Some([("shop".into(), stored.object.clone())].into());
        team.take_objects(&main, Listing { objects, trouble: None });
        assert!(team.is_known && team.set("shop").unwrap().releases.len() == 1);
        assert!(team.refusals().next().unwrap().contains("spec.yaml"));
    }

    #[test]
    fn a_record_that_may_have_missed_a_version_is_not_believed() {
        let main =
            load_offline(include_bytes!("../../../tests/fixtures/routing-v1/teams.yaml")).unwrap();
        let is_known_at_start = |generation: i64, status: &mut Value| {
            let object = json!({"metadata": {"generation": generation}, "spec": {"backends": ["mars"]}, "status": status});
            let stored =
                StoredRoute::from(serde_json::from_value::<DynamicObject>(object).unwrap());
            let mut team = main.teams[1].clone();
            let objects = Some([("shop".into(), stored.object.clone())].into());
            team.take_objects(&main, Listing { objects, trouble: None });
            if let Some(fields) = stored.correction("shop", &team) {
                status["conditions"] = fields["conditions"].clone();
            }
            team.is_known
        };
        let judged = |accepted: i64| json!({"acceptedGeneration": accepted, "acceptedSpec": "{}", "conditions": [{"type": CONDITION, "observedGeneration": 1}]});
        for (name, generation, mut status, expected) in [
            ("no status", 1, json!({}), false),
            ("the version before was refused", 2, judged(0), true),
            ("the version before was accepted", 2, judged(1), true),
            ("a gap after a refused version", 3, judged(0), false),
            ("a gap after an accepted version", 3, judged(1), false),
        ] {
            // What the first start writes must not make the second one trust it.
            for _ in 0..2 {
                assert_eq!(
                    is_known_at_start(generation, &mut status),
                    expected,
                    "{name}: {status}"
                );
            }
        }
    }
}
