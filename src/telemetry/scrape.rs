//! One answer to Prometheus, gathered at the time of asking.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::Histogram;

type Labels = Vec<(&'static str, String)>;

/// The metrics for one request to `/metrics`. Each part of the federator adds its families, and
/// [`Self::into_text`] encodes them in that order.
#[derive(Debug, Default)]
pub struct Scrape(Vec<MetricFamily>);

#[derive(Debug)]
struct MetricFamily {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    samples: Vec<(Labels, Value)>,
}

#[derive(Debug)]
enum Value {
    Counter(u64),
    Gauge(f64),
    Histogram(Histogram),
}

impl Scrape {
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// Adds a counter. Give `name` without `_total`, which the encoder appends.
    pub fn counter(
        &mut self,
        name: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = (Labels, u64)>,
    ) {
        self.add(name, help, MetricType::Counter, samples, Value::Counter);
    }

    pub fn gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        self.add(name, help, MetricType::Gauge, samples, Value::Gauge);
    }

    pub fn histogram(
        &mut self,
        name: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = (Labels, Histogram)>,
    ) {
        self.add(name, help, MetricType::Histogram, samples, Value::Histogram);
    }

    pub fn into_text(self) -> Result<String, fmt::Error> {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(self));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).map(|()| text)
    }

    fn add<T>(
        &mut self,
        name: &'static str,
        help: &'static str,
        kind: MetricType,
        samples: impl IntoIterator<Item = (Labels, T)>,
        value: fn(T) -> Value,
    ) {
        let samples = samples.into_iter().map(|(labels, sample)| (labels, value(sample))).collect();
        self.0.push(MetricFamily { name, help, kind, samples });
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for MetricFamily { name, help, kind, samples } in &self.0 {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, value) in samples {
                if labels.is_empty() {
                    value.encode(&mut family)?;
                } else {
                    value.encode(&mut family.encode_family(labels)?)?;
                }
            }
        }
        Ok(())
    }
}

impl Value {
    fn encode(&self, encoder: &mut MetricEncoder<'_>) -> fmt::Result {
        match self {
            Self::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Self::Gauge(level) => encoder.encode_gauge(level),
            Self::Histogram(histogram) => encoder.encode_histogram::<NoLabelSet>(
                histogram.seconds,
                histogram.count(),
                &histogram.buckets(),
                None,
            ),
        }
    }
}
