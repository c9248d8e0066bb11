//! Which repairs are planned, case by case.

use super::second_look::{self, Deployed};
use super::{KeyUse, handover};
use crate::model::Generation;
use crate::policy::tests::{Scenario, id};

const DEFAULTS: &str = "";
const BOTH: &str = "routes: [{backends: [east, west]}]";
const TO_WEST: &str = "routes: [{backends: [west]}]";
const KEEP_TWO: &str = "routes: [{keep_revisions: 2}]";

#[track_caller]
fn assert_repairs(table: &[(&str, &str, &str, &str)]) {
    for (routing, doubts, seen, expected) in table {
        let repairs = Scenario::new(routing).know(doubts).see(seen).repairs();
        assert_eq!(repairs, *expected, "{routing} [{doubts}] {seen}");
    }
}

#[test]
fn repairs_wait_for_what_is_unknown() {
    #[rustfmt::skip]
    assert_repairs(&[
        (BOTH, "", "west 1 for=east,west", "create east"),
        (BOTH, "east:stale", "west 1 for=east,west", ""),
        (BOTH, "west:stale", "west 1 for=east,west", ""),
        (BOTH, "east:secrets-unread", "west 1 for=east,west", ""),
        (BOTH, "east:secrets-stale", "west 1 for=east,west", ""),
        // A backend that the function has nothing to do with delays nothing.
        (BOTH, "faasd:unread", "west 1 for=east,west", "create east"),
        (BOTH, "", "west 1 for=east,west | east removed 2 only=east", "forget east"),
    ]);
}

#[test]
fn a_copy_goes_only_for_one_that_is_ready() {
    const MARKS: &str = "| east moved 2 slot=f only=east; west moved 2 slot=f only=east";
    #[rustfmt::skip]
    assert_repairs(&[
        (DEFAULTS, "", "east 1; west 2 on=west", "retire east, store-mark east, store-mark west"),
        (DEFAULTS, "", &format!("east 1; west 2 on=west {MARKS}"), "retire east"),
        (DEFAULTS, "", &format!("east 1; west 2 on=west starting {MARKS}"), ""),
        (DEFAULTS, "west:stale", "east 1; west 2 on=west", ""),
        (DEFAULTS, "", "east 1; west 2 on=west cold", "wake west"),
        (DEFAULTS, "", "east 1; faasd 2 on=faasd cold", ""),
        // Old code is never left behind, even where a route has changed and nothing is pruned.
        (TO_WEST, "", &format!("east 1; west 2 for=east,west {MARKS}"), "retire east"),
        (DEFAULTS, "", "west 1; east 2 tenant", ""),
    ]);
}

#[test]
fn a_deploy_goes_back_to_a_backend_only_if_that_held_the_function() {
    const ONE_COPY: &str = "routes: [{backends: [east, west], copies: 1}]";
    assert_repairs(&[
        (ONE_COPY, "", "east 2 returns=west", ""),
        (ONE_COPY, "", "east 2 returns=west; west 1", "update west"),
        (ONE_COPY, "", "east 2; west 1", "retire west"),
    ]);
}

#[test]
fn a_revision_expires_only_behind_one_that_is_ready() {
    #[rustfmt::skip]
    assert_repairs(&[
        (KEEP_TWO, "", "east 1 tag=1.0; east 2 tag=1.1; east 3 tag=1.2", "expire east"),
        (KEEP_TWO, "west:stale", "east 1 tag=1.0; east 2 tag=1.1; east 3 tag=1.2", "expire east"),
        (KEEP_TWO, "west:stale", "east 1 tag=1.0; east 2 tag=1.1; west 3 tag=1.2", ""),
        (KEEP_TWO, "", "east 1 tag=1.0 starting; east 2 tag=1.1 starting; east 3 tag=1.2 starting", ""),
        (KEEP_TWO, "", "east 1 tag=1.0; east 2 tag=1.1 cold; east 3 tag=1.2 cold", ""),
        (KEEP_TWO, "", "east 1 tag=1.0 starting; east 2 tag=1.1 starting; east 3 tag=1.2 canary=0", ""),
        (KEEP_TWO, "", "east 1 tag=1.0 canary=9; east 2 tag=1.1; east 3 tag=1.2", "expire east"),
    ]);
}

