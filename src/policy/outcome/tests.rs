use super::*;
use crate::model::Party::{Backend, Caller, Edge, Function, Nobody, Platform, Queue};

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

const PLAIN: Circumstances = Circumstances {
    is_async: false,
    is_odd_request: false,
    was_ready: true,
    took: ms(1_000),
    upload: Upload::Complete(Duration::ZERO),
};
const ASYNC: Circumstances = Circumstances { is_async: true, ..PLAIN };
const ODD: Circumstances = Circumstances { is_odd_request: true, ..PLAIN };
const WAKING: Circumstances = Circumstances { was_ready: false, ..PLAIN };
const LONG: Circumstances = Circumstances { took: ms(60_000), ..PLAIN };
const STALLED: Circumstances = Circumstances { upload: Upload::AwaitsCaller, ..PLAIN };
const FLOWING: Circumstances = Circumstances { took: ms(20), ..STALLED };
const UNREAD: Circumstances = Circumstances { upload: Upload::AwaitsBackend, ..PLAIN };
const BROKEN: Circumstances = Circumstances { upload: Upload::Broken, ..PLAIN };
const TRICKLED: Circumstances = Circumstances { upload: Upload::Complete(ms(59_000)), ..LONG };

fn answer(status: u16, verdict: Verdict, end: BodyEnd) -> Answer {
    let status = StatusCode::from_u16(status).unwrap();
    Answer { status, verdict, is_stream: false, end, held_back: Duration::ZERO }
}

fn by(verdict: Verdict, status: u16) -> Ending {
    Ending::Answered(answer(status, verdict, BodyEnd::Whole))
}

fn own(status: u16) -> Ending {
    by(Verdict::FunctionsOwn, status)
}

fn refusal(obstacle: Obstacle) -> Ending {
    by(Verdict::DidNotRun(obstacle), 500)
}

fn body(end: BodyEnd) -> Ending {
    Ending::Answered(answer(200, Verdict::FunctionsOwn, end))
}

fn stream(end: BodyEnd) -> Ending {
    Ending::Answered(Answer { is_stream: true, ..answer(200, Verdict::FunctionsOwn, end) })
}

fn wait(lasted: u64, usual_limit: Option<u64>) -> Wait {
    Wait { lasted: ms(lasted), usual_limit: usual_limit.map(ms) }
}

