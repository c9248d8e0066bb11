use super::*;
use crate::policy::revisions::tally::{Answer, CountedCall, Side};

const QUICK: Answer = served(10);
const ADVANCE: Ruling = Ruling::Advance(2_500);

const fn served(millis: u64) -> Answer {
    Answer::Served(Duration::from_millis(millis))
}

/// One side's calls: how many got each answer.
type Calls<'a> = &'a [(u64, Answer)];

/// A tally at the first step. `edit` sees each call, and its number on its side.
fn tally(canary: Calls, current: Calls, edit: impl Fn(&mut CountedCall, u64)) -> Tally {
    let backend = "east".into();
    let mut tally = Tally::default();
    for (side, calls) in [(Side::Canary, canary), (Side::Current, current)] {
        let answers = calls.iter().flat_map(|(count, answer)| (0..*count).map(|_| *answer));
        for (number, answer) in (0..).zip(answers) {
            let mut call = CountedCall {
                side,
                step: 500,
                chance: 0.05,
                backend: Some(&backend),
                answer,
                caller: None,
                was_drawn: true,
            };
            edit(&mut call, number);
            tally.record(call);
        }
    }
    tally
}

/// The case of a canary that has had its first step's time.
fn case<'a>(rollout: &'a Rollout, tally: &'a Tally) -> Case<'a> {
    Case {
        rollout,
        step: 500,
        tally,
        age: Duration::ZERO,
        at_step: rollout.interval,
        obstacle: None,
        runs_everywhere: true,
    }
}

/// The rulings before the deadline, and after it.
fn rulings(rollout: &Rollout, tally: &Tally) -> [Ruling; 2] {
    [Duration::ZERO, rollout.deadline * 2].map(|age| judge(Case { age, ..case(rollout, tally) }))
}

fn counts(failed: u64, calls: u64) -> Counts {
    Counts { failed, calls }
}

#[test]
fn each_case_has_its_ruling() {
    use Answer::{Declined, Failed};
    use Ruling::{Hold as Holds, Withdraw};
    #[rustfmt::skip]
    let table: [(&str, Calls, Calls, Ruling); _] = [
        ("just enough calls", &[(50, QUICK)], &[(950, QUICK)], ADVANCE),
        ("one call too few", &[(49, QUICK)], &[(950, QUICK)], Holds(Hold::TooFewCalls(49, 50))),
        ("only the canary fails", &[(3, Failed)], &[(57, QUICK)],
            Withdraw(Withdrawal::Errors { canary: counts(3, 3), current: counts(0, 57) })),
        ("a few failures in few calls",
            &[(50, QUICK), (2, Failed)], &[(950, QUICK)], Holds(Hold::MayFail)),
        ("a few failures in many calls", &[(5000, QUICK), (2, Failed)], &[(95000, QUICK)], ADVANCE),
        ("both fail alike", &[(70, QUICK), (30, Failed)], &[(1330, QUICK), (570, Failed)], ADVANCE),
        ("both mostly fail",
            &[(50, QUICK), (450, Failed)], &[(950, QUICK), (8550, Failed)], Holds(Hold::Outage)),
        ("only current fails", &[(50, QUICK)], &[(950, Failed)], ADVANCE),
        ("three times as slow", &[(50, served(300))], &[(950, served(100))],
            Withdraw(Withdrawal::Slow { canary: 302, current: 98 })),
        ("under twice as slow", &[(50, served(190))], &[(950, served(100))], ADVANCE),
        ("slower within the margin", &[(50, QUICK)], &[(950, served(1))], ADVANCE),
        ("only the canary declines", &[(4, QUICK), (4, Declined)], &[(150, QUICK)],
            Withdraw(Withdrawal::Declines { canary: counts(4, 8), current: counts(0, 150) })),
        ("both decline alike",
            &[(50, QUICK), (50, Declined)], &[(950, QUICK), (950, Declined)], ADVANCE),
        ("the canary declines a little more", &[(950, QUICK), (50, Declined)], &[(19000, QUICK)], ADVANCE),
    ];
    for (name, canary, current, expected) in table {
        let tally = tally(canary, current, |_, _| {});
        assert_eq!(judge(case(&Rollout::default(), &tally)), expected, "{name}");
    }
}

#[test]
fn one_caller_or_a_backend_that_current_has_left_proves_nothing() {
    let ruling = |edit: fn(&mut CountedCall, u64)| {
        let tally = tally(&[(60, QUICK), (500, Answer::Failed)], &[(950, QUICK)], edit);
        judge(case(&Rollout::default(), &tally))
    };
    assert_eq!(ruling(|call, _| call.caller = (call.answer != QUICK).then_some(7)), ADVANCE);
    let uncompared = ruling(|call, _| call.backend = call.backend.filter(|_| call.answer == QUICK));
    assert_eq!(uncompared, Ruling::Hold(Hold::MayFail));
}

#[test]
fn a_callers_own_keys_hold_a_canary_and_withdraw_it_only_at_its_deadline() {
    let rollout = Rollout::default();
    let one_key_a_side = |call: &mut CountedCall, _| call.caller = Some(call.side as u64);
    let always_fails = tally(&[(9, Answer::Failed)], &[(100, QUICK)], one_key_a_side);
    let withdrawn = Ruling::Withdraw(Withdrawal::FailsKey);
    assert_eq!(rulings(&rollout, &always_fails), [Ruling::Hold(Hold::MayFail), withdrawn]);
    let once_served = tally(&[(9, Answer::Failed), (1, QUICK)], &[(100, QUICK)], one_key_a_side);
    assert_eq!(rulings(&rollout, &once_served), [Ruling::Hold(Hold::MayFail); 2]);

    let a_key_a_call = |call: &mut CountedCall, number| {
        (call.caller, call.was_drawn) = (Some(number * 2 + call.side as u64), false);
    };
    let declines = tally(&[(60, QUICK), (60, Answer::Declined)], &[(950, QUICK)], a_key_a_call);
    let [before, after] = rulings(&rollout, &declines);
    assert_eq!(before, Ruling::Hold(Hold::MayDecline));
    assert!(matches!(after, Ruling::Withdraw(Withdrawal::Declines { .. })), "{after:?}");
}

#[test]
fn on_deadline_decides_only_for_a_canary_that_has_shown_no_harm() {
    let idle = Tally::default();
    let harmful = tally(&[(1, Answer::Failed)], &[(9, QUICK)], |_, _| {});
    let waiting = Ruling::Hold(Hold::TooFewCalls(0, 50));
    for (on_deadline, expected) in [
        (OnDeadline::Hold, waiting),
        (OnDeadline::Promote, Ruling::Promote),
        (OnDeadline::Withdraw, Ruling::Withdraw(Withdrawal::Untested)),
    ] {
        let rollout = Rollout { on_deadline, ..Rollout::default() };
        assert_eq!(rulings(&rollout, &idle), [waiting, expected], "{on_deadline:?}");
        assert_eq!(rulings(&rollout, &harmful), [Ruling::Hold(Hold::MayFail); 2]);
    }
}

#[test]
fn a_backend_that_cannot_run_the_canary_holds_only_its_promotion() {
    let tally = tally(&[(50, QUICK)], &[(950, QUICK)], |_, _| {});
    let last_step = Rollout { steps: [500].into(), ..Rollout::default() };
    let ruling = |rollout| judge(Case { runs_everywhere: false, ..case(rollout, &tally) });
    let first_step = Rollout::default();
    assert_eq!(ruling(&first_step), ADVANCE);
    assert_eq!(ruling(&last_step), Ruling::Hold(Hold::NotEverywhere));
}