#[test]
fn marks_spread_replace_each_other_and_go() {
    #[rustfmt::skip]
    assert_repairs(&[
        (DEFAULTS, "", "west 1 | east removed 2", "erase west, store-mark faasd, store-mark west"),
        (DEFAULTS, "", "| east removed 2", "forget east"),
        (DEFAULTS, "west:stale", "| east removed 2", ""),
        (DEFAULTS, "west:unread", "| east removed 2 only=east", "forget east"),
        (DEFAULTS, "west:stale", "| east removed 2; east removed 3", "drop-mark east"),
        (DEFAULTS, "west:stale", "| east removed 2; faasd removed 3", "store-mark east"),
        (DEFAULTS, "west:stale", "| east moved 1 slot=f only=west; east removed 3", "drop-mark east"),
        (DEFAULTS, "", "west 2 | west moved 2 slot=f only=east", "drop-mark west"),
        (DEFAULTS, "east:stale", "west 2 | west moved 2 slot=f only=east", ""),
        (BOTH, "", "east 2; west 2 | west moved 2 slot=f only=east", "forget west"),
    ]);
}

#[test]
fn a_rotation_reaches_every_copy_and_mark() {
    const MARKS: &str = "| east moved 1 slot=f only=east; west moved 1 slot=f only=east";
    let outside = format!("east 1 old-key; west 1 {MARKS}");
    #[rustfmt::skip]
    let table = [
        (DEFAULTS, "", "east 1 old-key", "reseal east"),
        (TO_WEST, "", &outside, "reseal east"),
        (DEFAULTS, "", "west 1; east 2 tenant old-key", "reseal east"),
        (DEFAULTS, "west:stale", "| east removed 2 old-key", "resign-mark east"),
        (DEFAULTS, "west:stale", "east 1", ""),
    ];
    assert_repairs(&table);
    for (routing, doubts, seen, _) in table {
        let mut scenario = Scenario::new(routing);
        assert!(
            !KeyUse::of_old_keys(scenario.know(doubts).see(seen).evidence()).is_over(),
            "{seen}"
        );
    }
    assert!(KeyUse::of_old_keys(Scenario::new(DEFAULTS).see("east 1").evidence()).is_over());
}

#[test]
fn a_moved_function_gets_the_replicas_that_it_had() {
    for (seen, expected) in [
        ("east 1 x10; west 2", Some(10)),
        ("east 1; faasd 1; west 2", None),
        ("east 1 x10; west 2 x3", None),
        ("east 1 x1000000; west 2", Some(20)),
    ] {
        let mut scenario = Scenario::new(TO_WEST);
        let revision = &scenario.see(seen).function().unwrap().revisions[0];
        let snapshot = Scenario::new(TO_WEST).snapshot;
        let scalings = handover::scalings(&snapshot, revision, &["west".into()]);
        assert_eq!(scalings.first().map(|(_, count)| *count), expected, "{seen}");
    }
}

#[test]
fn a_second_look_writes_again_only_what_a_race_has_undone() {
    for (doubts, seen, is_recent, expected) in [
        ("", "east 2", true, "intact"),
        ("", "east 1", true, "undone"),
        ("", "east 1", false, "undone"),
        ("", "", true, "undone"),
        ("", "", false, "over"),
        ("", "| west removed 3", true, "over"),
        ("", "west 3", true, "over"),
        ("east:stale", "", true, "unseen"),
        ("east:secrets-stale", "", true, "unseen"),
    ] {
        let mut scenario = Scenario::new(DEFAULTS);
        scenario.know(doubts).see(seen);
        let generation = Generation { millis: 2, write: 0 };
        let deployed =
            Deployed { id: &id(), slot: "f", generation, backends: &["east".into()], is_recent };
        let look = second_look::of(scenario.evidence(), scenario.function(), deployed);
        let lists = [("intact", look.intact), ("undone", look.undone), ("unseen", look.unseen)];
        let found = lists.into_iter().find(|(_, list)| !list.is_empty());
        assert_eq!(found.map_or("over", |(name, _)| name), expected, "[{doubts}] {seen}");
    }
}
