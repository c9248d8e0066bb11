//! One endpoint for all of AWS, and the provider that is pointed at it.

use std::ops::Deref;
use std::process::Command;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::fake::{Fake, Served, error};
use crate::programs::program::program;
use crate::support::{
    Endpoint, Process, Spec, binary, eventually, eventually_some, function, password,
};

pub const REGISTRY: &str = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";
const UPDATE: &str = "com.openfaas.federation.update";

/// A function whose image is in ECR.
pub fn on_ecr(name: &str, tag: &str) -> Spec {
    function(name).image(&format!("{REGISTRY}/faas/{name}:{tag}"))
}

pub struct Aws {
    pub url: String,
    shared: Arc<Shared>,
    _moto: Process,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    /// moto's transactions are not atomic, so it gets one request at a time.
    moto: tokio::sync::Mutex<Endpoint>,
    lambda: Mutex<Fake>,
    switches: Mutex<Switches>,
}

#[derive(Default)]
pub struct Switches {
    /// The operations that DynamoDB and CloudWatch were asked for.
    pub operations: Vec<String>,
    /// DynamoDB fails every request with this status and error.
    pub table_error: Option<(u16, &'static str)>,
    /// The next deletion takes this, and lands only once it is cancelled, even if its client has left.
    pub deletion_gate: Option<tokio_util::sync::CancellationToken>,
    /// moto plays Lambda's control plane, in place of the fake.
    pub moto_controls_lambda: bool,
    /// The emulator that takes every `Invoke`, in place of the fake.
    pub emulator: Option<Endpoint>,
}

/// `faas-federated lambda`, running. Dereferences to its endpoint, logged in as `admin`.
pub struct Provider {
    pub process: Process,
    endpoint: Endpoint,
    _password: NamedTempFile,
}

impl Aws {
    pub async fn start() -> Self {
        let mut command = program("moto_server");
        command
            .args(["--host", "127.0.0.1", "--port", "0"])
            .env("AWS_EC2_METADATA_DISABLED", "true");
        let moto = Process::spawn(&mut command);
        let address = eventually_some("moto to listen", async || {
            let logs = moto.stderr();
            logs.split_once("Running on http://")?.1.lines().next()?.trim().parse().ok()
        });
        let shared = Arc::new(Shared {
            moto: Endpoint::at(address.await).into(),
            lambda: Mutex::default(),
            switches: Mutex::default(),
        });
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let router = Router::new().fallback(answer).with_state(shared.clone());
        let router = router.layer(axum::extract::DefaultBodyLimit::disable());
        let server = tokio::spawn(async { axum::serve(socket, router).await.unwrap() });
        Self { url, shared, _moto: moto, _server: AbortOnDropHandle::new(server) }
    }

    pub fn lambda(&self) -> MutexGuard<'_, Fake> {
        self.shared.lambda.lock()
    }

    pub fn switches(&self) -> MutexGuard<'_, Switches> {
        self.shared.switches.lock()
    }

    pub async fn moto(&self) -> Endpoint {
        self.shared.moto.lock().await.clone()
    }

    /// Sends moto a request of DynamoDB's or CloudWatch's, such as `Logs_20140328.PutLogEvents`.
    pub async fn ask(&self, operation: &str, body: Value) -> Value {
        let service = if operation.starts_with("Logs") { "logs" } else { "dynamodb" };
        let moto = self.shared.moto.lock().await;
        let request = moto
            .post("/")
            .header("authorization", &signed_for(service))
            .header("x-amz-target", operation);
        let request = request.header("content-type", "application/x-amz-json-1.0");
        serde_json::from_slice(&request.body(body.to_string()).await.expect(200).body)
            .unwrap_or_default()
    }

    pub async fn provider(&self) -> Provider {
        self.provider_with(|_| {}).await
    }

    pub async fn provider_with(&self, adjust: impl FnOnce(&mut Command)) -> Provider {
        let (mut process, password) = self.spawn_provider(adjust);
        let address = process.await_printed("listening on http://").await.parse().unwrap();
        Provider { process, endpoint: Endpoint::at(address).login("admin"), _password: password }
    }

    pub fn spawn_provider(&self, adjust: impl FnOnce(&mut Command)) -> (Process, NamedTempFile) {
        let password_file = NamedTempFile::new().unwrap();
        std::fs::write(&password_file, password("admin")).unwrap();
        let mut command = binary();
        command.args([
            "lambda",
            "--listen=127.0.0.1:0",
            "--role=arn:aws:iam::123456789012:role/faas",
        ]);
        command.arg("--password-file").arg(password_file.path());
        command.envs([
            ("AWS_ENDPOINT_URL", self.url.as_str()),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ]);
        adjust(&mut command);
        (Process::spawn(&mut command), password_file)
    }
}

