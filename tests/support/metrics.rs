//! The Prometheus text format, parsed.

use std::collections::BTreeMap;

#[derive(Debug)]
pub struct Metrics {
    pub samples: Vec<Sample>,
}

#[derive(Debug)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let parse = |line| Sample::parse(line).unwrap_or_else(|| panic!("not a sample: {line}"));
        Self { samples: lines.map(parse).collect() }
    }

    /// The sum of the series that have these labels, if there are any.
    pub fn get(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let selected = self.named(name).filter(|sample| {
            labels.iter().all(|(key, value)| sample.labels.get(*key).is_some_and(|v| v == value))
        });
        selected.map(|sample| sample.value).reduce(|sum, value| sum + value)
    }

    /// As [`Self::get`], for whole numbers that are absent while they are 0.
    pub fn count(&self, name: &str, labels: &[(&str, &str)]) -> u64 {
        self.get(name, labels).unwrap_or(0.0) as u64
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(move |sample| sample.name == name)
    }
}

impl Sample {
    /// Label values with quotes in them are not read: the federator has none.
    fn parse(line: &str) -> Option<Self> {
        let (series, value) = line.rsplit_once(' ')?;
        let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
        let mut labels = BTreeMap::new();
        while rest != "}" {
            let (key, after) = rest.split_once("=\"")?;
            let (value, after) = after.split_once('"')?;
            labels.insert(key.into(), value.into());
            rest = after.trim_start_matches(',');
        }
        Some(Self { name: name.into(), labels, value: value.parse().ok()? })
    }
}
