//! Which copies and revisions take calls, case by case.

use crate::policy::routing::absence::possible_holders;
use crate::policy::tests::{Scenario, id};

const DEFAULTS: &str = "";
const TO_WEST: &str = "routes: [{backends: [west]}]";
const ANYWHERE: &str = "routes: [{backends: [east, west, faasd]}]";

/// Each row is a routing file, the doubts, what is seen step by step, and who then takes calls.
#[track_caller]
fn assert_calls(table: &[(&str, &str, &[&str], &str)]) {
    for (routing, doubts, steps, expected) in table {
        let mut scenario = Scenario::new(routing);
        scenario.know(doubts);
        for step in *steps {
            scenario.see(step);
        }
        assert_eq!(scenario.calls(), *expected, "{routing} [{doubts}] {steps:?}");
    }
}

#[test]
fn a_write_reaches_no_further_than_its_author() {
    #[rustfmt::skip]
    assert_calls(&[
        (DEFAULTS, "", &["west 1; east 2 tenant"], "west"),
        (DEFAULTS, "", &["west 1 tag=1.0; east 2 tenant tag=9.0"], "1.0 west"),
        (DEFAULTS, "", &["west 1 | east removed 2 only=east"], "west"),
        (DEFAULTS, "", &["west 1 | east removed 2"], ""),
        // Within the grant, and the other way round, the later one wins.
        (DEFAULTS, "", &["east 1 tag=1.0; east 2 tenant tag=9.0"], "9.0 east"),
        (DEFAULTS, "", &["east 1 tenant; west 2"], "west"),
        // What a backend could have made up counts only if it may have been there first.
        (DEFAULTS, "", &["west 0 unstamped; east 2 tenant unseen=west"], "west"),
        (DEFAULTS, "", &["west 0 unstamped; east 2 tenant"], "east"),
        (DEFAULTS, "", &["west 1 plain; east 2 tenant"], "east"),
        ("", "", &["west 1 plain; east 2 tenant plain"], "west"),
    ]);
}

#[test]
fn a_completed_move_stays_completed() {
    const STARTING: &str = "east 1; west 1 starting";
    const MARKED: &str = "east 1; west 1 starting | west moved 1 slot=f only=east";
    #[rustfmt::skip]
    assert_calls(&[
        (TO_WEST, "", &["east 1"], "east"),
        (TO_WEST, "", &[STARTING], "west east"),
        (TO_WEST, "", &["east 1; west 1", STARTING], "west"),
        (TO_WEST, "", &["west 1", "west 1 starting", STARTING], "west"),
        (TO_WEST, "", &[MARKED], "west"),
        (TO_WEST, "", &[MARKED, STARTING], "west"),
        // In doubt, the fence holds.
        (TO_WEST, "west:secrets-unread", &[STARTING], "west"),
        (TO_WEST, "east:secrets-stale", &[STARTING], "west"),
        (TO_WEST, "west:unread", &["east 1"], ""),
        (TO_WEST, "", &["east 1; west 2 starting unseen=east"], "west"),
        (TO_WEST, "", &["east 1 plain; west 2 plain starting"], "west"),
        (TO_WEST, "", &["east 1 plain", "east 1 plain; west 2 plain starting"], "west east"),
    ]);
}

#[test]
fn a_copy_that_was_serving_goes_on_while_its_new_backend_is_away() {
    let mut scenario = Scenario::new(ANYWHERE);
    scenario.see("east 1").reload(TO_WEST).know("west:unread").see("east 1");
    assert_eq!(scenario.calls(), "east");
}

