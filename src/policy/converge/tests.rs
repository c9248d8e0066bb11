//! Which repairs are planned, case by case.

use super::second_look::{self, Deployed};
use super::{KeyUse, handover};
use crate::model::Generation;
use crate::policy::tests::{Scenario, id};

const DEFAULTS: &str = "";
const BOTH: &str = "routes: [{backends: [east, west]}]";
const TO_WEST: &str = "routes: [{backends: [west]}]";
const KEEP_TWO: &str = "routes: [{keep_revisions: 2}]";

/// Each row is a name, the routing file, what is not known, what the backends show, and the
/// repairs to expect.
#[track_caller]
fn assert_repairs(table: &[(&str, &str, &str, &str, &str)]) {
    for (case, routing, doubts, seen, expected) in table {
        let repairs = Scenario::new(routing).know(doubts).see(seen).repairs();
        assert_eq!(repairs, *expected, "{case}: {routing} [{doubts}] {seen}");
    }
}

#[test]
fn repairs_wait_for_what_is_unknown() {
    #[rustfmt::skip]
    assert_repairs(&[
        ("all is known", BOTH, "", "west 1 for=east,west", "create east"),
        ("the backend that lacks a copy is stale", BOTH, "east:stale", "west 1 for=east,west", ""),
        ("the only holder is stale", BOTH, "west:stale", "west 1 for=east,west", ""),
        ("secrets were never listed", BOTH, "east:secrets-unread", "west 1 for=east,west", ""),
        ("the listing of secrets is stale", BOTH, "east:secrets-stale", "west 1 for=east,west", ""),
        ("an unrelated backend delays nothing",
            BOTH, "faasd:unread", "west 1 for=east,west", "create east"),
        ("the copy was removed from one backend",
            BOTH, "", "west 1 for=east,west | east removed 2 only=east", "forget east"),
    ]);
}

#[test]
fn a_copy_goes_only_for_one_that_is_ready() {
    const MARKS: &str = "| east moved 2 slot=f only=east; west moved 2 slot=f only=east";
    #[rustfmt::skip]
    assert_repairs(&[
        ("the new copy is ready",
            DEFAULTS, "", "east 1; west 2 on=west",
            "retire east, store-mark east, store-mark west"),
        ("the move's marks are stored",
            DEFAULTS, "", &format!("east 1; west 2 on=west {MARKS}"), "retire east"),
        ("the new copy is starting",
            DEFAULTS, "", &format!("east 1; west 2 on=west starting {MARKS}"), ""),
        ("the new copy's backend is stale", DEFAULTS, "west:stale", "east 1; west 2 on=west", ""),
        ("the new copy is cold", DEFAULTS, "", "east 1; west 2 on=west cold", "wake west"),
        ("the new copy is dead on faasd", DEFAULTS, "", "east 1; faasd 2 on=faasd cold", ""),
        // Old code is never left behind, even where a route has changed and nothing is pruned.
        ("a route has changed",
            TO_WEST, "", &format!("east 1; west 2 for=east,west {MARKS}"), "retire east"),
        ("the new copy's owner may not use the old backend",
            DEFAULTS, "", "west 1; east 2 tenant", ""),
    ]);
}

#[test]
fn a_deploy_goes_back_to_a_backend_only_if_that_held_the_function() {
    const ONE_COPY: &str = "routes: [{backends: [east, west], copies: 1}]";
    #[rustfmt::skip]
    assert_repairs(&[
        ("the silent backend held nothing", ONE_COPY, "", "east 2 returns=west", ""),
        ("the silent backend held the function",
            ONE_COPY, "", "east 2 returns=west; west 1", "update west"),
        ("the deploy returns nowhere", ONE_COPY, "", "east 2; west 1", "retire west"),
    ]);
}

#[test]
fn a_revision_expires_only_behind_one_that_is_ready() {
    #[rustfmt::skip]
    assert_repairs(&[
        ("three revisions are ready",
            KEEP_TWO, "", "east 1 tag=1.0; east 2 tag=1.1; east 3 tag=1.2", "expire east"),
        ("an unrelated backend is stale",
            KEEP_TWO, "west:stale", "east 1 tag=1.0; east 2 tag=1.1; east 3 tag=1.2",
            "expire east"),
        ("a holder is stale",
            KEEP_TWO, "west:stale", "east 1 tag=1.0; east 2 tag=1.1; west 3 tag=1.2", ""),
        ("no revision is ready",
            KEEP_TWO, "", "east 1 tag=1.0 starting; east 2 tag=1.1 starting; east 3 tag=1.2 starting",
            ""),
        ("the later revisions are cold",
            KEEP_TWO, "", "east 1 tag=1.0; east 2 tag=1.1 cold; east 3 tag=1.2 cold", ""),
        ("only a canary is ready",
            KEEP_TWO, "", "east 1 tag=1.0 starting; east 2 tag=1.1 starting; east 3 tag=1.2 canary=0",
            ""),
        ("the oldest revision was a canary",
            KEEP_TWO, "", "east 1 tag=1.0 canary=9; east 2 tag=1.1; east 3 tag=1.2", "expire east"),
    ]);
}

