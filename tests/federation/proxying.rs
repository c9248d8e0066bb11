//! A call and its answer pass through unchanged.

use http::Version;

use crate::federation::fixtures::*;
use crate::support::*;

#[tokio::test]
async fn every_method_path_and_query_arrives_as_sent() {
    let (east, _west, federator) = echo_on_both().await;
    for method in ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"] {
        federator.request(method, "/function/echo").body(method).await.expect(200);
        let seen = east.last_invocation();
        assert_eq!((seen.method.as_str(), seen.text().as_str()), (method, method));
    }
    for name in ["echo", "echo.openfaas-fn"] {
        for suffix in ["", "/", "/a/b/", "//a//b", "/a%2Fb%20c%3F", "/a%2525", "/caf%C3%A9;v=1"] {
            for query in [None, Some("a=1&a=2&q=a%2Fb+c&e"), Some("path=../x&namespace=other")] {
                let mark = if query.is_some() { "?" } else { "" };
                let target = format!("{name}{suffix}{mark}{}", query.unwrap_or_default());
                federator.call(&target).await.expect(200);
                let seen = east.last_invocation();
                assert_eq!((seen.suffix.as_str(), seen.query.as_deref()), (suffix, query));
            }
        }
    }
}

#[tokio::test]
async fn request_headers_pass_less_those_of_the_hop() {
    let (east, _west, federator) = echo_on_both().await;
    let call = federator
        .call("echo")
        .header("host", "functions.example.com")
        .header("authorization", "Bearer the-callers-own")
        .header("x-many", "1")
        .header("x-many", "2")
        .header("connection", "x-private")
        .header("x-private", "this hop only")
        .header("keep-alive", "timeout=5")
        .header("proxy-authorization", "Basic eDp5");
    call.await.expect(200);

    let seen = east.last_invocation();
    assert_eq!(seen.header("host").unwrap(), east.address().to_string());
    assert_eq!(seen.header("authorization"), Some("Bearer the-callers-own"));
    assert_eq!(seen.headers.get_all("x-many").iter().collect::<Vec<_>>(), ["1", "2"]);
    assert_eq!(seen.header("x-forwarded-host"), Some("functions.example.com"));
    assert_eq!(seen.header("x-forwarded-for"), Some("127.0.0.1"));
    assert_eq!(seen.header("x-forwarded-proto"), Some("http"));
    for absent in
        ["x-private", "keep-alive", "proxy-authorization", "accept-encoding", "user-agent"]
    {
        assert_eq!(seen.header(absent), None, "{absent}");
    }

    federator.call("echo").header("x-forwarded-for", "192.0.2.7").await.expect(200);
    let seen = east.last_invocation();
    assert!(seen.header("x-forwarded-for").unwrap().starts_with("192.0.2.7"), "{seen:?}");
    assert_eq!(seen.header("authorization"), None, "a backend's login must not reach a function");
}

#[tokio::test]
async fn the_call_id_is_made_or_kept_and_is_echoed_once() {
    let (east, _west, federator) = echo_on_both().await;
    let (first, second) = (federator.call("echo").await, federator.call("echo").await);
    assert_eq!(
        second.header_values("x-call-id"),
        [east.last_invocation().header("x-call-id").unwrap()]
    );
    assert_ne!(first.header("x-call-id"), second.header("x-call-id"));

    for name in ["echo", "unknown"] {
        let reply = federator.call(name).header("x-call-id", "mine").await;
        assert_eq!(reply.header_values("x-call-id"), ["mine"], "{reply:?}");
    }
    assert_eq!(east.last_invocation().header("x-call-id"), Some("mine"));
}

#[tokio::test]
async fn answers_pass_with_their_redirects_cookies_and_encoding() {
    let (east, _west, federator) = echo_on_both().await;
    let headers = [
        ("location", "/function/echo/elsewhere"),
        ("set-cookie", "a=1"),
        ("set-cookie", "b=2"),
        ("content-encoding", "gzip"),
        ("connection", "x-private"),
        ("x-private", "this hop only"),
        ("x-federation-backend", "made-up"),
    ];
    east.answer("echo", move |_| respond(302, &headers, body::patterned(5000)));
    let reply = federator.call("echo").await.expect(302);
    assert_eq!(reply.header("location"), Some("/function/echo/elsewhere"));
    assert_eq!(reply.header_values("set-cookie"), ["a=1", "b=2"]);
    assert_eq!(reply.header("content-encoding"), Some("gzip"));
    assert_eq!(reply.header("content-length"), Some("5000"));
    assert_eq!((reply.header("x-private"), reply.header("content-type")), (None, None));
    assert_eq!(reply.header_values("x-federation-backend"), ["east"]);
    assert!(reply.body == body::patterned(5000));
    assert_eq!(east.runs(), 1);
}