#[test]
fn only_a_copy_that_has_been_seen_ready_replaces_another() {
    #[rustfmt::skip]
    assert_calls(&[
        (DEFAULTS, "", &["east 1; faasd 2 cold on=faasd"], "faasd east"),
        (DEFAULTS, "", &["east 1; west 2 cold on=west"], "west east"),
        (DEFAULTS, "", &["east 1; west 2 on=west", "east 1; west 2 cold on=west"], "west"),
        (ANYWHERE, "", &["east 1; west 2 cold"], "west"),
        (DEFAULTS, "", &["faasd 1 tag=1.0; faasd 2 tag=1.1 cold"], "1.0 faasd"),
        (DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 cold"], "1.1 east"),
    ]);
}

#[test]
fn a_removal_stays_removed() {
    const BOTH: &str = "east 1 tag=1.0; west 2 tag=2.0 for=east,west";
    const MARKED: &str = "east 1 tag=1.0; west 2 tag=2.0 | east removed 3 slot=f-2-0";
    #[rustfmt::skip]
    assert_calls(&[
        (DEFAULTS, "west:stale", &[MARKED, "east 1 tag=1.0; west 2 tag=2.0"], "1.0 east"),
        (DEFAULTS, "", &["west 1 | east removed 2", "west 1"], ""),
        // Its tombstone was never seen, but it has gone from where it can be seen.
        (DEFAULTS, "west:stale", &[BOTH], "1.0 east"),
        (DEFAULTS, "", &[BOTH], "2.0 west"),
    ]);
}

#[test]
fn falling_back_goes_backwards() {
    let pinned = "releases: {f: {current: '1.0'}}";
    let to_a_sha = "releases: {f: {current: abc}}";
    const SHA_STARTING: &str = "east 1 tag=1.1; east 2 tag=abc starting";
    #[rustfmt::skip]
    assert_calls(&[
        (DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 starting"], "1.0 east"),
        (DEFAULTS, "", &["east 1 tag=1.1 starting; east 2 tag=1.0"], "1.1 east"),
        (DEFAULTS, "", &["east 1 tag=0.9; east 2 tag=1.0 starting; east 3 tag=1.1 canary=5"], "1.1 east"),
        (DEFAULTS, "", &["east 1 tag=1.0 starting; east 2 tag=1.1 canary=0"], "1.0 east"),
        (pinned, "", &["east 1 tag=1.0 starting; east 2 tag=1.1"], "1.0 east"),
        (pinned, "", &["east 1 tag=1.1; east 2 tag=1.0 starting"], "1.0 east"),
        (pinned, "", &["east 1 tag=0.9; east 2 tag=1.0 starting; east 3 tag=1.1"], "0.9 east"),
        (to_a_sha, "", &["east 1 tag=1.1; east 2 tag=abc", SHA_STARTING], "abc east"),
        // A canary ends when a later revision becomes current, and not when an earlier is updated.
        (DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 canary=20; east 3 tag=1.2"], "1.2 east"),
        (DEFAULTS, "", &["east 2 tag=1.1 canary=20; east 3 tag=1.2 starting; east 1 tag=1.0"], "1.0 east"),
        (DEFAULTS, "", &["east 2 tag=1.1 canary=20; east 3 tag=1.0"], "1.0 east 1.1 east"),
    ]);
}

#[test]
fn a_pin_to_a_starting_revision_leaves_the_calls_where_they_are() {
    let seen = "east 1 tag=1.1; east 2 tag=abc starting";
    let mut scenario = Scenario::new(DEFAULTS);
    scenario.see(seen).reload("releases: {f: {current: abc}}").see(seen);
    assert_eq!(scenario.calls(), "1.1 east");
}

#[test]
fn a_copy_that_no_key_opens_locks_its_function_until_it_is_replaced() {
    #[rustfmt::skip]
    assert_calls(&[
        (DEFAULTS, "", &["east 1 lost-key"], "locked"),
        (DEFAULTS, "", &["east 1 lost-key no-claim"], "locked"),
        // Older code never serves in its place.
        (DEFAULTS, "", &["east 2 lost-key; west 1"], "locked"),
        (DEFAULTS, "", &["east 2 lost-key; west 3 plain"], "locked"),
        (DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 lost-key"], "locked"),
        // The same deploy is readable elsewhere, or a later one has replaced it.
        (DEFAULTS, "", &["east 1 lost-key; west 1"], "west"),
        (DEFAULTS, "", &["east 1 lost-key; west 2"], "west"),
        (DEFAULTS, "", &["east 1 tag=1.0 lost-key; east 2 tag=1.1 recovers"], "1.1 east"),
        (DEFAULTS, "", &["east 1 tag=1.0 lost-key; east 2 tag=1.1"], "locked"),
    ]);
}

#[test]
fn a_name_is_absent_only_where_that_is_known() {
    for (doubts, seen, name, expected) in [
        ("", "", "f", ""),
        ("west:stale", "", "f", "west"),
        ("east:unread west:secrets-unread", "", "f", "east"),
        ("west:stale", "| east removed 2", "f", ""),
        ("west:stale", "| east removed 2 only=east", "f", "west"),
        ("west:stale", "east 1 tag=1.0 | east removed 3 slot=f-2-0", "f-2.0", ""),
        ("west:stale", "east 1 tag=1.0 | east removed 3 slot=f-2-0", "f-3.0", "west"),
    ] {
        let mut scenario = Scenario::new(DEFAULTS);
        scenario.know(doubts).see(seen);
        let holders = possible_holders(scenario.evidence(), &id().namespace, name, None);
        let holders: Vec<&str> = holders.into_iter().map(AsRef::as_ref).collect();
        assert_eq!(holders.join(" "), expected, "[{doubts}] {seen}: {name}");
    }
}

#[test]
fn releases_and_rollouts_decide_who_takes_calls() {
    const ROLLS: &str = "routes: [{rollout: true}]";
    let with = |copies: &str, marks: &str| format!("east 1 tag=1.0; {copies} | {marks}");
    let trial = "east 2 tag=abc trial";
    #[rustfmt::skip]
    let table = [
        (DEFAULTS, "", with("east 2 tag=2.0", "east current 3 slot=f-1-0"), "1.0 east"),
        (DEFAULTS, "", with("east 2 tag=2.0; east 4 tag=1.1", "east current 3 slot=f-1-0"), "1.1 east"),
        (DEFAULTS, "", with("east 2 tag=2.0; east 5 tag=1.2", "east current 4 slot=f-1-1"), "1.2 east"),
        (DEFAULTS, "", with("east 2 tag=2.0", "east withdrawn 3 slot=f-2-0"), "1.0 east"),
        (DEFAULTS, "", with("east 4 tag=2.0", "east withdrawn 3 slot=f-2-0"), "2.0 east"),
        (DEFAULTS, "", with("east 2 tag=2.0", "east 10 3 slot=f-2-0"), "1.0 east 2.0 east"),
        (DEFAULTS, "", with("east 2 tag=2.0", "west withdrawn 3 slot=f-2-0 only=west"), "2.0 east"),
        (ROLLS, "", with(trial, ""), "1.0 east abc east"),
        (ROLLS, "", with(trial, "east current 2 slot=f-abc"), "abc east"),
        (ROLLS, "", with(trial, "east current 2 slot=f-abc; west withdrawn 2 slot=f-abc"), "1.0 east"),
        (ROLLS, "", with(trial, "east current 3 slot=f-1-0"), "1.0 east"),
        (ROLLS, "", with("east 2 tag=abc trial; east 3 tag=def trial", ""), "1.0 east def east"),
        (ROLLS, "east:secrets-unread", with(trial, ""), ""),
        (ROLLS, "east:secrets-unread", trial.to_owned(), ""),
        (ROLLS, "east:secrets-unread", "east 2 tag=abc first".to_owned(), "abc east"),
        (ROLLS, "", with("east 2 tag=abc first", ""), "1.0 east abc east"),
        (ROLLS, "", "east 1 tag=a first; east 2 tag=b trial | east 10 3 slot=f-b".to_owned(), "a east b east"),
        (ROLLS, "", trial.to_owned(), "abc east"),
    ];
    for (routing, doubts, seen, expected) in table {
        assert_calls(&[(routing, doubts, &[&seen], expected)]);
    }
}
