//! A strict Lambda, for what moto lacks: states, conflicts, pages, limits and each class of error.
//!
//! It is written from AWS's API models, and from recordings of AWS. Its functions answer a call with
//! what their version is, and with the event that they got.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use data_encoding::BASE64;
use http::StatusCode;
use http::request::Parts;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

const LATEST: &str = "$LATEST";
const VERSIONS_A_PAGE: usize = 2;

#[derive(Default)]
pub struct Fake {
    pub functions: BTreeMap<String, Function>,
    /// Each request's action, and when it came.
    pub requests: Vec<(&'static str, Instant)>,
    /// The events that were no pings.
    pub calls: Vec<Value>,
    pub pings: usize,
    pub denied: BTreeSet<&'static str>,
    /// What the next requests of an action get, in place of their answers.
    pub scripted: BTreeMap<&'static str, VecDeque<Response>>,
    /// While this is set, a write never leaves `Pending` or `InProgress`.
    pub is_stalled: bool,
    /// A call is answered once this is cancelled.
    pub call_gate: Option<CancellationToken>,
    revisions: u64,
}

/// Each version is its `Configuration`, with its `ImageUri` added.
pub struct Function {
    pub versions: BTreeMap<String, Value>,
    published: u64,
    /// How many more reads see the last write unfinished.
    busy_reads: u32,
}

pub struct Served {
    pub response: Response,
    pub gate: Option<CancellationToken>,
}

pub fn error(status: u16, name: &str, message: &str) -> Response {
    let body = Json(json!({"__type": name, "message": message}));
    (StatusCode::from_u16(status).unwrap(), [("x-amzn-errortype", name)], body).into_response()
}

/// A 200 that says that the function has failed.
pub fn function_error(kind: &str, message: &str) -> Response {
    let body = Json(json!({"errorType": kind, "errorMessage": message}));
    ([("x-amz-function-error", "Unhandled")], body).into_response()
}

/// An answer whose connection breaks.
pub fn hang_up() -> Response {
    let broken = futures_util::stream::iter([Err::<Vec<u8>, _>(std::io::Error::other("hung up"))]);
    Body::from_stream(broken).into_response()
}

impl Fake {
    pub fn script(&mut self, action: &'static str, response: Response) {
        self.scripted.entry(action).or_default().push_back(response);
    }

    pub fn count(&self, action: &str) -> usize {
        self.requests.iter().filter(|(seen, _)| *seen == action).count()
    }

    /// The numbers of a function's published versions.
    pub fn versions(&self, name: &str) -> Vec<String> {
        self.functions[name].versions.keys().filter(|key| *key != LATEST).cloned().collect()
    }

    pub fn serve(&mut self, head: &Parts, body: &[u8]) -> Served {
        let path = head.uri.path().strip_prefix("/2015-03-31/functions").unwrap();
        let mut segments = path.split('/').skip(1);
        let (name, resource) = (segments.next().unwrap_or(""), segments.next().unwrap_or(""));
        let action = match (head.method.as_str(), resource) {
            ("POST", "") => "CreateFunction",
            ("GET", "") => "GetFunction",
            ("DELETE", "") => "DeleteFunction",
            ("PUT", "code") => "UpdateFunctionCode",
            ("PUT", "configuration") => "UpdateFunctionConfiguration",
            ("POST", "versions") => "PublishVersion",
            ("GET", "versions") => "ListVersionsByFunction",
            ("POST", "invocations") => "InvokeFunction",
            unknown => panic!("the provider asked Lambda for {unknown:?}"),
        };
        self.requests.push((action, Instant::now()));
        let query: BTreeMap<String, String> =
            url::form_urlencoded::parse(head.uri.query().unwrap_or("").as_bytes())
                .into_owned()
                .collect();
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        let is_call = action == "InvokeFunction" && !request["request"].is_null();
        let response = if self.denied.contains(action) {
            error(
                403,
                "AccessDeniedException",
                &format!("not authorized to perform: lambda:{action}"),
            )
        } else if let Some(response) = self.scripted.get_mut(action).and_then(VecDeque::pop_front) {
            response
        } else if body.len() > 6 << 20 {
            error(413, "RequestTooLargeException", "Request must be smaller than 6291456 bytes")
        } else {
            self.act(action, name, &query, request).unwrap_or_else(|refusal| *refusal)
        };
        Served { response, gate: self.call_gate.clone().filter(|_| is_call) }
    }

    fn act(
        &mut self,
        action: &str,
        name: &str,
        query: &BTreeMap<String, String>,
        request: Value,
    ) -> Result<Response, Box<Response>> {
        self.revisions += 1;
        let revision = self.revisions.to_string();
        check_limits(&request)?;
        if action == "CreateFunction" {
            return self.create(request, &revision);
        }
        let qualifier = query.get("Qualifier").map_or(LATEST, String::as_str);
        let function = self.functions.get_mut(name);
        let function = function.filter(|function| function.versions.contains_key(qualifier));
        let function =
            function.ok_or_else(|| error(404, "ResourceNotFoundException", "not found"))?;
        let answer = match action {
            "GetFunction" => {
                if qualifier == LATEST && !self.is_stalled {
                    function.advance(&revision);
                }
                let version = &function.versions[qualifier];
                json!({"Configuration": version, "Code": {"ImageUri": version["ImageUri"]}})
            }
            "DeleteFunction" if qualifier == LATEST => json!(self.functions.remove(name).is_some()),
            "DeleteFunction" => json!(function.versions.remove(qualifier).is_some()),
            "ListVersionsByFunction" => {
                let first: usize = query.get("Marker").map_or(0, |marker| marker.parse().unwrap());
                let page: Vec<_> =
                    function.versions.values().skip(first).take(VERSIONS_A_PAGE).collect();
                let next = first + VERSIONS_A_PAGE;
                let marker = (next < function.versions.len()).then(|| next.to_string());
                json!({"Versions": page, "NextMarker": marker})
            }
            "InvokeFunction" => {
                assert_ne!(qualifier, LATEST, "a call went to the draft");
                let version = function.versions.get_mut(qualifier).unwrap();
                if version["State"] == "Inactive" {
                    version["State"] = json!("Active");
                    return Err(error(502, "ResourceNotReadyException", "it is inactive").into());
                }
                let version = version.clone();
                return Ok(self.invoke(&version, request));
            }
            _ => function.write(action, request, &revision)?,
        };
        Ok(Json(answer).into_response())
    }