/// moto tells the service and the region from the signature's scope, and checks nothing else.
pub fn signed_for(service: &str) -> String {
    format!("AWS4-HMAC-SHA256 Credential=dummy/20260101/eu-west-1/{service}/aws4_request")
}

impl Provider {
    /// What the function's listing says of its last deploy. `None` once that takes the calls.
    pub async fn update_of(&self, name: &str) -> Option<String> {
        let status = self.describe(name).await.expect(200).json();
        status["annotations"][UPDATE].as_str().map(Into::into)
    }

    pub async fn await_live(&self, name: &str) {
        eventually(&format!("{name} to be live"), async || self.update_of(name).await.is_none())
            .await;
    }

    pub async fn await_failure(&self, name: &str) -> String {
        let failure = async || self.update_of(name).await.filter(|text| text.starts_with("failed"));
        eventually_some(&format!("the deploy of {name} to fail"), failure).await
    }

    pub async fn deploy_live(&self, name: &str, spec: Spec) {
        self.deploy(spec).await.expect(202);
        self.await_live(name).await;
    }
}

impl Deref for Provider {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

async fn answer(State(shared): State<Arc<Shared>>, head: Parts, body: Bytes) -> Response {
    if let Some(target) = head.headers.get("x-amz-target") {
        let operation = target.to_str().unwrap().rsplit('.').next().unwrap();
        return answer_for_moto(&shared, operation, &head, &body).await;
    }
    let gate = shared.switches.lock().deletion_gate.take_if(|_| head.method == "DELETE");
    if let Some(gate) = gate {
        let landing = tokio::spawn(async move {
            gate.cancelled().await;
            shared.lambda.lock().serve(&head, &body).response
        });
        return landing.await.unwrap();
    }
    let is_invoke = head.uri.path().ends_with("/invocations");
    let (emulator, moto_controls_lambda) = {
        let switches = shared.switches.lock();
        (switches.emulator.clone(), switches.moto_controls_lambda)
    };
    match emulator {
        Some(emulator) if is_invoke => {
            let reply =
                emulator.post("/2015-03-31/functions/function/invocations").body(body).await;
            (http::StatusCode::from_u16(reply.status).unwrap(), reply.body).into_response()
        }
        _ if moto_controls_lambda => relay(&*shared.moto.lock().await, &head, body).await,
        _ => {
            let Served { response, gate } = shared.lambda.lock().serve(&head, &body);
            if let Some(gate) = gate {
                gate.cancelled().await;
            }
            response
        }
    }
}

async fn answer_for_moto(shared: &Shared, operation: &str, head: &Parts, body: &[u8]) -> Response {
    let table_error = {
        let mut switches = shared.switches.lock();
        switches.operations.push(operation.into());
        switches.table_error
    };
    if let Some((status, name)) = table_error {
        return error(status, name, "the table says no");
    }
    // AWS may end a page anywhere.
    let mut body: Value = serde_json::from_slice(body).unwrap();
    match operation {
        "Query" => body["Limit"] = json!(3),
        "FilterLogEvents" => body["limit"] = json!(2),
        _ => {}
    }
    relay(&*shared.moto.lock().await, head, body.to_string().into()).await
}

async fn relay(moto: &Endpoint, head: &Parts, body: Bytes) -> Response {
    let mut request = moto.request(head.method.as_str(), &head.uri.to_string());
    for name in ["authorization", "content-type", "x-amz-target"] {
        if let Some(value) = head.headers.get(name) {
            request = request.header(name, value.to_str().unwrap());
        }
    }
    let reply = request.body(body).await;
    (http::StatusCode::from_u16(reply.status).unwrap(), reply.headers, reply.body).into_response()
}
