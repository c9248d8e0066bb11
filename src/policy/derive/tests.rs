//! Which copies and revisions take calls, case by case.

use super::depends_on_silence;
use crate::policy::routing::absence::possible_holders;
use crate::policy::tests::{Scenario, id};

const DEFAULTS: &str = "";
const TO_WEST: &str = "routes: [{backends: [west]}]";
const ANYWHERE: &str = "routes: [{backends: [east, west, faasd]}]";

/// A name, a routing file, the doubts, what is seen step by step, and who then takes calls.
type Case<'a> = (&'a str, &'a str, &'a str, &'a [&'a str], &'a str);

#[track_caller]
fn assert_calls(table: &[Case<'_>]) {
    for (name, routing, doubts, steps, expected) in table {
        let mut scenario = Scenario::new(routing);
        scenario.know(doubts);
        for step in *steps {
            scenario.see(step);
        }
        assert_eq!(scenario.calls(), *expected, "{name}");
        assert_silence_is_watched(name, routing, steps);
    }
}

/// A function that says it does not depend on silence is not derived again when a backend falls
/// silent, so deriving it again must change nothing.
#[track_caller]
fn assert_silence_is_watched(name: &str, routing: &str, steps: &[&str]) {
    let Some(seen) = steps.last() else { return };
    for doubt in ["east:stale", "west:stale", "faasd:stale"] {
        let mut scenario = Scenario::new(routing);
        scenario.see(seen);
        if scenario.function().is_some_and(depends_on_silence) {
            return;
        }
        let calls = scenario.calls();
        assert_eq!(scenario.know(doubt).see(seen).calls(), calls, "{name}, with {doubt}");
    }
}

#[test]
fn a_write_reaches_no_further_than_its_author() {
    #[rustfmt::skip]
    assert_calls(&[
        ("a tenant deploys over an admin", DEFAULTS, "", &["west 1; east 2 tenant"], "west"),
        ("a tenant deploys a higher revision",
            DEFAULTS, "", &["west 1 tag=1.0; east 2 tenant tag=9.0"], "1.0 west"),
        ("a removal is limited to another backend",
            DEFAULTS, "", &["west 1 | east removed 2 only=east"], "west"),
        ("a removal is not limited", DEFAULTS, "", &["west 1 | east removed 2"], ""),
        // Within the grant, and the other way round, the later one wins.
        ("a tenant deploys within the grant",
            DEFAULTS, "", &["east 1 tag=1.0; east 2 tenant tag=9.0"], "9.0 east"),
        ("an admin deploys over a tenant", DEFAULTS, "", &["east 1 tenant; west 2"], "west"),
        // What a backend could have made up counts only if it may have been there first.
        ("an unstamped copy was unseen",
            DEFAULTS, "", &["west 0 unstamped; east 2 tenant unseen=west"], "west"),
        ("an unstamped copy turns up later",
            DEFAULTS, "", &["west 0 unstamped; east 2 tenant"], "east"),
        ("a plain stamp meets a sealed one",
            DEFAULTS, "", &["west 1 plain; east 2 tenant"], "east"),
        ("both stamps are plain", "", "", &["west 1 plain; east 2 tenant plain"], "west"),
    ]);
}

#[test]
fn a_completed_move_stays_completed() {
    const STARTING: &str = "east 1; west 1 starting";
    const MARKED: &str = "east 1; west 1 starting | west moved 1 slot=f only=east";
    #[rustfmt::skip]
    assert_calls(&[
        ("no new copy yet", TO_WEST, "", &["east 1"], "east"),
        ("the new copy is starting", TO_WEST, "", &[STARTING], "west east"),
        ("the new copy restarts", TO_WEST, "", &["east 1; west 1", STARTING], "west"),
        ("the leaver turns up later",
            TO_WEST, "", &["west 1", "west 1 starting", STARTING], "west"),
        ("the move is marked", TO_WEST, "", &[MARKED], "west"),
        ("the mark drops out", TO_WEST, "", &[MARKED, STARTING], "west"),
        // In doubt, the fence holds.
        ("the new backend's marks are unread", TO_WEST, "west:secrets-unread", &[STARTING], "west"),
        ("the old backend's marks are stale", TO_WEST, "east:secrets-stale", &[STARTING], "west"),
        ("the new backend is unread", TO_WEST, "west:unread", &["east 1"], ""),
        ("the deploy did not see the leaver",
            TO_WEST, "", &["east 1; west 2 starting unseen=east"], "west"),
        ("plain stamps, and no memory",
            TO_WEST, "", &["east 1 plain; west 2 plain starting"], "west"),
        ("plain stamps, and the leaver was serving",
            TO_WEST, "", &["east 1 plain", "east 1 plain; west 2 plain starting"], "west east"),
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
        ("the new copy is dead", DEFAULTS, "", &["east 1; faasd 2 cold on=faasd"], "faasd east"),
        ("the new copy sleeps, and was never ready",
            DEFAULTS, "", &["east 1; west 2 cold on=west"], "west east"),
        ("the new copy sleeps, and was ready",
            DEFAULTS, "", &["east 1; west 2 on=west", "east 1; west 2 cold on=west"], "west"),
        ("both copies are inside the fence", ANYWHERE, "", &["east 1; west 2 cold"], "west"),
        ("the new revision is dead",
            DEFAULTS, "", &["faasd 1 tag=1.0; faasd 2 tag=1.1 cold"], "1.0 faasd"),
        ("the new revision sleeps",
            DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 cold"], "1.1 east"),
    ]);
}

#[test]
fn a_removal_stays_removed() {
    const BOTH: &str = "east 1 tag=1.0; west 2 tag=2.0 for=east,west";
    const MARKED: &str = "east 1 tag=1.0; west 2 tag=2.0 | east removed 3 slot=f-2-0";
    #[rustfmt::skip]
    assert_calls(&[
        ("a revision's tombstone drops out",
            DEFAULTS, "west:stale", &[MARKED, "east 1 tag=1.0; west 2 tag=2.0"], "1.0 east"),
        ("a function's tombstone drops out",
            DEFAULTS, "", &["west 1 | east removed 2", "west 1"], ""),
        // Its tombstone was never seen, but it has gone from where it can be seen.
        ("the only holder is stale", DEFAULTS, "west:stale", &[BOTH], "1.0 east"),
        ("the only holder answers", DEFAULTS, "", &[BOTH], "2.0 west"),
    ]);
}

#[test]
fn falling_back_goes_backwards() {
    let pinned = "releases: {f: {current: '1.0'}}";
    let to_a_sha = "releases: {f: {current: abc}}";
    const SHA_STARTING: &str = "east 1 tag=1.1; east 2 tag=abc starting";
    #[rustfmt::skip]
    assert_calls(&[
        ("an earlier revision stands in",
            DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 starting"], "1.0 east"),
        ("a later revision does not",
            DEFAULTS, "", &["east 1 tag=1.1 starting; east 2 tag=1.0"], "1.1 east"),
        ("a canary takes the calls before an earlier revision",
            DEFAULTS, "", &["east 1 tag=0.9; east 2 tag=1.0 starting; east 3 tag=1.1 canary=5"], "1.1 east"),
        ("a canary at zero takes none",
            DEFAULTS, "", &["east 1 tag=1.0 starting; east 2 tag=1.1 canary=0"], "1.0 east"),
        ("a pin never falls forward",
            pinned, "", &["east 1 tag=1.0 starting; east 2 tag=1.1"], "1.0 east"),
        ("a pin never falls to a higher version",
            pinned, "", &["east 1 tag=1.1; east 2 tag=1.0 starting"], "1.0 east"),
        ("a pin falls to a lower version",
            pinned, "", &["east 1 tag=0.9; east 2 tag=1.0 starting; east 3 tag=1.1"], "0.9 east"),
        ("a pinned revision restarts",
            to_a_sha, "", &["east 1 tag=1.1; east 2 tag=abc", SHA_STARTING], "abc east"),
        // A canary ends when a later revision becomes current, and not when an earlier is updated.
        ("a later revision ends a canary",
            DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 canary=20; east 3 tag=1.2"], "1.2 east"),
        ("an ended canary stands in for nothing",
            DEFAULTS, "", &["east 2 tag=1.1 canary=20; east 3 tag=1.2 starting; east 1 tag=1.0"], "1.0 east"),
        ("an earlier revision is updated",
            DEFAULTS, "", &["east 2 tag=1.1 canary=20; east 3 tag=1.0"], "1.0 east 1.1 east"),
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
        ("the key is lost", DEFAULTS, "", &["east 1 lost-key"], "locked"),
        ("there is no claim either", DEFAULTS, "", &["east 1 lost-key no-claim"], "locked"),
        // Older code never serves in its place.
        ("an older copy is readable", DEFAULTS, "", &["east 2 lost-key; west 1"], "locked"),
        ("a later copy is plain", DEFAULTS, "", &["east 2 lost-key; west 3 plain"], "locked"),
        ("an older revision is readable",
            DEFAULTS, "", &["east 1 tag=1.0; east 2 tag=1.1 lost-key"], "locked"),
        // The same deploy is readable elsewhere, or a later one has replaced it.
        ("the same deploy is readable", DEFAULTS, "", &["east 1 lost-key; west 1"], "west"),
        ("a later deploy has the same slot", DEFAULTS, "", &["east 1 lost-key; west 2"], "west"),
        ("a later revision recovers",
            DEFAULTS, "", &["east 1 tag=1.0 lost-key; east 2 tag=1.1 recovers"], "1.1 east"),
        ("a later revision does not recover",
            DEFAULTS, "", &["east 1 tag=1.0 lost-key; east 2 tag=1.1"], "locked"),
    ]);
}

#[test]
fn a_name_is_absent_only_where_that_is_known() {
    #[rustfmt::skip]
    let table = [
        ("every backend answers", "", "", "f", ""),
        ("a backend is stale", "west:stale", "", "f", "west"),
        ("only unread functions count", "east:unread west:secrets-unread", "", "f", "east"),
        ("the function was removed", "west:stale", "| east removed 2", "f", ""),
        ("the removal was limited", "west:stale", "| east removed 2 only=east", "f", "west"),
        ("this revision was removed",
            "west:stale", "east 1 tag=1.0 | east removed 3 slot=f-2-0", "f-2.0", ""),
        ("another revision was removed",
            "west:stale", "east 1 tag=1.0 | east removed 3 slot=f-2-0", "f-3.0", "west"),
    ];
    for (case, doubts, seen, name, expected) in table {
        let mut scenario = Scenario::new(DEFAULTS);
        scenario.know(doubts).see(seen);
        let holders = possible_holders(scenario.evidence(), &id().namespace, name, None);
        let holders: Vec<&str> = holders.into_iter().map(AsRef::as_ref).collect();
        assert_eq!(holders.join(" "), expected, "{case}");
    }
}

#[test]
fn releases_and_rollouts_decide_who_takes_calls() {
    const ROLLS: &str = "routes: [{rollout: true}]";
    let with = |copies: &str, marks: &str| format!("east 1 tag=1.0; {copies} | {marks}");
    let trial = "east 2 tag=abc trial";
    #[rustfmt::skip]
    let table = [
        ("a release beats a higher version",
            DEFAULTS, "", with("east 2 tag=2.0", "east current 3 slot=f-1-0"), "1.0 east"),
        ("a deploy follows a release",
            DEFAULTS, "", with("east 2 tag=2.0; east 4 tag=1.1", "east current 3 slot=f-1-0"), "1.1 east"),
        ("the released revision has gone",
            DEFAULTS, "", with("east 2 tag=2.0; east 5 tag=1.2", "east current 4 slot=f-1-1"), "1.2 east"),
        ("a revision is withdrawn",
            DEFAULTS, "", with("east 2 tag=2.0", "east withdrawn 3 slot=f-2-0"), "1.0 east"),
        ("a withdrawn revision is deployed again",
            DEFAULTS, "", with("east 4 tag=2.0", "east withdrawn 3 slot=f-2-0"), "2.0 east"),
        ("a release gives a share",
            DEFAULTS, "", with("east 2 tag=2.0", "east 10 3 slot=f-2-0"), "1.0 east 2.0 east"),
        ("a withdrawal is limited to another backend",
            DEFAULTS, "", with("east 2 tag=2.0", "west withdrawn 3 slot=f-2-0 only=west"), "2.0 east"),
        ("a rollout starts", ROLLS, "", with(trial, ""), "1.0 east abc east"),
        ("a rollout is promoted", ROLLS, "", with(trial, "east current 2 slot=f-abc"), "abc east"),
        ("a withdrawal beats a promotion",
            ROLLS, "", with(trial, "east current 2 slot=f-abc; west withdrawn 2 slot=f-abc"), "1.0 east"),
        ("a release ends a rollout",
            ROLLS, "", with(trial, "east current 3 slot=f-1-0"), "1.0 east"),
        ("a deploy ends a rollout",
            ROLLS, "", with("east 2 tag=abc trial; east 3 tag=def trial", ""), "1.0 east def east"),
        ("marks are unread", ROLLS, "east:secrets-unread", with(trial, ""), ""),
        ("marks are unread, and the canary is alone",
            ROLLS, "east:secrets-unread", trial.to_owned(), ""),
        ("marks are unread, and it is the first deploy",
            ROLLS, "east:secrets-unread", "east 2 tag=abc first".to_owned(), "abc east"),
        ("an earlier revision turns up",
            ROLLS, "", with("east 2 tag=abc first", ""), "1.0 east abc east"),
        ("the first deploy is current at once",
            ROLLS, "", "east 1 tag=a first; east 2 tag=b trial | east 10 3 slot=f-b".to_owned(), "a east b east"),
        ("a canary that is alone is current", ROLLS, "", trial.to_owned(), "abc east"),
    ];
    for (name, routing, doubts, seen, expected) in table {
        assert_calls(&[(name, routing, doubts, &[&seen], expected)]);
    }
}
