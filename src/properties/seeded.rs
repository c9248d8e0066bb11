//! Runs each property on inputs from a fixed seed, shaped so that most get past the parser.

use proptest::string::string_regex;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const NAME: &str = "([a-z]([a-z0-9-]{0,8}[a-z0-9])?|[a-z]{40,64}|.{0,5})";
const TAG: &str = "([aA0v._-]{1,4}|v?[0-9]{1,3}(\\.[0-9]{1,2}){0,4}|[a-z.]{30,130}|latest|.{0,6})";

fn holds(check: fn(&[u8]), cases: u32, lines: &[&str]) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let inputs = string_regex(&lines.join("\n")).unwrap();
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(input.as_bytes());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn paths() {
    let path = "/(async-)?(function|release|system)(/|\\.|%2e|%2F|%25|2e|%5c|\\?|a|.){0,10}";
    holds(super::paths::check, 2_000, &[path]);
}

#[test]
fn tags() {
    holds(super::tags::check, 1_000, &[NAME, TAG, TAG]);
}

#[test]
fn constraints() {
    let word = " ?[\"']?([ab]{0,2}|.{0,3})[\"']? ?";
    let constraint =
        format!(" ?(federation\\.|Federation\\.|node\\.){word}(==|!=|[=!]{{0,3}}){word}");
    holds(super::constraints::check, 2_000, &[&constraint, "[ab]{0,2}"]);
}

#[test]
fn stamps() {
    let plain = concat!(
        r#"\{"name":"(a|a/b)","namespace":"ns",("revision":"(latest|1|a b)",)?"owner":"","#,
        r#""backends":\[\],"rank":\[[1-9][0-9]{0,19},0,0\],"origin":"request"(,"request":\{\})?\}"#,
    );
    let payload = format!("({plain}|[0-2]\\.[ps]\\.[0-9]{{1,2}}\\.[a-z]{{0,40}}|.{{0,40}})");
    holds(super::stamps::check, 200, &["a", TAG, ".{0,8}", "[ -~]{0,2}", "[ -~]{0,2}", &payload]);
}

#[test]
fn split_stamps() {
    let payload = "[!-~]{3000,12000}";
    holds(super::stamps::check, 12, &["a", TAG, ".{0,8}", "[ -~]{2}", "[ -~]{0,3}", payload]);
}

#[test]
fn marks() {
    let lines =
        [NAME, &format!("{NAME}?"), ".{0,8}", "[ -~]{0,2}", "[0-9a-fA.+-]{0,2}", "[a-e,]{0,24}"];
    holds(super::marks::check, 1_000, &lines);
}

#[test]
fn logs() {
    let stream = r#"((@[a-e].{0,9}|@[a-e]|\{"text":("a"|1)\}\r?|[^!].{0,9}|)\n){0,20}(!\n@a)?"#;
    holds(super::logs::check, 100, &[".", ".", stream]);
}

#[test]
fn routes() {
    let backend = "(west|West|east|\\[west, east\\]|\\[\\]|.{0,3})";
    let key = format!(
        "(backends: {backend}|namespace: (own|other)|labels: \\{{site: x\\}}|calls: \\[\\{{when: \\{{path: /\\}}, backends: {backend}\\}}\\])"
    );
    let file = format!("routes: \\[\\{{{key}(, {key})?\\}}\\]");
    holds(
        super::routes::check,
        300,
        &[&file, "(releases: \\{f(\\.own|\\.other)?: \\{current: a\\}\\})?"],
    );
}

#[test]
fn calls() {
    let text = "([/;&=,%\"?# ]|r|eu|%2[5f]|YQ\\.|.){0,8}";
    holds(super::calls::check, 500, &[text; 4]);
}

#[test]
fn messages() {
    holds(super::messages::check, 500, &[NAME, "[ -~]{0,2}", "[ -~]{0,2}", "(.|\n){0,40}"]);
}

#[test]
fn backups() {
    holds(super::backups::check, 300, &["[ -~]{3}", "[ 0-9a\",:{}]{0,2}"]);
}

#[cfg(feature = "lambda")]
#[test]
fn lambda() {
    let key = "(lease|namespace|function|secret|removal|.{0,3})(/[a-z]{0,2}){0,3}";
    let header = r#"\["(set-cookie|A|te|a b|)","(YQ==|Cg==|/w==|Y|)"\]"#;
    let reply = format!(
        r#"\{{"answer":\{{"status":200,"headers":\[{header}(,{header}){{0,3}}\],"body":""\}}\}}"#
    );
    let record = concat!(
        r#"\{"function":\{"deployment":\{"service":"[a-z]{1,3}","image":"a","namespace":"b"\},"#,
        r#""deploy_id":[1-9][0-9]{0,20},"created_at":"[0-9]{4}-01-01T00:00:00Z"\}\}"#,
    );
    holds(super::lambda::check, 1_000, &[&format!("({key}|{reply}|{record})")]);
}
