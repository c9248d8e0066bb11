//! The CloudFormation template.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::programs::program::{ROOT, program, succeeds};

const TEMPLATE: &str = "config/aws/lambda.yaml";

#[test]
#[ignore = "needs cfn-lint"]
fn cfn_lint_accepts_the_template() {
    succeeds(program("cfn-lint").env("AWS_EC2_METADATA_DISABLED", "true").arg(TEMPLATE));
}

/// The words of a file that name an action of Lambda's, such as `lambda:GetFunction`.
fn actions(file: &str) -> BTreeSet<String> {
    let text = fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
    let words = text.split(|letter: char| !letter.is_ascii_alphabetic() && letter != ':');
    let is_action = |word: &&str| {
        word.strip_prefix("lambda:").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    words.filter(is_action).map(str::to_owned).collect()
}

#[test]
#[ignore = "runs with the other tests of Lambda"]
fn the_template_grants_exactly_the_actions_that_the_provider_uses() {
    let used = &actions("src/lambda/aws/control.rs") | &actions("src/lambda/aws/invocation.rs");
    assert_eq!(used.len(), 8);
    assert_eq!(actions(TEMPLATE), used);
}
