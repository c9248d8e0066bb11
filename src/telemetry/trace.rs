//! OpenTelemetry spans for calls, exported over OTLP/HTTP.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, Key, KeyValue};
use opentelemetry_otlp::ExporterBuildError;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use super::collector::Collector;
use crate::model::Outcome;

const SERVICE: &str = env!("CARGO_PKG_NAME");
const PROPAGATED: [HeaderName; 2] =
    [HeaderName::from_static("traceparent"), HeaderName::from_static("tracestate")];

/// Why [`Traces::start`] could not make its exporter.
#[derive(Debug, thiserror::Error)]
#[error("traces cannot be exported: {0}")]
pub struct TraceError(#[from] ExporterBuildError);

/// Makes the calls' spans and exports them. Clones share one exporter.
#[derive(Clone)]
pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

/// The span of one call, from its request's head to its answer's end. Each attempt is a child.
pub struct CallSpan {
    context: Context,
    tracer: SdkTracer,
}

/// What is known of a call once it has ended.
pub struct CallSummary<'a> {
    pub status: u16,
    pub function: Option<&'a str>,
    pub revision: Option<&'a str>,
    pub backend: Option<&'a str>,
    /// Why the call was not served, unless that was its caller's doing.
    pub error: Option<String>,
}

impl Traces {
    /// Starts an exporter with a thread of its own and a bounded queue. Call this outside any
    /// runtime.
    pub fn start(collector: Collector) -> Result<Self, TraceError> {
        let exporter = collector.into_exporter()?;
        let named = Resource::builder().build().get(&Key::from_static_str("service.name"));
        let mut resource = Resource::builder();
        // That is the SDK's name for a service that the environment has not named.
        if named.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
            resource = resource.with_service_name(SERVICE);
        }
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        Ok(Self { tracer: provider.tracer(SERVICE), provider })
    }

    /// Continues the caller's trace, and makes this span the parent in `headers`.
    pub fn begin(&self, method: &Method, headers: &mut HeaderMap) -> CallSpan {
        let propagator = TraceContextPropagator::new();
        let given = |name: &HeaderName| {
            Some((name.to_string(), headers.get(name)?.to_str().ok()?.to_owned()))
        };
        let mut fields: HashMap<String, String> = PROPAGATED.iter().filter_map(given).collect();
        let parent = propagator.extract_with_context(&Context::new(), &fields);
        let span = self.tracer.span_builder("invoke").with_kind(SpanKind::Server);
        let span = span.with_attributes([KeyValue::new("http.request.method", method.to_string())]);
        let context = parent.with_span(span.start_with_context(&self.tracer, &parent));
        propagator.inject_context(&context, &mut fields);
        for name in PROPAGATED {
            let value = fields.get(name.as_str()).filter(|value| !value.is_empty());
            if let Some(value) = value.and_then(|value| HeaderValue::from_str(value).ok()) {
                headers.insert(name, value);
            }
        }
        CallSpan { context, tracer: self.tracer.clone() }
    }

    /// Sends the spans that are still queued.
    pub fn flush(&self) {
        if let Err(error) = self.provider.shutdown_with_timeout(Duration::from_secs(2)) {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

impl CallSpan {
    /// Adds the span of an attempt that has just ended. `miss` says why it brought no answer.
    pub fn add_attempt(&self, backend: &str, outcome: Outcome, miss: Option<&str>, took: Duration) {
        let attributes = [
            KeyValue::new("federation.backend", backend.to_owned()),
            KeyValue::new("federation.outcome", outcome.name()),
        ];
        let mut span = self
            .tracer
            .span_builder(format!("attempt {backend}"))
            .with_kind(SpanKind::Client)
            .with_start_time(SystemTime::now() - took)
            .with_attributes(attributes)
            .start_with_context(&self.tracer, &self.context);
        if outcome.is_backends_error() {
            span.set_status(Status::error(miss.unwrap_or_default().to_owned()));
        }
        span.end();
    }

    pub fn end(&self, CallSummary { status, function, revision, backend, error }: CallSummary<'_>) {
        let span = self.context.span();
        if let Some(function) = function {
            span.update_name(format!("invoke {function}"));
            span.set_attribute(KeyValue::new("faas.invoked_name", function.to_owned()));
        }
        for (key, value) in [("federation.revision", revision), ("federation.backend", backend)] {
            if let Some(value) = value {
                span.set_attribute(KeyValue::new(key, value.to_owned()));
            }
        }
        span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status)));
        if let Some(error) = error {
            span.set_status(Status::error(error));
        }
        span.end();
    }
}
