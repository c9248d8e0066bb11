//! The table and the logs: what they cost, what they hold, and what happens when they are away.

use serde_json::{Value, json};

use super::aws::{Aws, on_ecr};
use crate::support::{eventually, eventually_eq};

const PUT_ITEM: &str = "DynamoDB_20120810.PutItem";

#[tokio::test]
#[ignore = "needs moto"]
async fn at_rest_a_poll_is_one_read_of_the_table_and_a_call_is_one_invoke() {
    let aws = Aws::start().await;
    let provider = aws.provider_with(|command| _ = command.arg("--check-interval=1h")).await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    let lease = json!({"TableName": "faas-federated", "Key": {"provider": {"S": "faas"}, "record": {"S": "lease"}}});
    let is_free =
        async || aws.ask("DynamoDB_20120810.GetItem", lease.clone()).await["Item"].is_null();
    eventually("the lease to be given up", is_free).await;

    aws.lambda().requests.clear();
    aws.switches().operations.clear();
    let started = std::time::Instant::now();
    for _ in 0..20 {
        for route in ["info", "namespaces", "functions", "secrets"] {
            provider.get(&format!("/system/{route}")).await.expect(200);
        }
        provider.call("shop").await.expect(200);
    }
    let operations = aws.switches().operations.clone();
    // The replica's own poll adds up to one read a second.
    let own_polls = started.elapsed().as_secs() as usize + 1;
    assert!(operations.iter().all(|operation| operation == "GetItem"), "{operations:?}");
    assert!(operations.len() <= 20 + own_polls, "{} reads", operations.len());
    let lambda = aws.lambda();
    assert_eq!((lambda.requests.len(), lambda.count("InvokeFunction")), (20, 20));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn while_the_table_is_away_calls_go_on_and_nothing_is_listed_as_empty() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    aws.switches().table_error = Some((400, "ResourceNotFoundException"));
    provider.get("/system/secrets").await.expect(503).naming(&["dynamodb:GetItem"]);
    provider.get("/system/functions").await.expect(503);
    provider.remove("shop").await.expect(503);
    provider.call("shop").await.expect(200);

    aws.switches().table_error = Some((400, "AccessDeniedException"));
    provider
        .write_secret("POST", "key", "x")
        .await
        .expect(403)
        .naming(&["right", "dynamodb:GetItem"]);
    let (mut refused, _password) = aws.spawn_provider(|_| {});
    assert_eq!(refused.exit_code().await, Some(1));
    assert!(refused.stderr().contains("a right that dynamodb:GetItem needs is missing"));

    aws.switches().table_error = None;
    eventually_eq("the listing", 200, async || provider.get("/system/functions").await.status)
        .await;
    assert_eq!(provider.function_names().await, ["shop"]);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn namespaces_and_prefixes_keep_their_contents_apart() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    let neighbour = aws.provider_with(|command| _ = command.arg("--prefix=other")).await;
    provider.anonymous().get("/system/functions").await.expect(401);
    provider.post("/system/namespace/").json(json!({"name": "team"})).await.expect(201);
    for number in 0..10 {
        let secret = json!({"name": format!("key-{number}"), "namespace": "team", "value": "x"});
        provider.post("/system/secrets").json(secret).await.expect(202);
    }
    provider.create(on_ecr("shop", "1").field("secrets", ["key-0"])).await.expect(400);
    provider.create(on_ecr("shop", "1").namespace("team")).await.expect(202);
    neighbour.deploy_live("shop", on_ecr("shop", "1")).await;
    eventually_eq("a call", 200, async || provider.call("shop.team").await.status).await;
    assert!(provider.list().await.is_empty());

    provider.delete("/system/namespace/team").await.expect(202);
    let names = async || Vec::from_iter(aws.lambda().functions.keys().cloned());
    eventually_eq("only the neighbour's function", ["other_openfaas-fn_shop"], names).await;
    provider.post("/system/namespace/").json(json!({"name": "team"})).await.expect(201);
    assert!(provider.names_at("/system/secrets?namespace=team").await.is_empty());
}

#[tokio::test]
#[ignore = "needs moto"]
async fn the_frozen_records_of_version_1_open_and_a_later_version_is_refused() {
    let aws = Aws::start().await;
    drop(aws.provider().await);
    let frozen = include_str!("../../fixtures/formats-v8/lambda-table.json");
    let mut items: Vec<Value> = serde_json::from_str(frozen).unwrap();
    for item in &items {
        aws.ask(PUT_ITEM, json!({"TableName": "faas-federated", "Item": item})).await;
    }
    let provider = aws.provider().await;
    let listed = provider.get("/system/functions?namespace=team").await.expect(200).json();
    assert_eq!(listed[0]["availableReplicas"], 1);
    assert_eq!(
        listed[0]["annotations"]["com.openfaas.federation.update"],
        "failed: it was refused"
    );
    assert_eq!(provider.names_at("/system/secrets?namespace=team").await, ["key"]);
    assert_eq!(provider.get("/system/namespace/team").await.json()["labels"]["tier"], "gold");
    drop(provider);

    items[1]["format"]["S"] = json!("2");
    aws.ask(PUT_ITEM, json!({"TableName": "faas-federated", "Item": items[1]})).await;
    let (mut refused, _password) = aws.spawn_provider(|_| {});
    assert_eq!(refused.exit_code().await, Some(1));
    assert!(
        refused.stderr().contains("`namespace/team` is damaged, or was written by a later release")
    );
}

#[tokio::test]
#[ignore = "needs moto"]
async fn logs_are_paged_tailed_and_followed_and_a_late_line_comes_once() {
    let aws = Aws::start().await;
    let provider = aws.provider().await;
    provider.deploy_live("shop", on_ecr("shop", "1")).await;
    assert_eq!(provider.get("/system/logs?name=shop").await.expect(200).text(), "");

    let stream =
        json!({"logGroupName": "/aws/lambda/faas_openfaas-fn_shop", "logStreamName": "one"});
    aws.ask("Logs_20140328.CreateLogGroup", stream.clone()).await;
    aws.ask("Logs_20140328.CreateLogStream", stream.clone()).await;
    let now = jiff::Timestamp::now().as_millisecond();
    let write = async |text: &str, offset_ms: i64| {
        let mut request = stream.clone();
        request["logEvents"] =
            json!([{"timestamp": now + offset_ms, "message": format!("{text}\n")}]);
        aws.ask("Logs_20140328.PutLogEvents", request).await;
    };
    write("of an earlier namesake", -3_600_000).await;
    for (text, offset_ms) in [("a", 10), ("b", 20), ("c", 30)] {
        write(text, offset_ms).await;
    }
    let texts = async |query: &str| {
        let lines =
            provider.get(&format!("/system/logs?name=shop{query}")).await.expect(200).json_lines();
        Vec::from_iter(lines.iter().map(|line| line["text"].as_str().unwrap().to_owned()))
    };
    assert_eq!(texts("").await, ["a", "b", "c"]);
    assert_eq!(texts("&tail=2").await, ["b", "c"]);

    let mut following = provider.get("/system/logs?name=shop&tail=1&follow=true").open().await;
    let mut next = async || {
        serde_json::from_str::<Value>(&following.line().await.unwrap()).unwrap()["text"].clone()
    };
    assert_eq!(next().await, "c");
    write("late", 15).await;
    assert_eq!(next().await, "late");
    write("d", 40).await;
    assert_eq!(next().await, "d");
}
