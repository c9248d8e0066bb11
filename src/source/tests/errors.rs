use super::{completed, error_of};

/// Each case is a name, the text of a file, and words that its error must contain.
fn assert_errors(cases: &[(&str, &str, &str)]) {
    let mut wrong = Vec::new();
    for (case, text, expected) in cases {
        println!("case: {case}");
        let error = error_of(&completed(text));
        if !error.contains(expected) {
            wrong.push((case, text, expected, error));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn names_what_is_wrong_with_the_whole_file() {
    for (case, text, expected) in [
        ("no text", "", "1: the file is empty"),
        ("only a comment", "# nothing\n---\n", "1: the file is empty"),
        ("a list", "- a", "1: the file must be a map"),
        ("no auth", "backends: {a: {url: 'http://a'}}", "1: the file needs `auth`: list `users`"),
        ("no backends", "auth: none", "1: the file needs `backends`"),
        (
            "a ConfigMap",
            "apiVersion: v1\nkind: ConfigMap\ndata: {}",
            "1: this is a Kubernetes ConfigMap manifest",
        ),
        (
            "a stack file",
            "version: 1.0\nprovider: {}\nfunctions: {}",
            "1: this is a faas-cli stack file",
        ),
        ("two documents", "auth: none\n---\nauth: none", "3: a second YAML document"),
        ("a later version", "later: key\nversion: 2", "2: unsupported version `2`"),
    ] {
        println!("case: {case}");
        assert!(error_of(text).starts_with(expected), "{text}: {}", error_of(text));
    }
}

#[test]
fn names_mistakes_in_the_yaml() {
    assert_errors(&[
        ("tabs only", "backends:\n\teast:\n\t\turl: http://a", "2: a tab is used to indent"),
        ("a tab after spaces", "sync:\n  prune: no\n\tsettle: 1", "3: a tab is used to indent"),
        (
            "no-break indent",
            "sync:\n\u{A0}\u{A0}prune: no",
            "2: a no-break or invisible space (U+00A0)",
        ),
        ("no-break space after a colon", "default:\u{A0}east", "1: a no-break or invisible space"),
        ("code fence", "```yaml", "1: this is a Markdown code fence"),
        ("unclosed list", "default: [east", "not valid YAML"),
        (
            "repeated key",
            "default: east\ndefault: west",
            "2: duplicate key `default`, first given on line 1",
        ),
        ("unquoted pattern", "routes:\n- match: {names: *-api}", "2: `*` starts an alias"),
        ("unquoted star", "routes:\n- match:\n    names: *", "3: `*` starts an alias"),
        ("tag", "default: !env EAST", "1: `!` tags are not supported"),
        (
            "template left in",
            "default: {{ name }}",
            "1: a list or a map stands where a key belongs",
        ),
        ("circular alias", "x-a: &a [*a]", "1: an alias contains itself"),
        ("misspelt key", "rutes: []", "1: unknown key `rutes` (did you mean `routes`?)"),
        (
            "misspelt nested key",
            "backends:\n  a:\n    ulr: x",
            "3: unknown key `ulr` in `backends.a` (did you mean `url`?)",
        ),
        (
            "key like no other",
            "sync: {every: 1}",
            "`every` in `sync` (choices: interval, settle, remember, prune)",
        ),
        ("missing key", "backends:\n  a:\n    drain: true", "2: `backends.a` needs `url`"),
        ("map for a list", "routes:\n  name: a", "1: `routes` must be a list, not a map"),
        (
            "map for a name",
            "default: {east: 1}",
            "1: `default` must be a single value or a list, not a map",
        ),
        ("not a boolean", "sync: {prune: maybe}", "1: `sync.prune` must be true or false"),
    ]);
}

#[test]
fn names_mistakes_in_backends() {
    assert_errors(&[
        ("no backends", "backends:", "1: `backends` is empty"),
        ("no scheme", "backends: {a: {url: 'a.example:8080'}}", "backend `a` has no scheme"),
        ("wrong scheme", "backends: {a: {url: 'ftp://a'}}", "must start with http://"),
        ("port too high", "backends: {a: {url: 'http://a:99999'}}", "invalid port"),
        ("query in the URL", "backends: {a: {url: 'http://a?b'}}", "cannot have a query"),
        (
            "variable in the URL",
            "backends: {a: {url: 'http://${HOST}'}}",
            "variables are not expanded",
        ),
        (
            "names differ only in case",
            "backends:\n  a: {url: 'http://a'}\n  A: {url: 'http://b'}",
            "3: duplicate backend `a`",
        ),
        ("slash in the name", "backends: {a/b: {url: 'http://a'}}", "`a/b` is no backend name"),
        (
            "TLS without https",
            "backends: {a: {url: 'http://a', tls: {ca_file: c}}}",
            "no https URL",
        ),
        (
            "certificate alone",
            "backends: {a: {url: 'https://a', tls: {cert_file: c}}}",
            "needs both",
        ),
        ("username alone", "backends: {a: {url: 'http://a', auth: {username: u}}}", "takes either"),
        ("zero in flight", "backends: {a: {url: 'http://a', max_inflight: 0}}", "1 or more"),
        (
            "wrong memory unit",
            "backends: {a: {url: 'http://a', max_memory: 512m}}",
            "such as 512Mi",
        ),
        (
            "two namespaces onto one",
            "backends: {a: {url: 'http://a', namespaces: {b: d, c: d}}}",
            "one to one",
        ),
        (
            "no namespaces",
            "backends: {a: {url: 'http://a', namespaces: []}}",
            "`namespaces` is empty",
        ),
        (
            "misspelt default",
            "default:\n- east\n- wset",
            "3: unknown backend `wset` (did you mean `west`?)",
        ),
        ("bad namespace", "default_namespace: Team_A", "`Team_A` is no namespace name"),
        (
            "zero timeout",
            "timeouts: {connect: 0}",
            "`timeouts.connect` must be a duration from 1ms to 24h",
        ),
        ("wrong time unit", "timeouts: {invoke: 5M}", "must be a duration"),
        ("negative interval", "sync: {interval: -1}", "must be a duration"),
    ]);
}

#[test]
fn names_mistakes_in_logins() {
    let oidc = |keys: &str| format!("auth: {{users: {{a: {{role: admin}}}}, oidc: {{{keys}}}}}");
    let costly = "$argon2id$v=19$m=4000000,t=2,p=1$c2FsdHNhbHQ$aGFzaGhhc2hoYXNoaGFzaA";
    assert_errors(&[
        ("null auth", "auth:", "1: `auth` needs at least one of `users`"),
        ("auth is false", "auth: false", "1: `auth` needs at least one of `users`"),
        ("null users", "auth:\n  users:", "1: `auth` needs at least one of `users`"),
        ("no role", "auth: {users: {a: {password_file: p}}}", "`auth.users.a` needs `role`"),
        (
            "misspelt role",
            "auth: {users: {a: {role: admn}}}",
            "cannot be `admn` (did you mean `admin`?)",
        ),
        (
            "null role",
            "auth: {users: {a: {role: }}}",
            "cannot be empty (choices: caller, viewer, deployer, admin)",
        ),
        ("no password", "auth: {users: {a: {role: admin}}}", "user `a` cannot log in"),
        (
            "two passwords",
            "auth: {users: {a: {role: admin, password_file: p, password_hash: h}}}",
            "keep one",
        ),
        (
            "costly hash",
            &format!("auth: {{users: {{a: {{role: admin, password_hash: '{costly}'}}}}}}"),
            "too much",
        ),
        (
            "null namespaces",
            "auth: {users: {a: {role: admin, namespaces: }}}",
            "`namespaces` is empty",
        ),
        ("no backends", "auth: {users: {a: {role: admin, backends: []}}}", "`backends` is empty"),
        (
            "misspelt backend",
            "auth: {users: {a: {role: admin, backends: eats}}}",
            "did you mean `east`?",
        ),
        (
            "issuer without https",
            &oidc("issuer: 'http://id.example', audience: x"),
            "must be an https URL",
        ),
        (
            "empty audience",
            &oidc("issuer: 'http://[::1]:1', audience: ''"),
            "`oidc.audience` is empty",
        ),
        (
            "subject of no user",
            &oidc("issuer: 'https://i', audience: x, users: {s: b}"),
            "unknown user `b`",
        ),
        (
            "no subjects",
            &oidc("issuer: 'https://i', audience: x, users: "),
            "`oidc.users` is empty",
        ),
    ]);
}

#[test]
fn names_mistakes_in_routes_releases_and_domains() {
    assert_errors(&[
        (
            "unknown backend",
            "routes:\n- backends: north",
            "2: unknown backend `north` (choices: east, west)",
        ),
        ("null backends", "routes:\n- backends:", "2: `backends` is empty"),
        ("no backends", "routes: [{backends: []}]", "`backends` is empty"),
        ("no users", "routes: [{match: {users: []}}]", "`users` is empty"),
        ("repeated route", "routes: [{name: a}, {name: a}]", "duplicate route `a`"),
        (
            "copies alone",
            "routes:\n- name: a\n  copies: 1",
            "3: `copies` needs `backends` in route `a`",
        ),
        (
            "zero copies",
            "routes: [{backends: east, copies: 0}]",
            "`routes#1.copies` must be `all`, or",
        ),
        ("too many copies", "routes: [{backends: east, copies: 2}]", "wants 2 copies"),
        (
            "misspelt strategy",
            "routes: [{backends: east, strategy: fast}]",
            "did you mean `fastest`?",
        ),
        ("zero weights", "routes: [{backends: east, weights: {east: 0}}]", "all zero"),
        (
            "negative weight",
            "routes: [{backends: east, weights: {east: -1}}]",
            "weights.east` must be a weight",
        ),
        (
            "weight off the route",
            "routes: [{backends: east, weights: {west: 1}}]",
            "no backend of route `#1`",
        ),
        (
            "namespace and selector",
            "routes: [{namespace: a, namespace_selector: {b: c}}]",
            "keep one",
        ),
        ("empty selector", "routes: [{namespace_selector: {}}]", "has no labels"),
        (
            "zero shares",
            "releases: {f: {current: {1.0: 0}}}",
            "`current` in release `f.openfaas-fn` are all zero",
        ),
        (
            "fractional share",
            "releases: {f: {current: {1.0: 9.5}}}",
            "`releases.f.current.1.0` must be a weight",
        ),
        ("reserved alias", "releases: {f: {aliases: {latest: 1}}}", "`latest` is reserved"),
        ("null alias", "releases: {f: {aliases: {stable: }}}", "is no revision name"),
        ("two dots in a name", "releases: {f.a.b: {}}", "NAME or NAME.NAMESPACE"),
        ("one release, two spellings", "releases: {f: {}, f.openfaas-fn: {}}", "duplicate release"),
        ("domain with a port", "domains: {'a.example:80': /function/f}", "without a scheme, port"),
        ("wildcard domain", "domains: {'*.example': /function/f}", "or wildcard"),
        (
            "domains differ only in case",
            "domains: {a: /function/f, A: /function/g}",
            "duplicate domain `a`",
        ),
        ("domain to the API", "domains: {a: /system/functions}", "must invoke a function"),
        ("encoded dots", "domains: {a: /function/f/%2e%2e/x}", "`..` segment"),
        ("target with a query", "domains: {a: '/function/f/x?y'}", "cannot have a query"),
    ]);
}

#[test]
fn never_repeats_a_secret() {
    let user = |keys: &str| format!("auth: {{users: {{a: {{role: admin, {keys}}}}}}}");
    for (case, text, expected) in [
        ("in a URL", "backends: {a: {url: 'http://u:hunter2@a'}}".into(), "holds credentials"),
        (
            "in a URL, after a slash",
            "backends: {a: {url: 'http://u:1/hunter2@a'}}".into(),
            "holds credentials",
        ),
        ("in a URL with no scheme", "backends: {a: {url: 'u:hunter2@a'}}".into(), "has no scheme"),
        (
            "as a backend's auth",
            "backends: {a: {url: 'http://a', auth: hunter2}}".into(),
            "must be a map",
        ),
        ("in a URL given as a name", "default: 'http://u:hunter2@a'".into(), "unknown backend"),
        ("as auth", "auth: hunter2".into(), "`auth` needs"),
        ("as a user", "auth: {users: {a: hunter2}}".into(), "must be a map"),
        ("under an unknown key", user("password: hunter2"), "did you mean `password_file`?"),
        ("no space after the colon", user("password:hunter2"), "a space must follow the colon"),
        ("as a hash", user("password_hash: hunter2"), "not a whole Argon2 hash"),
        (
            "in an unquoted hash",
            user("password_hash: $argon2id$v=19$m=8,t=2,p=1$hunter2$hunter2"),
            "needs quotes",
        ),
        ("after an unclosed quote", user("password_hash: \"hunter2"), "not valid YAML"),
        ("read as a tag", user("password_hash: !hunter2 "), "needs quotes"),
        ("read as an alias", user("password_hash: *hunter2"), "needs quotes"),
    ] {
        println!("case: {case}");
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
        ("billion laughs", &laughs, "aliases expand to more than"),
        ("long value, many aliases", &long, "too large once its aliases are expanded"),
        (
            "deep lists",
            &format!("x-a: {}{}", "[".repeat(40), "]".repeat(40)),
            "nested more than 32 deep",
        ),
        (
            "deep unclosed lists",
            &format!("x-a: {}", "[".repeat(100_000)),
            "nested more than 32 deep",
        ),
        ("huge file", &"#".repeat(4 << 20), "larger than 4 MiB"),
    ]);
}
