//! The queue's messages. The input's lines are a function's name, a position, a patch, and a body.

use data_encoding::HEXLOWER;
use serde_json::{Value, json};

use super::{KEYS, lines, tampered};
use crate::queue::message::{QueuedCall, open, seal};

pub fn check(input: &[u8]) {
    let [name, position, patch, body] = lines(input);
    let subject = format!("queue.calls.{name}");
    let head = json!({"function": name, "note": body});
    let key = KEYS.current.first().id;
    let message = seal((&KEYS.current, key), &subject, &head, body.as_bytes()).unwrap();

    for keys in [&KEYS.current, &KEYS.rotated] {
        let opened = open::<Value>(keys, &subject, &message).unwrap();
        assert_eq!((&opened.head, &*opened.body), (&head, body.as_bytes()));
    }
    assert!(open::<Value>(&KEYS.foreign, &subject, &message).is_err(), "another key opens it");
    assert!(
        open::<Value>(&KEYS.current, &format!("{subject}x"), &message).is_err(),
        "it was moved"
    );
    assert!(open::<Value>(&KEYS.current, &subject, input).is_err(), "it was never sealed");

    let patch = HEXLOWER.encode(patch.as_bytes());
    let altered = tampered(&HEXLOWER.encode(&message), &position, &patch);
    if let Ok(altered) = HEXLOWER.decode(altered.as_bytes())
        && altered != message
    {
        assert!(open::<Value>(&KEYS.current, &subject, &altered).is_err(), "it was altered");
    }

    // A call's ID comes from anyone who asks to cancel a call.
    QueuedCall::sequence_in(&name);
}
