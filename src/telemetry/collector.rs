//! Where spans go, by the flag or by OpenTelemetry's standard variables, and what came of sending them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use data_encoding::BASE64;
use opentelemetry_otlp::{ExporterBuildError, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use percent_encoding::percent_decode_str;
use url::Url;

const TRACES_PATH: &str = "/v1/traces";

/// The URL that takes spans. It may hold a login, so it has no `Debug`.
pub struct Collector(Url);

/// Sends spans, and logs the first failure of each outage.
#[derive(Debug)]
pub(super) struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl Collector {
    /// `None` turns traces off. The `flag` wins over the variables that name a collector.
    pub fn find(flag: Option<&Url>, variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let given = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let says = |name: &str, word: &str| {
            given(name).is_some_and(|value| value.trim().eq_ignore_ascii_case(word))
        };
        if says("OTEL_SDK_DISABLED", "true") || says("OTEL_TRACES_EXPORTER", "none") {
            return None;
        }
        if let Some(base) = flag {
            return Some(Self::under(base.clone()));
        }
        let exact = given("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
        let text = exact.clone().or_else(|| given("OTEL_EXPORTER_OTLP_ENDPOINT"))?;
        let protocol = given("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
            .or_else(|| given("OTEL_EXPORTER_OTLP_PROTOCOL"));
        let url = Url::parse(&text).ok().filter(|url| url.scheme().starts_with("http"));
        let Some(url) = url.filter(|_| protocol.as_deref() != Some("grpc")) else {
            tracing::warn!(
                "traces are off, since the OTEL_EXPORTER_OTLP variables name no collector that takes \
                 HTTP. Give one with --otlp-endpoint"
            );
            return None;
        };
        Some(if exact.is_some() { Self(url) } else { Self::under(url) })
    }

    fn under(mut url: Url) -> Self {
        let base = url.path().trim_end_matches('/').trim_end_matches(TRACES_PATH);
        url.set_path(&format!("{base}{TRACES_PATH}"));
        Self(url)
    }

    /// A login in the URL moves to a header, so that no error can show it.
    pub(super) fn into_exporter(self) -> Result<Exporter, ExporterBuildError> {
        let Self(mut url) = self;
        let mut headers = HashMap::new();
        if !url.username().is_empty() || url.password().is_some() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let login = BASE64.encode(&Vec::from_iter(percent_decode_str(&login)));
            headers.insert("authorization".to_owned(), format!("Basic {login}"));
            let _ = url.set_username("").and(url.set_password(None));
        }
        let builder = opentelemetry_otlp::SpanExporter::builder().with_http();
        let otlp = builder.with_endpoint(url).with_headers(headers).build()?;
        Ok(Exporter { otlp, is_failing: AtomicBool::new(false) })
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.otlp.export(batch).await;
        let was_failing = self.is_failing.swap(result.is_err(), Ordering::Relaxed);
        match &result {
            Err(error) if !was_failing => tracing::warn!(%error, "the collector takes no spans"),
            Ok(()) if was_failing => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        result
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.otlp.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
