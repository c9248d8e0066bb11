use std::fs;

use super::completed;
use crate::config::{Config, Credentials, Secret};
use crate::source::{load, load_offline};

fn load_beside(text: &str, files: &[(&str, &[u8])]) -> Result<Config, String> {
    let directory = tempfile::tempdir().unwrap();
    let text = completed(&format!("{text}\nauth: none"));
    for (name, bytes) in files.iter().chain([&("routes.yaml", text.as_bytes())]) {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    load(&directory.path().join("routes.yaml"), crate::source::Secrets::Read)
        .map_err(|error| error.to_string())
}

const TOKEN: &str = "backends: {a: {url: 'http://a', auth: {token_file: f}}}";
const KEY: &str = "0123456789abcdef0123456789abcdef";

#[test]
fn a_secret_is_the_same_however_it_is_saved() {
    let utf16: Vec<u8> = "\u{FEFF}s3cret\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [
        ("clean", &b"s3cret"[..]),
        ("trailing blanks", b"s3cret \t\n\n"),
        ("a byte order mark and CRLF", b"\xEF\xBB\xBFs3cret\r\n"),
        ("UTF-16", &utf16),
    ] {
        let config = load_beside(TOKEN, &[("f", bytes)]).expect(name);
        let expected = Credentials::Token(Secret::new("s3cret"));
        assert_eq!(config.backends[0].credentials, Some(expected), "{name}");
    }
}

#[test]
fn keys_skip_blank_lines_and_comments() {
    let text = format!("# new\r\n{KEY}1 \r\n\r\n  # old\r\n{KEY}");
    let config = load_beside("key_file: f", &[("f", text.as_bytes())]).unwrap();
    assert_eq!(config.keys, [Secret::new(&format!("{KEY}1")), Secret::new(KEY)]);
}

#[test]
fn names_what_is_wrong_with_a_named_file() {
    let large = vec![b'a'; (4 << 20) + 1];
    for (case, text, bytes, expected) in [
        (
            "blank token",
            TOKEN,
            &b" \n"[..],
            "routes.yaml:1: cannot use `token_file` `f`: it is empty",
        ),
        ("token of two lines", TOKEN, b"hunter2\nhunter2", "more than one line"),
        ("token with its scheme", TOKEN, b"Bearer hunter2", "without spaces"),
        ("token in Latin-1", TOKEN, b"hunter2\xFF", "not UTF-8"),
        ("huge token", TOKEN, &large, "larger than 4 MiB"),
        ("only a comment", "key_file: f", b"# only\n", "holds no key"),
        ("short key", "key_file: f", b"\nhunter2", "its line 2 has fewer than 32 characters"),
        ("missing file", "key_file: absent", b"", "/absent: there is no such file"),
        ("a folder", "key_file: .", b"", "not a regular file"),
        ("a device", "key_file: /dev/zero", b"", "not a regular file"),
        (
            "the key in place of a path",
            &format!("key_file: hunter2{KEY}"),
            b"",
            "takes a file's name, not its content",
        ),
    ] {
        println!("case: {case}");
        let error = load_beside(text, &[("f", bytes)]).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{expected}: {error}");
    }
}

#[test]
fn certificates_are_checked_while_loading() {
    const TLS: &str =
        "backends: {a: {url: 'https://a', tls: {ca_file: ca, cert_file: cert, key_file: key}}}";
    let pair = || {
        let made = rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap();
        (made.cert.pem(), made.signing_key.serialize_pem())
    };
    let ((cert, key), (other_cert, other_key)) = (pair(), pair());
    let tls = |ca: &str, key: &str| {
        let files = [("ca", ca.as_bytes()), ("cert", cert.as_bytes()), ("key", key.as_bytes())];
        load_beside(TLS, &files).map(|config| config.backends[0].tls.clone())
    };

    let good = tls(&cert, &key).unwrap();
    let client = crate::source::client_tls(good.as_ref().unwrap()).unwrap();
    assert_eq!(client.alpn_protocols, [b"http/1.1"]);
    assert!(client.client_auth_cert_resolver.has_certs());
    assert_eq!(good, tls(&cert.replace('\n', "\r\n  "), &key).unwrap());
    assert_ne!(good, tls(&other_cert, &key).unwrap());

    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
    assert!(tls(&key, &key).unwrap_err().ends_with("`ca`: it holds no PEM certificate"));
    assert!(tls(damaged, &key).unwrap_err().ends_with("is damaged"));
    assert!(tls(&cert, &cert).unwrap_err().ends_with("no unencrypted PEM private key"));
    assert!(tls(&cert, &other_key).unwrap_err().ends_with("not the key of `cert_file`"));
}

#[test]
fn an_upload_opens_no_file() {
    let text = "key_file: /absent\nbackends:\n  a:\n    url: https://a\n    \
                auth: {token_file: /absent}\n    tls: {ca_file: /absent}";
    assert_eq!(load_offline(completed(text).as_bytes()).unwrap().keys.len(), 1);
}