#[test]
fn each_ending_has_its_outcome() {
    use Ending::{AtLimit, Deadline, Left, LeftUnsent, Lost, NoConnection, NotSent, OutOfTime};
    use Verdict::{EmptyStream, Foreign, MayBeFull, MayBeQueued, MayHaveRun};
    let too_long = wait(1_000, Some(20));
    let held_back =
        Answer { held_back: ms(50_000), ..answer(200, Verdict::FunctionsOwn, BodyEnd::Broken) };
    #[rustfmt::skip]
    let table = [
        ("a whole answer", own(200), PLAIN, "ok", "ran", Nobody),
        ("its own 404", own(404), PLAIN, "declined", "ran", Nobody),
        ("its own 429", own(429), PLAIN, "busy", "ran", Nobody),
        ("its own 500", own(500), PLAIN, "5xx", "ran", Function),
        ("its own 500, to an odd request", own(500), ODD, "5xx", "ran", Function),
        ("its own 500, before the upload ends", own(500), FLOWING, "5xx", "ran", Function),
        ("its own 500, to a stalled upload", own(500), STALLED, "slow_upload", "ran", Caller),

        ("the deadline", Deadline, PLAIN, "timeout", "maybe", Function),
        ("the deadline, with the upload unread", Deadline, UNREAD, "timeout", "maybe", Function),
        ("the deadline of a stalled upload", Deadline, FLOWING, "slow_upload", "maybe", Caller),
        ("a lost connection", Lost, PLAIN, "broken", "maybe", Function),
        ("a broken upload", Lost, BROKEN, "broken_upload", "maybe", Caller),
        ("a close under a large upload", Lost, UNREAD, "slow_upload", "maybe", Caller),
        ("a path that crashes the gateway", Lost, ODD, "odd_request", "maybe", Caller),
        ("the platform's error", by(MayHaveRun, 502), PLAIN, "broken", "maybe", Function),
        ("the same after a trickle", by(MayHaveRun, 502), TRICKLED, "slow_upload", "maybe", Caller),
        ("a dead pod's stream", by(EmptyStream, 200), PLAIN, "empty_stream", "maybe", Function),

        ("a long wait", Left(too_long), PLAIN, "hung", "maybe", Function),
        ("a short wait", Left(wait(300, Some(20))), PLAIN, "caller_left", "maybe", Caller),
        ("a slow function", Left(wait(1_000, Some(9_000))), PLAIN, "caller_left", "maybe", Caller),
        ("an unknown function", Left(wait(1_000, None)), PLAIN, "gave_up", "maybe", Nobody),
        ("a copy that is waking", Left(too_long), WAKING, "caller_left", "maybe", Caller),
        ("leaving a stalled upload", Left(too_long), STALLED, "slow_upload", "maybe", Caller),
        ("leaving before the send", LeftUnsent, PLAIN, "caller_left", "no", Caller),

        ("a break", body(BodyEnd::Broken), PLAIN, "cut_answer", "ran", Function),
        ("a stall", body(BodyEnd::Stalled), LONG, "cut_answer", "ran", Function),
        ("leaving a stall", body(BodyEnd::Left(too_long)), PLAIN, "cut_answer", "ran", Function),
        ("leaving a download",
            body(BodyEnd::Left(wait(0, Some(20)))), LONG, "caller_left", "ran", Caller),
        ("a slow reader", Ending::Answered(held_back), LONG, "slow_reader", "ran", Caller),
        ("leaving a quiet stream", stream(BodyEnd::Left(too_long)), LONG, "ok", "ran", Nobody),
        ("a stream that is quiet too long", stream(BodyEnd::Stalled), LONG, "ok", "ran", Nobody),
        ("a long stream is cut", stream(BodyEnd::Broken), LONG, "ok", "ran", Nobody),
        ("a young stream breaks", stream(BodyEnd::Broken), PLAIN, "cut_answer", "ran", Function),

        ("the edge's 403", by(Foreign, 403), PLAIN, "not_openfaas", "maybe", Edge),
        ("the edge's 403, early", by(Foreign, 403), FLOWING, "not_openfaas", "maybe", Edge),
        ("the edge's 200", by(Foreign, 200), PLAIN, "not_openfaas", "maybe", Edge),
        ("the edge's 413", by(Foreign, 413), PLAIN, "odd_request", "maybe", Caller),
        ("the gateway cleans a path", by(Foreign, 301), ODD, "odd_request", "maybe", Caller),

        ("no replica", refusal(Obstacle::Unavailable), STALLED, "unavailable", "no", Platform),
        ("no route for a path", refusal(Obstacle::Unavailable), ODD, "odd_request", "no", Caller),
        ("a full watchdog", refusal(Obstacle::Full), PLAIN, "full", "no", Nobody),
        ("perhaps a full watchdog", by(MayBeFull, 429), PLAIN, "full", "maybe", Nobody),
        ("no connection", NoConnection, PLAIN, "no_connection", "no", Backend),
        ("no descriptor", NotSent, PLAIN, "no_connection", "no", Nobody),
        ("max_inflight", AtLimit, PLAIN, "at_limit", "no", Nobody),
        ("no time left", OutOfTime, WAKING, "out_of_time", "no", Nobody),

        ("queued", own(202), ASYNC, "queued", "ran", Nobody),
        ("a bad callback URL", own(400), ASYNC, "odd_request", "ran", Caller),
        ("no queue", refusal(Obstacle::NoQueue), ASYNC, "no_queue", "no", Nobody),
        ("NATS is dead", refusal(Obstacle::QueueDown), ASYNC, "queue_down", "no", Queue),
        ("too large to queue", refusal(Obstacle::TooLarge), ASYNC, "too_large", "no", Caller),
        ("no word from NATS", by(MayBeQueued, 500), ASYNC, "queue_error", "maybe", Queue),
        ("a queue that hangs", Left(too_long), ASYNC, "hung", "maybe", Queue),
    ];
    for (case, ending, circumstances, name, run, at_fault) in table {
        let outcome = decide(ending, circumstances);
        let ran = match outcome.run {
            Run::No => "no",
            Run::Maybe(_) => "maybe",
            Run::Yes => "ran",
        };
        assert_eq!((outcome.name(), ran, outcome.at_fault), (name, run, at_fault), "{case}");
    }
}

#[test]
fn the_usual_limit_allows_for_spread_and_forgets_an_outlier() {
    let pace = |waits: &mut dyn Iterator<Item = u64>| {
        let first = Pace::first(ms(waits.next().unwrap()));
        waits.map(ms).fold(first, Pace::after).limit()
    };
    let steady = pace(&mut [100; 50].into_iter());
    assert!((ms(299)..ms(310)).contains(&steady), "{steady:?}");
    let mixed = pace(&mut [2_000, 10, 10, 10].repeat(20).into_iter());
    assert!(mixed > ms(2_000), "{mixed:?}");
    let after_outlier = pace(&mut [30_000].into_iter().chain([10; 50]));
    assert!(after_outlier < NOTICEABLE, "{after_outlier:?}");
}
