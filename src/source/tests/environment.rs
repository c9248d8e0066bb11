use std::time::Duration;

use crate::config::Auth;
use crate::source::{ConfigError, DropIn, from_environment};

fn read(variables: &[(&str, &str)]) -> Result<Option<DropIn>, ConfigError> {
    let get = |name: &str| Some(variables.iter().find(|(key, _)| *key == name)?.1.to_owned());
    from_environment(get, tempfile::tempdir().unwrap().path())
}

#[test]
fn is_off_without_providers() {
    assert!(read(&[("port", "1")]).unwrap().is_none());
}

#[test]
fn names_backends_by_host_and_adds_the_default() {
    let DropIn { config, port, read_timeout, json_logs, log_level } = read(&[
        ("providers", " http://FaasNetes.openfaas:8080/ , http://a:1,http://a:2,http://a:1,"),
        ("default_provider", "http://lambda:8080"),
        ("port", "9000"),
        ("read_timeout", "20"),
        ("write_timeout", "1m30s"),
        ("LOG_FORMAT", "json"),
        ("LOG_LEVEL", "WARNING"),
    ])
    .unwrap()
    .unwrap();
    let names: Vec<&str> = config.backends.iter().map(|backend| &*backend.name).collect();
    assert_eq!(names, ["faasnetes.openfaas", "a-1", "a-2", "lambda"]);
    assert_eq!((config.default, config.auth), (vec!["lambda".into()], Auth::None));
    assert_eq!([read_timeout, config.timeouts.invoke], [20, 90].map(Duration::from_secs));
    assert_eq!((port, json_logs, log_level.as_deref()), (9000, true, Some("warn")));
}

#[test]
fn has_the_defaults_of_faas_federation() {
    let drop_in = read(&[("providers", "http://a"), ("port", "")]).unwrap().unwrap();
    assert_eq!((drop_in.port, drop_in.config.timeouts.invoke), (8080, Duration::from_secs(180)));
    assert_eq!(drop_in.config.default, ["a".into()]);
}

#[test]
fn names_the_variable_that_is_wrong() {
    for (case, name, value, expected) in [
        ("blank list", "providers", " ", "`providers` is empty"),
        ("no scheme", "providers", "http://a,b:8080", "URL 2 of `providers` has no scheme"),
        (
            "names clash",
            "providers",
            "http://a/x,http://a/y",
            "two providers would both be named `a-80`",
        ),
        (
            "password in a URL",
            "default_provider",
            "http://u:hunter2@a",
            "`default_provider` holds credentials",
        ),
        ("missing file", "key_file", "absent", "cannot read `key_file`"),
        ("word for a port", "port", "http", "`port` must be a number"),
        ("word for a timeout", "write_timeout", "long", "`write_timeout` must be seconds"),
    ] {
        println!("case: {case}");
        let error = read(&[(name, value), ("providers", "http://a")]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("the environment: {expected}")), "{error}");
        assert!(!error.contains("hunter2"));
    }
}
