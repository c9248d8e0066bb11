//! Reads a `FederationRoute`, and decides what its status should say.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::mirror::Mirrored;
use crate::config::Team;
use crate::config::route_object::{Past, RouteObject};

const CONDITION: &str = "Accepted";

pub struct StoredRoute {
    pub object: RouteObject,
    pub resource_version: Option<String>,
    /// Its `Accepted` condition, or `null`.
    condition: Value,
}

impl From<DynamicObject> for StoredRoute {
    fn from(DynamicObject { metadata, data, .. }: DynamicObject) -> Self {
        let status = &data["status"];
        let past = match (status["acceptedGeneration"].as_i64(), status["acceptedSpec"].as_str()) {
            (Some(0), _) => Past::NeverAccepted,
            (Some(generation), Some(spec)) => Past::Accepted { generation, spec: spec.into() },
            _ => Past::Unrecorded,
        };
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        Self {
            object: RouteObject {
                uid: metadata.uid.unwrap_or_default().into(),
                generation: metadata.generation.unwrap_or_default(),
                spec: data["spec"].to_string().into(),
                past,
            },
            resource_version: metadata.resource_version,
            condition: conditions.find(|own| own["type"] == CONDITION).cloned().unwrap_or_default(),
        }
    }
}

impl Mirrored for StoredRoute {
    /// While the spec is good, its record says nothing new.
    fn loads_like(&self, other: &Self) -> bool {
        let (own, other) = (&self.object, &other.object);
        let is_of_itself = matches!(other.past, Past::Accepted { generation, .. } if generation == other.generation);
        (&own.uid, own.generation) == (&other.uid, other.generation)
            && (own.past == other.past || is_of_itself)
    }
}

impl StoredRoute {
    /// The fields to write. `None` if the status is right, or this version has not been judged.
    pub fn correction(&self, name: &str, team: &Team) -> Option<Value> {
        let RouteObject { uid, generation, past, .. } = &self.object;
        let verdict = team
            .verdicts
            .get(name)
            .filter(|own| own.uid == *uid && own.generation == *generation)?;
        let in_force = team.set(name);
        let (status, reason, message) = match (&verdict.refusal, in_force) {
            (None, _) => ("True", "Accepted", "it is in force".to_owned()),
            (Some(cause), None) => ("False", "Refused", cause.clone()),
            (Some(cause), Some(set)) => (
                "False",
                "Refused",
                format!("{cause}; generation {} stays in force", set.generation),
            ),
        };
        let condition = json!({"type": CONDITION, "status": status, "reason": reason, "message": message, "observedGeneration": generation});
        let is_right =
            condition.as_object()?.iter().all(|(key, value)| self.condition[key] == *value);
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
        fields["conditions"] = json!([condition]);
        Some(fields)
    }

    /// Adds to a correction when its condition last changed.
    pub fn dated(&self, mut fields: Value, now: jiff::Timestamp) -> Value {
        let condition = &mut fields["conditions"][0];
        condition["lastTransitionTime"] = match condition["status"] == self.condition["status"] {
            true => self.condition["lastTransitionTime"].clone(),
            false => now.strftime("%FT%TZ").to_string().into(),
        };
        fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::load_offline;
    use crate::config::route_object::Listing;

    #[test]
    fn the_frozen_status_keeps_its_last_good_spec_in_force_and_needs_no_write() {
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
        assert!(team.is_known && team.routes().next().unwrap().calls.is_private());
        assert_eq!(stored.correction("shop", &team), None);
    }
}
