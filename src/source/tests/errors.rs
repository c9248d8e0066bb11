use super::{completed, error_of};

fn assert_errors(cases: &[(&str, &str)]) {
    let outcomes =
        cases.iter().map(|(text, expected)| (text, expected, error_of(&completed(text))));
    let wrong: Vec<_> =
        outcomes.filter(|(_, expected, error)| !error.contains(**expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn names_what_is_wrong_with_the_whole_file() {
    for (text, expected) in [
        ("", "1: the file is empty"),
        ("# nothing\n---\n", "1: the file is empty"),
        ("- a", "1: the file must be a map"),
        ("backends: {a: {url: 'http://a'}}", "1: the file needs `auth`: list `users`"),
        ("auth: none", "1: the file needs `backends`"),
        ("apiVersion: v1\nkind: ConfigMap\ndata: {}", "1: this is a Kubernetes ConfigMap manifest"),
        ("version: 1.0\nprovider: {}\nfunctions: {}", "1: this is a faas-cli stack file"),
        ("auth: none\n---\nauth: none", "3: a second YAML document"),
        ("later: key\nversion: 2", "2: unsupported version `2`"),
    ] {
        assert!(error_of(text).starts_with(expected), "{text}: {}", error_of(text));
    }
}

#[test]
fn names_mistakes_in_the_yaml() {
    assert_errors(&[
        ("backends:\n\teast:\n\t\turl: http://a", "2: a tab is used to indent"),
        ("sync:\n  prune: no\n\tsettle: 1", "3: a tab is used to indent"),
        ("sync:\n\u{A0}\u{A0}prune: no", "2: a no-break or invisible space (U+00A0)"),
        ("default:\u{A0}east", "1: a no-break or invisible space"),
        ("```yaml", "1: this is a Markdown code fence"),
        ("default: [east", "not valid YAML"),
        ("default: east\ndefault: west", "2: duplicate key `default`, first given on line 1"),
        ("routes:\n- match: {names: *-api}", "2: `*` starts an alias"),
        ("routes:\n- match:\n    names: *", "3: `*` starts an alias"),
        ("default: !env EAST", "1: `!` tags are not supported"),
        ("default: {{ name }}", "1: a list or a map stands where a key belongs"),
        ("x-a: &a [*a]", "1: an alias contains itself"),
        ("rutes: []", "1: unknown key `rutes` (did you mean `routes`?)"),
        (
            "backends:\n  a:\n    ulr: x",
            "3: unknown key `ulr` in `backends.a` (did you mean `url`?)",
        ),
        ("sync: {every: 1}", "`every` in `sync` (choices: interval, settle, prune)"),
        ("backends:\n  a:\n    drain: true", "2: `backends.a` needs `url`"),
        ("routes:\n  name: a", "1: `routes` must be a list, not a map"),
        ("default: {east: 1}", "1: `default` must be a single value or a list, not a map"),
        ("sync: {prune: maybe}", "1: `sync.prune` must be true or false"),
    ]);
}

#[test]
fn names_mistakes_in_backends() {
    assert_errors(&[
        ("backends:", "1: `backends` is empty"),
        ("backends: {a: {url: 'a.example:8080'}}", "backend `a` has no scheme"),
        ("backends: {a: {url: 'ftp://a'}}", "must start with http://"),
        ("backends: {a: {url: 'http://a:99999'}}", "invalid port"),
        ("backends: {a: {url: 'http://a?b'}}", "cannot have a query"),
        ("backends: {a: {url: 'http://${HOST}'}}", "variables are not expanded"),
        ("backends:\n  a: {url: 'http://a'}\n  A: {url: 'http://b'}", "3: duplicate backend `a`"),
        ("backends: {a/b: {url: 'http://a'}}", "`a/b` is no backend name"),
        ("backends: {a: {url: 'http://a', tls: {ca_file: c}}}", "no https URL"),
        ("backends: {a: {url: 'https://a', tls: {cert_file: c}}}", "needs both"),
        ("backends: {a: {url: 'http://a', auth: {username: u}}}", "takes either"),
        ("backends: {a: {url: 'http://a', max_inflight: 0}}", "1 or more"),
        ("backends: {a: {url: 'http://a', max_memory: 512m}}", "such as 512Mi"),
        ("backends: {a: {url: 'http://a', namespaces: {b: d, c: d}}}", "one to one"),
        ("backends: {a: {url: 'http://a', namespaces: []}}", "`namespaces` is empty"),
        ("default:\n- east\n- wset", "3: unknown backend `wset` (did you mean `west`?)"),
        ("default_namespace: Team_A", "`Team_A` is no namespace name"),
        ("timeouts: {connect: 0}", "`timeouts.connect` must be a duration from 1ms to 24h"),
        ("timeouts: {invoke: 5M}", "must be a duration"),
        ("sync: {interval: -1}", "must be a duration"),
    ]);
}

#[test]
fn names_mistakes_in_logins() {
    let oidc = |keys: &str| format!("auth: {{users: {{a: {{role: admin}}}}, oidc: {{{keys}}}}}");
    let costly = "$argon2id$v=19$m=4000000,t=2,p=1$c2FsdHNhbHQ$aGFzaGhhc2hoYXNoaGFzaA";
    assert_errors(&[
        ("auth:", "1: `auth` needs at least one of `users`"),
        ("auth: false", "1: `auth` needs at least one of `users`"),
        ("auth:\n  users:", "1: `auth` needs at least one of `users`"),
        ("auth: {users: {a: {password_file: p}}}", "`auth.users.a` needs `role`"),
        ("auth: {users: {a: {role: admn}}}", "cannot be `admn` (did you mean `admin`?)"),
        (
            "auth: {users: {a: {role: }}}",
            "cannot be empty (choices: caller, viewer, deployer, admin)",
        ),
        ("auth: {users: {a: {role: admin}}}", "user `a` cannot log in"),
        ("auth: {users: {a: {role: admin, password_file: p, password_hash: h}}}", "keep one"),
        (
            &format!("auth: {{users: {{a: {{role: admin, password_hash: '{costly}'}}}}}}"),
            "too much",
        ),
        ("auth: {users: {a: {role: admin, namespaces: }}}", "`namespaces` is empty"),
        ("auth: {users: {a: {role: admin, backends: []}}}", "`backends` is empty"),
        ("auth: {users: {a: {role: admin, backends: eats}}}", "did you mean `east`?"),
        (&oidc("issuer: 'http://id.example', audience: x"), "must be an https URL"),
        (&oidc("issuer: 'http://[::1]:1', audience: ''"), "`oidc.audience` is empty"),
        (&oidc("issuer: 'https://i', audience: x, users: {s: b}"), "unknown user `b`"),
        (&oidc("issuer: 'https://i', audience: x, users: "), "`oidc.users` is empty"),
    ]);
}

#[test]
fn names_mistakes_in_routes_releases_and_domains() {
    assert_errors(&[
        ("routes:\n- backends: north", "2: unknown backend `north` (choices: east, west)"),
        ("routes:\n- backends:", "2: `backends` is empty"),
        ("routes: [{backends: []}]", "`backends` is empty"),
        ("routes: [{match: {users: []}}]", "`users` is empty"),
        ("routes: [{name: a}, {name: a}]", "duplicate route `a`"),
        ("routes:\n- name: a\n  copies: 1", "3: `copies` needs `backends` in route `a`"),
        ("routes: [{backends: east, copies: 0}]", "`routes#1.copies` must be `all`, or"),
        ("routes: [{backends: east, copies: 2}]", "wants 2 copies"),
        ("routes: [{backends: east, strategy: fast}]", "did you mean `fastest`?"),
        ("routes: [{backends: east, weights: {east: 0}}]", "all zero"),
        ("routes: [{backends: east, weights: {east: -1}}]", "weights.east` must be a weight"),
        ("routes: [{backends: east, weights: {west: 1}}]", "no backend of route `#1`"),
        ("routes: [{namespace: a, namespace_selector: {b: c}}]", "keep one"),
        ("routes: [{namespace_selector: {}}]", "has no labels"),
        ("releases: {f: {current: {1.0: 0}}}", "`current` in release `f.openfaas-fn` are all zero"),
        ("releases: {f: {current: {1.0: 9.5}}}", "`releases.f.current.1.0` must be a weight"),
        ("releases: {f: {aliases: {latest: 1}}}", "`latest` is reserved"),
        ("releases: {f: {aliases: {stable: }}}", "is no revision name"),
        ("releases: {f.a.b: {}}", "NAME or NAME.NAMESPACE"),
        ("releases: {f: {}, f.openfaas-fn: {}}", "duplicate release"),
        ("domains: {'a.example:80': /function/f}", "without a scheme, port"),
        ("domains: {'*.example': /function/f}", "or wildcard"),
        ("domains: {a: /function/f, A: /function/g}", "duplicate domain `a`"),
        ("domains: {a: /system/functions}", "must invoke a function"),
        ("domains: {a: /function/f/%2e%2e/x}", "`..` segment"),
        ("domains: {a: '/function/f/x?y'}", "cannot have a query"),
    ]);
}

#[test]
fn never_repeats_a_secret() {
    let user = |keys: &str| format!("auth: {{users: {{a: {{role: admin, {keys}}}}}}}");
    for (text, expected) in [
        ("backends: {a: {url: 'http://u:hunter2@a'}}".into(), "holds credentials"),
        ("backends: {a: {url: 'http://u:1/hunter2@a'}}".into(), "holds credentials"),
        ("backends: {a: {url: 'u:hunter2@a'}}".into(), "has no scheme"),
        ("backends: {a: {url: 'http://a', auth: hunter2}}".into(), "must be a map"),
        ("default: 'http://u:hunter2@a'".into(), "unknown backend"),
        ("auth: hunter2".into(), "`auth` needs"),
        ("auth: {users: {a: hunter2}}".into(), "must be a map"),
        (user("password: hunter2"), "did you mean `password_file`?"),
        (user("password:hunter2"), "a space must follow the colon"),
        (user("password_hash: hunter2"), "not a whole Argon2 hash"),
        (user("password_hash: $argon2id$v=19$m=8,t=2,p=1$hunter2$hunter2"), "needs quotes"),
        (user("password_hash: \"hunter2"), "not valid YAML"),
        (user("password_hash: !hunter2 "), "needs quotes"),
        (user("password_hash: *hunter2"), "needs quotes"),
    ] {
        let error = error_of(&completed(&text));
        assert!(error.contains(expected) && !error.contains("hunter2"), "{text}: {error}");
    }
}

#[test]
fn refuses_files_beyond_the_limits() {
    let mut laughs = "x-0: &0 [a, a, a, a, a, a, a, a, a]\n".to_owned();
    for level in 1..12 {
        laughs += &format!("x-{level}: &{level} [{}]\n", format!("*{},", level - 1).repeat(9));
    }
    let long = format!("x-a: &a {}\nx-b: [{}]", "a".repeat(1 << 20), "*a,".repeat(10_000));
    assert_errors(&[
        (&laughs, "aliases expand to more than"),
        (&long, "too large once its aliases are expanded"),
        (&format!("x-a: {}{}", "[".repeat(40), "]".repeat(40)), "nested more than 32 deep"),
        (&format!("x-a: {}", "[".repeat(100_000)), "nested more than 32 deep"),
        (&"#".repeat(4 << 20), "larger than 4 MiB"),
    ]);
}
