//! The kinds of value that keys take.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use crate::config;
use crate::openfaas::parse_duration;
use crate::openfaas::quantity;
use crate::source::yaml::{Entries, Text};

pub const DURATIONS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(24 * 60 * 60);

/// A type that is parsed from a scalar's text. Its error and its schema share one description.
macro_rules! scalar {
    (
        $name:ident($inner:ty) as $schema_name:literal,
        $description:literal, $parse:expr, {$($schema:tt)*}
    ) => {
        #[derive(Clone, Copy)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let parse: fn(&str) -> Option<$inner> = $parse;
                let value = parse(String::deserialize(deserializer)?.trim());
                value.map(Self).ok_or_else(|| de::Error::custom(concat!("must be ", $description)))
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                $schema_name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"description": $description, $($schema)*})
            }
        }
    };
}

scalar!(
    RawDuration(Duration) as "Duration",
    "a duration from 1ms to 24h, such as 500ms, 2s or 1m30s; a bare number is seconds",
    |text| parse_duration(text).filter(|duration| DURATIONS.contains(duration)),
    {"type": ["string", "number"]}
);

scalar!(
    RawPeriod(Duration) as "Period",
    "a duration of up to 3650d, such as 12h or 30d; a bare number is seconds",
    |text| parse_duration(text).filter(|period| *period <= Duration::from_hours(3_650 * 24)),
    {"type": ["string", "number"]}
);

scalar!(
    Count(u32) as "Count",
    "a whole number, 1 or more",
    |text| text.parse().ok().filter(|count| *count > 0),
    {"type": "integer", "minimum": 1}
);

scalar!(
    Failures(u32) as "Failures",
    "a whole number, or 0 for never",
    |text| text.parse().ok(),
    {"type": "integer", "minimum": 0}
);

scalar!(
    Weight(u32) as "Weight",
    "a weight: a whole number from 0 to 1000000",
    |text| text.parse().ok().filter(|weight| *weight <= 1_000_000),
    {"type": "integer", "minimum": 0, "maximum": 1_000_000}
);

scalar!(
    Percent(config::Share) as "Percent",
    "a percentage from 0 to 100",
    config::parse_share,
    {"type": ["number", "string"]}
);
scalar!(
    Factor(f64) as "Factor",
    "a number above 1",
    |text| text.parse().ok().filter(|factor: &f64| *factor > 1.0 && factor.is_finite()),
    {"type": "number", "exclusiveMinimum": 1}
);
scalar!(
    Rate(f64) as "Rate",
    "a number from 0.001 to 1000000",
    |text| text.parse().ok().filter(|rate| (0.001..=1e6).contains(rate)),
    {"type": "number", "minimum": 0.001, "maximum": 1_000_000}
);

scalar!(
    Priority(i32) as "Priority",
    "a whole number",
    |text| text.parse().ok(),
    {"type": "integer"}
);

// The floor catches `512m`, which Kubernetes reads as half a byte.
scalar!(
    Memory(u64) as "Memory",
    "a Kubernetes quantity of 1M or more, such as 512Mi or 64Gi",
    |text| quantity::bytes(text).filter(|bytes| *bytes >= 1_000_000),
    {"type": ["string", "number"]}
);

scalar!(
    RawCopies(config::Copies) as "Copies",
    "`all`, or a whole number, 1 or more",
    config::Copies::parse,
    {"anyOf": [{"const": "all"}, {"type": "integer", "minimum": 1}]}
);

/// A list, or one name for a list of one.
#[derive(Deserialize, JsonSchema)]
#[schemars(untagged)]
pub enum Names {
    Scalar(Text),
    List(Vec<Text>),
}

impl Names {
    pub fn as_slice(&self) -> &[Text] {
        match self {
            Self::Scalar(name) => std::slice::from_ref(name),
            Self::List(names) => names,
        }
    }
}

/// Names that stay as they are, or a map from each public name to the backend's own.
#[derive(Deserialize, JsonSchema)]
#[schemars(untagged, rename = "Namespaces")]
pub enum RawNamespaces {
    Scalar(Text),
    List(Vec<Text>),
    Map(Entries<Text>),
}

/// One revision, or a map from revisions to their weights.
#[derive(Deserialize, JsonSchema)]
#[schemars(untagged)]
pub enum Revisions {
    Scalar(Text),
    Map(Entries<Weight>),
}

/// For keys that restrict access: one that is left empty must not count as left out.
pub fn even_if_empty<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    T::deserialize(deserializer).map(Some)
}
