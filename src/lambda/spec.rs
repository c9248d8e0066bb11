//! Turns a deploy request into the settings of a Lambda function, or says which limit it passes.

use std::time::Duration;

use crate::config::short_hash;
use crate::openfaas::name::quoted;
use crate::openfaas::{Deployment, FunctionId, Resources, TextMap, parse_duration, quantity};

const MAX_NAME: usize = 64;
const HASH_BYTES: usize = 10;
/// Lambda measures the environment as JSON.
const MAX_ENVIRONMENT_BYTES: usize = 4096;
const MIN_MEMORY_MB: u64 = 128;
/// Lambda gives CPU in proportion to memory, and its smallest size starts a watchdog slowly.
const DEFAULT_MEMORY_MB: u64 = 512;
const MAX_MEMORY_MB: u64 = 10_240;
/// How long a call may run if the deploy does not say, as at a stock gateway.
const DEFAULT_CALL_TIME: Duration = Duration::from_secs(60);
/// How long the shim waits for a watchdog to start, which is part of a cold call.
pub const START_TIME: Duration = Duration::from_secs(60);
const MAX_TIMEOUT: Duration = Duration::from_secs(900);

/// The variables that Lambda sets itself, apart from those that start with `AWS_LAMBDA_`.
const RESERVED_VARIABLES: [&str; 12] = [
    "_HANDLER",
    "_X_AMZN_TRACE_ID",
    "AWS_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_DEFAULT_REGION",
    "AWS_EXECUTION_ENV",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AWS_SESSION_TOKEN",
    "LAMBDA_RUNTIME_DIR",
    "LAMBDA_TASK_ROOT",
];

/// What Lambda is told of one deploy. It has no `Debug`, since variables may be secret.
pub struct Spec {
    pub image: String,
    pub environment: TextMap,
    pub memory_mb: i32,
    pub timeout: Duration,
}

/// Why Lambda cannot run a deploy. No text has a variable's value.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SpecError {
    #[error(
        "the image {image} is not in ECR in {region}, and Lambda runs no other. Add the shim to it, \
         push it as ACCOUNT.dkr.ecr.{region}.amazonaws.com/NAME:TAG, and deploy that name or map \
         it with the backend's `overrides.images`"
    )]
    OutsideEcr { image: String, region: String },
    #[error("Lambda reserves the variable {0}")]
    ReservedVariable(String),
    #[error(
        "Lambda takes no variable named {0}: a name is a letter, and then one or more letters, \
         digits or `_`"
    )]
    VariableName(String),
    #[error(
        "the environment has {0} bytes as JSON, and Lambda takes {MAX_ENVIRONMENT_BYTES} at most. \
         Put large values in secrets"
    )]
    LargeEnvironment(usize),
    #[error("the memory {0} is no amount: write it as 256Mi or 1Gi")]
    UnreadableMemory(String),
    #[error(
        "the function asks for {0} MiB of memory, and Lambda gives {MAX_MEMORY_MB} MiB at most"
    )]
    TooMuchMemory(u64),
    #[error("the variable `{0}` lets a call run longer than Lambda's limit of {limit} s", limit = MAX_TIMEOUT.as_secs())]
    LongCall(&'static str),
}

impl Spec {
    pub fn of(deployment: &Deployment, region: &str) -> Result<Self, SpecError> {
        let image = deployment.image.trim();
        if ecr_region(image) != Some(region) {
            return Err(SpecError::OutsideEcr { image: quoted(image), region: region.to_owned() });
        }
        Ok(Self {
            image: image.to_owned(),
            environment: environment(deployment)?,
            memory_mb: memory_mb(deployment)?,
            timeout: MAX_TIMEOUT.min(call_time(&deployment.env_vars)? + START_TIME),
        })
    }
}

/// The region of an image in a private ECR registry. `None` for any other image.
fn ecr_region(image: &str) -> Option<&str> {
    let (host, _) = image.split_once('/')?;
    let labels: Vec<&str> = host.split('.').collect();
    let (account, region) = match labels[..] {
        [account, "dkr", "ecr" | "ecr-fips", region, "amazonaws", _, ..]
        | [account, "dkr-ecr" | "dkr-ecr-fips", region, "on", "aws"] => (account, region),
        _ => return None,
    };
    let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
    is_account.then_some(region)
}

fn environment(deployment: &Deployment) -> Result<TextMap, SpecError> {
    let mut variables = deployment.env_vars.clone();
    if let Some(fprocess) = deployment.fprocess() {
        variables.insert("fprocess".to_owned(), fprocess.to_owned());
    }
    for key in variables.keys() {
        if RESERVED_VARIABLES.contains(&key.as_str()) || key.starts_with("AWS_LAMBDA_") {
            return Err(SpecError::ReservedVariable(quoted(key)));
        }
        let is_valid = key.len() >= 2
            && key.starts_with(|first: char| first.is_ascii_alphabetic())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_valid {
            return Err(SpecError::VariableName(quoted(key)));
        }
    }
    let json_bytes = serde_json::json!(variables).to_string().len();
    if json_bytes > MAX_ENVIRONMENT_BYTES {
        return Err(SpecError::LargeEnvironment(json_bytes));
    }
    Ok(variables)
}

/// The function's memory limit, or else its request. Lambda's "MB" are mebibytes.
fn memory_mb(deployment: &Deployment) -> Result<i32, SpecError> {
    let declared = [&deployment.limits, &deployment.requests].into_iter().flatten();
    let megabytes = match declared.filter_map(Resources::memory).next() {
        Some(text) => {
            let bytes = quantity::bytes(text);
            bytes.ok_or_else(|| SpecError::UnreadableMemory(quoted(text)))?.div_ceil(1 << 20)
        }
        None => DEFAULT_MEMORY_MB,
    };
    if megabytes > MAX_MEMORY_MB {
        return Err(SpecError::TooMuchMemory(megabytes));
    }
    Ok(megabytes.max(MIN_MEMORY_MB) as i32)
}

/// How long the watchdog lets a call run.
fn call_time(variables: &TextMap) -> Result<Duration, SpecError> {
    for key in ["exec_timeout", "write_timeout"] {
        match variables.get(key).and_then(|text| parse_duration(text)) {
            Some(time) if time > MAX_TIMEOUT => return Err(SpecError::LongCall(key)),
            Some(time) if !time.is_zero() => return Ok(time),
            _ => {}
        }
    }
    Ok(DEFAULT_CALL_TIME)
}

/// A function's name on Lambda: `PREFIX_NAMESPACE_NAME`. A longer name than Lambda takes is cut, and
/// ends in `__` and a hash of the whole. No whole name has `__`, so the two kinds never meet.
pub fn lambda_name(prefix: &str, function: &FunctionId) -> String {
    let whole = format!("{prefix}_{}_{}", function.namespace, function.name);
    if whole.len() <= MAX_NAME {
        return whole;
    }
    // With a weak hash, a team could choose a name that stands for another team's function.
    let hash = short_hash(whole.as_bytes(), HASH_BYTES);
    let ending = format!("__{hash}");
    let start = &whole[..whole.floor_char_boundary(MAX_NAME - ending.len())];
    format!("{start}{ending}")
}
