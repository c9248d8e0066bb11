//! What `explain`, `check` and `plan` say of call settings.

use super::{ask, run};
use crate::support::*;

const RULES: &str = "routes:
  - backends: [east, west]
    private: true
    calls: [{when: {headers: {X-Region: eu}}, backends: west}, {when: {path: /old/*}, revision: v1}]";

#[tokio::test]
async fn explain_shows_a_calls_rule_and_plan_a_function_that_turns_public() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], RULES).await;
    let planned = ask(&federator, "explain shop --header x-region:eu").await.shows(&["applies"]);
    assert!(!planned.has_line(&["then"]), "{planned:?}");
    federator.deploy(function("shop")).await.expect(202);
    ask(&federator, "explain shop --header x-region=eu --header x-federation-backend=east")
        .await
        .shows(&["would be refused", "east"]);
    ask(&federator, "explain shop")
        .await
        .exits(0)
        .shows(&["east, then west"])
        .shows(&["need a login"]);
    let eu = ask(&federator, "explain shop --header x-region=EU").await.exits(0);
    assert!(!eu.shows(&["x-region=eu: only to west", "applies"]).has_line(&["then"]));
    ask(&federator, "explain shop --path /old/a").await.shows(&["would be refused", "v1"]);

    let routing = federator.routing();
    routing.write("new.yaml", routing.render("routes: [{backends: [east, west]}]"));
    ask(&federator, "plan new.yaml")
        .await
        .exits(3)
        .shows(&["warning", "shop", "turns public"])
        .shows(&["rules change"]);
    routing.write("new.yaml", routing.render("routes: [{calls: [{revision: v7}]}]"));
    ask(&federator, "plan new.yaml").await.shows(&["warning", "v7", "not deployed"]);
}

#[tokio::test]
async fn check_refuses_bad_settings_and_warns_of_a_hidden_rule() {
    let (east, west) = east_and_west();
    let check = async |keys: &str| {
        let launch = Federator::with(
            &[&east, &west],
            &format!("auth: none\nroutes: [{{backends: east, {keys}}}]"),
        );
        run(launch.command().args(["check", "routes.yaml"])).await
    };
    for (case, keys, words) in [
        ("a backend outside the route", "calls: [{backends: west}]", "no backend of that route"),
        ("no backends", "calls: [{backends: }]", "is empty"),
        ("labels that nothing has", "calls: [{labels: {region: eu}}]", "select no backend"),
        ("a misspelt key", "calls: [{when: {header: {a: b}}}]", "did you mean `headers`"),
        ("a bad header name", "calls: [{when: {headers: {'a b': c}}}]", "no header name"),
        ("a relative path", "calls: [{when: {path: admin}}]", "must start with"),
        ("a header without a value", "calls: [{when: {headers: {a: }}}]", "needs a pattern"),
        ("two sticky keys", "sticky: {header: a, cookie: b}", "either"),
        ("limits without a limit", "limits: {per: caller}", "needs `inflight`"),
        ("a rate of zero", "limits: {rate: 0}", "from 0.001"),
        ("private without logins", "private: true", "auth: none"),
        ("private without a value", "private: ", "private"),
    ] {
        check(keys).await.case(case).fails(&["routes.yaml:2", words]);
    }
    let hidden =
        check("calls: [{when: {path: /a*}}, {when: {path: /ab, methods: GET}}]").await.exits(0);
    assert!(hidden.stderr.contains("call rule 2 of route `#1` never applies"), "{hidden:?}");
}
