//! What the Lambda provider reads. The whole input is tried as an item's key, as a record, and as a
//! reply of the shim.

use http::HeaderMap;
use http::header::SET_COOKIE;

use crate::lambda::envelope::{Headers, Reply};
use crate::lambda::records::{Key, Record};
use crate::provider::Listed;

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Some(key) = Key::parse(&text) {
        assert_eq!(key.to_string(), text);
    }
    if let Ok(record) = serde_json::from_slice(input) {
        check_record(&record);
    }
    if let Ok(Reply::Answer { headers, .. }) = serde_json::from_slice(input)
        && let Ok(headers) = HeaderMap::try_from(headers)
    {
        check_headers(&headers);
    }
}

fn check_record(record: &Record) {
    let written = serde_json::to_string(record).unwrap();
    let read_back: Record = serde_json::from_str(&written).unwrap();
    assert_eq!(read_back.key(), record.key());
    assert_eq!(serde_json::to_string(&read_back).unwrap(), written);
    if let Record::Function(function) = record {
        assert_eq!(function.status().image, function.deployment.image);
    }
}

/// An envelope drops the headers of one connection. Every other header keeps its values, in order.
fn check_headers(sent: &HeaderMap) {
    let written = serde_json::to_string(&Headers::from(sent)).unwrap();
    let read_back: Headers = serde_json::from_str(&written).unwrap();
    let received = HeaderMap::try_from(read_back).unwrap();
    for name in received.keys() {
        assert_eq!(received.get_all(name), sent.get_all(name));
    }
    assert_eq!(received.contains_key(SET_COOKIE), sent.contains_key(SET_COOKIE));
}