#[test]
fn marks_spread_replace_each_other_and_go() {
    #[rustfmt::skip]
    assert_repairs(&[
        ("a tombstone covers a copy",
            DEFAULTS, "", "west 1 | east removed 2",
            "erase west, store-mark faasd, store-mark west"),
        ("a tombstone covers nothing", DEFAULTS, "", "| east removed 2", "forget east"),
        ("a stale backend may need the tombstone", DEFAULTS, "west:stale", "| east removed 2", ""),
        ("the tombstone does not reach the unread backend",
            DEFAULTS, "west:unread", "| east removed 2 only=east", "forget east"),
        ("a later tombstone is on the same backend",
            DEFAULTS, "west:stale", "| east removed 2; east removed 3", "drop-mark east"),
        ("a later tombstone is on another backend",
            DEFAULTS, "west:stale", "| east removed 2; faasd removed 3", "store-mark east"),
        ("a tombstone replaces a move",
            DEFAULTS, "west:stale", "| east moved 1 slot=f only=west; east removed 3",
            "drop-mark east"),
        ("the move has ended",
            DEFAULTS, "", "west 2 | west moved 2 slot=f only=east", "drop-mark west"),
        ("the backend that was left is stale",
            DEFAULTS, "east:stale", "west 2 | west moved 2 slot=f only=east", ""),
        ("the backend that was left is wanted again",
            BOTH, "", "east 2; west 2 | west moved 2 slot=f only=east", "forget west"),
    ]);
}

#[test]
fn a_tombstone_that_is_remembered_goes_to_every_backend() {
    let mut scenario = Scenario::new(DEFAULTS);
    let scenario = scenario.see("| east removed 2");
    assert_eq!(scenario.repairs_remembering_from(2), "store-mark faasd, store-mark west");
    assert_eq!(scenario.repairs_remembering_from(3), "forget east");
}

#[test]
fn a_rotation_reaches_every_copy_and_mark() {
    const MARKS: &str = "| east moved 1 slot=f only=east; west moved 1 slot=f only=east";
    let outside = format!("east 1 old-key; west 1 {MARKS}");
    #[rustfmt::skip]
    let table = [
        ("a wanted copy", DEFAULTS, "", "east 1 old-key", "reseal east"),
        ("a copy outside the fence", TO_WEST, "", &outside, "reseal east"),
        ("an intruder", DEFAULTS, "", "west 1; east 2 tenant old-key", "reseal east"),
        ("a tombstone", DEFAULTS, "west:stale", "| east removed 2 old-key", "resign-mark east"),
        ("a stale backend may need the key", DEFAULTS, "west:stale", "east 1", ""),
    ];
    assert_repairs(&table);
    for (case, routing, doubts, seen, _) in table {
        let mut scenario = Scenario::new(routing);
        assert!(
            !KeyUse::of_old_keys(scenario.know(doubts).see(seen).evidence()).is_unneeded(),
            "{case}"
        );
    }
    assert!(KeyUse::of_old_keys(Scenario::new(DEFAULTS).see("east 1").evidence()).is_unneeded());
}

#[test]
fn a_moved_function_gets_the_replicas_that_it_had() {
    for (case, seen, expected) in [
        ("ten replicas move", "east 1 x10; west 2", Some(10)),
        ("single replicas are not added up", "east 1; faasd 1; west 2", None),
        ("the new copy was scaled already", "east 1 x10; west 2 x3", None),
        ("the count is capped", "east 1 x1000000; west 2", Some(20)),
    ] {
        let mut scenario = Scenario::new(TO_WEST);
        let revision = &scenario.see(seen).function().unwrap().revisions[0];
        let snapshot = Scenario::new(TO_WEST).snapshot;
        let scalings = handover::for_move(&snapshot, revision, &["west".into()]);
        assert_eq!(scalings.first().map(|(_, count)| *count), expected, "{case}");
    }
}

#[test]
fn a_second_look_writes_again_only_what_a_race_has_undone() {
    for (case, doubts, seen, is_recent, expected) in [
        ("the copy stands", "", "east 2", true, "intact"),
        ("an earlier deploy overwrote it", "", "east 1", true, "undone"),
        ("an earlier deploy overwrote it long ago", "", "east 1", false, "undone"),
        ("the copy is lost", "", "", true, "undone"),
        ("the copy may have been removed long ago", "", "", false, "over"),
        ("a later removal", "", "| west removed 3", true, "over"),
        ("a later deploy", "", "west 3", true, "over"),
        ("the backend is stale", "east:stale", "", true, "unseen"),
        ("a tombstone may be unseen", "east:secrets-stale", "", true, "unseen"),
    ] {
        let mut scenario = Scenario::new(DEFAULTS);
        scenario.know(doubts).see(seen);
        let generation = Generation { millis: 2, write: 0 };
        let deployed =
            Deployed { id: &id(), slot: "f", generation, backends: &["east".into()], is_recent };
        let look = second_look::of(scenario.evidence(), scenario.function(), deployed);
        let lists = [("intact", look.intact), ("undone", look.undone), ("unseen", look.unseen)];
        let found = lists.into_iter().find(|(_, list)| !list.is_empty());
        assert_eq!(found.map_or("over", |(name, _)| name), expected, "{case}");
    }
}