#[tokio::test]
async fn answers_without_a_body_leave_both_connections_usable() {
    let (east, _west, federator) = echo_on_both().await;
    east.answer("echo", |request| match request.parameter("status") {
        Some(status) => respond(status.parse().unwrap(), &[], ""),
        None => respond(200, &[], "twelve bytes"),
    });
    let mut connection = federator.connect().await.unwrap();
    let mut send = async |method, query| {
        let call = federator.request(method, &format!("/function/echo{query}"));
        connection.send(call).await.unwrap()
    };
    let head = send("HEAD", "").await.expect(200);
    assert_eq!((head.header("content-length"), head.body.len()), (Some("12"), 0));
    send("GET", "?status=204").await.expect(204);
    send("GET", "?status=304").await.expect(304);
    assert_eq!(send("GET", "").await.expect(200).text(), "twelve bytes");
    assert_eq!(east.last_invocation().header("transfer-encoding"), None);
    let connections = east.connections();
    assert!(connections.closed_for_calls == 0 && connections.cold_calls <= 1, "{connections:?}");
}

#[tokio::test]
async fn trailers_pass_both_ways() {
    let (east, _west, federator) = echo_on_both().await;
    for client in [federator.clone(), federator.over_http2()] {
        let download = east.stream("echo", &[("trailer", "x-result")]);
        download.send("answer").await;
        download.finish_with_trailer("x-result", "done").await;
        let (upload, body) = body::streamed();
        upload.send("question").await;
        upload.finish_with_trailer("x-sum", "42").await;

        let call = client.call("echo").header("te", "trailers").header("trailer", "x-sum");
        let reply = call.streaming(body).await.expect(200);
        assert_eq!(reply.text(), "answer");
        assert_eq!(reply.trailers.get("x-result").unwrap(), "done");
        assert_eq!(east.last_invocation().trailers.get("x-sum").unwrap(), "42");
    }
}

#[tokio::test]
async fn expect_100_continue_is_answered_unless_the_call_is_refused() {
    let (east, _west, federator) = echo_on_both().await;
    let head = |name| {
        let headers = "Host: test\r\nExpect: 100-continue\r\nContent-Length: 5";
        format!("POST /function/{name} HTTP/1.1\r\n{headers}\r\n\r\n")
    };
    let mut raw = federator.raw().await;
    raw.send(head("echo")).await;
    assert_eq!(raw.status().await, Some(100));
    raw.send("hello").await;
    assert_eq!(raw.status().await, Some(200));
    assert_eq!(east.last_invocation().text(), "hello");

    let mut raw = federator.raw().await;
    raw.send(head("unknown")).await;
    assert_eq!(raw.status().await, Some(404));
}

#[tokio::test]
async fn an_http_1_0_client_gets_a_stream_without_chunks() {
    let (east, _west, federator) = echo_on_both().await;
    let feed = east.stream("echo", &[]);
    feed.send("one ").await;
    feed.send("two").await;
    drop(feed);
    let mut raw = federator.raw().await;
    raw.send("POST /function/echo HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi").await;
    let head = raw.head().await;
    assert!(head.contains(" 200 ") && !head.contains("chunked"), "{head}");
    assert_eq!(raw.rest().await, "one two");
    let seen = east.last_invocation();
    assert_eq!((seen.text().as_str(), seen.header("host").is_some()), ("hi", true));
}

#[tokio::test]
async fn an_http_2_call_becomes_a_proper_http_1_1_one() {
    let (east, _west, federator) = echo_on_both().await;
    let client = federator.over_http2();
    let upload = body::patterned(200_000);
    let call = client.call("echo/a?b").header("cookie", "a=1").header("cookie", "b=2");
    let reply = call.body(upload.clone()).await.expect(200);
    assert_eq!((reply.version, reply.backend().as_str()), (Version::HTTP_2, "east"));

    let seen = east.last_invocation();
    assert!(seen.body == upload);
    assert_eq!((seen.suffix.as_str(), seen.query.as_deref()), ("/a", Some("b")));
    assert_eq!(seen.header("cookie"), Some("a=1; b=2"));
    assert_eq!(seen.header("x-forwarded-host").unwrap(), federator.address.to_string());

    let (feed, unsized_body) = body::streamed();
    feed.send("query").await;
    drop(feed);
    client.get("/function/echo").streaming(unsized_body).await.expect(200);
    assert_eq!(east.last_invocation().text(), "query", "a GET's body of unknown length");
}

#[tokio::test]
async fn a_call_that_comes_back_around_is_refused() {
    let (east, _west, federator) = echo_on_both().await;
    let back = federator.clone();
    // As a gateway would whose provider is this federator.
    east.serve("echo", move |request| {
        let hops = request.headers()["x-federation-hops"].to_str().unwrap();
        let call = back.call("echo").header("x-federation-hops", hops);
        async move {
            let reply = call.await;
            respond(reply.status, &[], reply.body)
        }
    });
    federator.call("echo").await.expect(508).naming(&["loop"]);
    assert!(east.runs() < 20, "it went around {} times", east.runs());
}

#[tokio::test]
async fn a_federator_that_is_its_own_backend_says_so_and_keeps_serving() {
    let (_east, _west, federator) = echo_on_both().await;
    let login = "auth: {username: admin, password_file: admin-password}";
    let itself = format!("mirror: {{url: '{}', {login}}}", federator.url());
    federator.edit(&format!("backends: {{{itself}, east: {{$east}}}}")).await;
    eventually("the loop to be reported", async || {
        let mirror = &federator.report("status").await["backends"][0];
        ["loop", "itself"].iter().any(|word| mirror["reason"].as_str().unwrap().contains(word))
    })
    .await;
    assert_eq!(federator.list().await[0]["annotations"][HOLDERS], "east");
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
}