    fn create(&mut self, mut request: Value, revision: &str) -> Result<Response, Box<Response>> {
        let name = request["FunctionName"].as_str().unwrap().to_owned();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        assert!(name.len() <= 64 && name.bytes().all(is_allowed), "no name for Lambda: {name}");
        assert_eq!(request["PackageType"], "Image");
        if self.functions.contains_key(&name) {
            return Err(error(409, "ResourceConflictException", "Function already exist").into());
        }
        request["ImageUri"] = request["Code"]["ImageUri"].clone();
        request["State"] = json!("Pending");
        request["Version"] = json!(LATEST);
        request["RevisionId"] = json!(revision);
        let versions = BTreeMap::from([(LATEST.to_owned(), request.clone())]);
        self.functions.insert(name, Function { versions, published: 0, busy_reads: 1 });
        Ok((StatusCode::CREATED, Json(request)).into_response())
    }

    fn invoke(&mut self, version: &Value, event: Value) -> Response {
        if version["ImageUri"].as_str().unwrap().ends_with(":no-shim") {
            return function_error("Runtime.InvalidEntrypoint", "no such file");
        }
        if event["request"].is_null() {
            self.pings += 1;
            return Json(json!("ready")).into_response();
        }
        let told = json!({
            "image": version["ImageUri"],
            "environment": version["Environment"]["Variables"],
            "secrets": event["secrets"],
        });
        self.calls.push(event);
        let body = BASE64.encode(told.to_string().as_bytes());
        let headers = [("x-duration-seconds", BASE64.encode(b"0.1"))];
        Json(json!({"answer": {"status": 200, "headers": headers, "body": body}})).into_response()
    }
}

impl Function {
    fn draft(&mut self) -> &mut Value {
        self.versions.get_mut(LATEST).unwrap()
    }

    fn is_busy(&mut self) -> bool {
        self.draft()["State"] == "Pending" || self.draft()["LastUpdateStatus"] == "InProgress"
    }

    /// Finishes the last write, once it has been seen unfinished. The tag `broken` fails.
    fn advance(&mut self, revision: &str) {
        if self.busy_reads > 0 {
            self.busy_reads -= 1;
        } else if self.is_busy() {
            let draft = self.draft();
            let is_broken = draft["ImageUri"].as_str().unwrap().ends_with(":broken");
            let (field, good) = if draft["State"] == "Pending" {
                ("State", "Active")
            } else {
                ("LastUpdateStatus", "Successful")
            };
            draft[field] = json!(if is_broken { "Failed" } else { good });
            draft[format!("{field}Reason")] = json!(is_broken.then_some("The image is an index"));
            draft["RevisionId"] = json!(revision);
        }
    }

    fn write(
        &mut self,
        action: &str,
        request: Value,
        revision: &str,
    ) -> Result<Value, Box<Response>> {
        if self.is_busy() || self.draft()["State"] == "Failed" {
            return Err(error(409, "ResourceConflictException", "An update is in progress").into());
        }
        if request["RevisionId"] != self.draft()["RevisionId"] {
            return Err(error(
                412,
                "PreconditionFailedException",
                "The Revision Id does not match",
            )
            .into());
        }
        self.draft()["RevisionId"] = json!(revision);
        if action == "PublishVersion" {
            self.published += 1;
            let mut version = self.draft().clone();
            version["Version"] = json!(self.published.to_string());
            self.versions.insert(self.published.to_string(), version.clone());
            return Ok(version);
        }
        self.busy_reads = 1;
        let draft = self.draft();
        for (field, value) in request.as_object().unwrap() {
            draft[field] = value.clone();
        }
        draft["RevisionId"] = json!(revision);
        draft["LastUpdateStatus"] = json!("InProgress");
        Ok(draft.clone())
    }
}

/// Like AWS, it quotes the whole environment when it refuses that. The tag `absent` is not in ECR.
fn check_limits(request: &Value) -> Result<(), Box<Response>> {
    let variables = request["Environment"]["Variables"].to_string();
    let image = request["ImageUri"].as_str().or(request["Code"]["ImageUri"].as_str());
    let cause = if variables.len() > 4096 || variables.contains("REFUSED") {
        format!("Lambda was unable to configure your environment. String measured: {variables}")
    } else if image.is_some_and(|image| image.ends_with(":absent")) {
        format!("Source image {} does not exist", image.unwrap())
    } else if request["MemorySize"].as_u64().is_some_and(|size| !(128..=10_240).contains(&size)) {
        "MemorySize is out of range".to_owned()
    } else if request["Timeout"].as_u64().is_some_and(|seconds| !(1..=900).contains(&seconds)) {
        "Timeout is out of range".to_owned()
    } else {
        return Ok(());
    };
    Err(error(400, "InvalidParameterValueException", &cause).into())
}
