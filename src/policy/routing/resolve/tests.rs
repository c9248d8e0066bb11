//! Properties of resolution, over functions with any mix of revisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config as Cases, RngSeed};

use super::{Found, Unknown, draw, locate, select};
use crate::model::{
    BackendNamespace, Evidence, Generation, Instance, Keyring, Observations, Snapshot, Stamp, tag,
};
use crate::openfaas::path::CallPath;
use crate::openfaas::{Deployment, FunctionId, FunctionStatus, STOCK_NAMESPACE, annotation};
use crate::policy::tests::Scenario;
use crate::policy::{derive, revisions};

/// The stable ones come first, in rising order, so that the tests need not parse a version.
#[rustfmt::skip]
const TAGS: [&str; 13] = [
    "0.6.0", "0.6.1", "0.10.0", "v1.2", "1.9.0", "1.10.0", "v2",
    "latest", "2.0.0-rc1", "v3.2.2-17-g98f8c58", "1234567", "Feature_X", "main",
];
const STABLE: usize = 7;

#[derive(Clone, Debug)]
struct Deployed {
    tag: &'static str,
    is_ready: bool,
    canary: Option<u8>,
    is_aliased: bool,
}

impl Deployed {
    fn height(&self) -> Option<usize> {
        TAGS[..STABLE].iter().position(|tag| *tag == self.tag)
    }

    fn instance(&self, millis: u64) -> Arc<Instance> {
        let stamp = Stamp {
            revision: Some(self.tag.into()),

            backends: vec!["east".into()],
            ..Stamp::new(
                &FunctionId::new(STOCK_NAMESPACE, "derek"),
                "admin".into(),
                Generation { millis, write: 0 },
            )
        };
        let keys = Keyring::derive(&[crate::config::Secret::new("key")]).unwrap();
        let mut request = Deployment::default();
        let annotations = &mut request.annotations;
        annotations.extend(self.canary.map(|share| (annotation::CANARY.into(), share.to_string())));
        annotations.extend(self.is_aliased.then(|| (annotation::ALIAS.into(), "stable".into())));
        let mut annotations = stamp.write(&request, &keys).unwrap();
        annotations.extend(request.annotations);
        let status = FunctionStatus {
            name: stamp.slot().name.to_string(),
            annotations,
            replicas: 1,
            available_replicas: self.is_ready.into(),
            ..FunctionStatus::default()
        };
        let at = BackendNamespace {
            backend: "east".into(),
            namespace: stamp.namespace,
            own_namespace: None,
        };
        Arc::new(Instance::read(&at, status, &keys, None))
    }
}

/// Revisions in the order of their deploys.
fn histories() -> impl Strategy<Value = Vec<Deployed>> {
    let traits =
        (prop::bool::weighted(0.75), prop::option::weighted(0.2, 0..=100_u8), any::<bool>());
    let tags = prop::sample::subsequence(TAGS.to_vec(), 1..=6).prop_shuffle();
    (tags, prop::collection::vec(traits, 6)).prop_map(|(tags, traits)| {
        let deployed =
            |(tag, (is_ready, canary, is_aliased))| Deployed { tag, is_ready, canary, is_aliased };
        tags.into_iter().zip(traits).map(deployed).collect()
    })
}

/// `seed` decides the order in which the backend lists them.
fn snapshot(history: &[Deployed], release: &str, seed: u64) -> Snapshot {
    let mut slots: Vec<_> =
        history.iter().zip(1..).map(|(one, millis)| vec![one.instance(millis)]).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut slots);
    let id = FunctionId::new(STOCK_NAMESPACE, "derek");
    let mut snapshot = Scenario::new(&format!("releases: {{derek: {{{release}}}}}")).snapshot;
    let observations =
        Observations { id: id.clone(), slots, marks: Vec::new(), decided: Vec::new() };
    let function =
        derive::derive(Evidence::of(&snapshot), observations, &derive::Memory::of(&snapshot, &id));
    snapshot.set(id, function, true);
    snapshot
}

/// Each revision that a URL reaches, with its percentage.
fn reach(snapshot: &Snapshot, url: &str) -> Result<BTreeMap<String, f64>, Unknown> {
    let Found { function, revision } = locate(snapshot, &CallPath::parse(url).unwrap())?;
    let split = select(snapshot, function, revision)?;
    let entry = |(position, _): &(usize, u64)| {
        let tag = function.revisions[*position].tag.as_deref().unwrap();
        (tag.to_owned(), split.percent_of(*position))
    };
    Ok(split.iter().map(entry).collect())
}

fn only(one: &Deployed) -> BTreeMap<String, f64> {
    [(one.tag.to_owned(), 100.0)].into()
}

fn settled(history: Vec<Deployed>) -> Vec<Deployed> {
    history.into_iter().map(|one| Deployed { is_ready: true, canary: None, ..one }).collect()
}

proptest! {
    #![proptest_config(Cases {
        cases: 128,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Cases::default()
    })]

    #[test]
    fn a_tag_reaches_its_own_revision_or_nothing(history in histories()) {
        let snapshot = snapshot(&history, "", 0);
        // `v1.2` and `v2` are ranges too, but of no other tag here.
        for tag in TAGS {
            let expected = history.iter().find(|one| one.tag == tag).map(only);
            for url in [
                format!("/function/derek-{tag}"),
                format!("/async-function/derek-{tag}.openfaas-fn/path"),
                format!("/release/derek/{tag}/path"),
                format!("/async-release/derek.openfaas-fn/{tag}"),
            ] {
                prop_assert_eq!(reach(&snapshot, &url).ok(), expected.clone(), "{}", url);
            }
        }
    }

    #[test]
    fn current_is_the_highest_stable_or_a_later_latest_else_dev(history in histories()) {
        let history = settled(history);
        let numbered = || history.iter().enumerate();
        let highest = numbered().filter(|(_, one)| one.height().is_some()).max_by_key(|(_, one)| one.height());
        let latest = numbered().find(|(_, one)| one.tag == tag::LATEST);
        let last = highest.into_iter().chain(latest).max_by_key(|(order, _)| *order);
        let expected = last.map(|(_, one)| one).or(history.last()).map(only);
        prop_assert_eq!(reach(&snapshot(&history, "", 0), "/function/derek").ok(), expected);
    }

    #[test]
    fn ranges_dev_and_aliases_reach_the_best_of_their_kind(history in histories()) {
        let history = settled(history);
        let snapshot = snapshot(&history, "", 0);
        let highest = |range: &[&str]| {
            history.iter().filter(|one| range.contains(&one.tag)).max_by_key(|one| one.height())
        };
        for (name, expected) in [
            ("0.6", highest(&TAGS[..2])),
            ("0", highest(&TAGS[..3])),
            ("v1", highest(&TAGS[3..6])),
            ("2", highest(&["v2"])),
            ("3", None),
            ("dev", history.iter().rfind(|one| TAGS[STABLE + 1..].contains(&one.tag))),
            ("stable", history.iter().rfind(|one| one.is_aliased)),
        ] {
            let reached = reach(&snapshot, &format!("/release/derek/{name}/")).ok();
            prop_assert_eq!(reached, expected.map(only), "{}", name);
        }
    }

    #[test]
    fn falling_back_goes_to_a_share_or_backwards(history in histories()) {
        let current = |history: &[Deployed]| reach(&snapshot(history, "", 0), "/function/derek").unwrap();
        let all_ready: Vec<_> = history.iter().map(|one| Deployed { is_ready: true, ..one.clone() }).collect();
        let wanted = current(&all_ready);
        let without_shares = all_ready.iter().map(|one| Deployed { canary: one.canary.map(|_| 0), ..one.clone() });
        let base = current(&without_shares.collect::<Vec<_>>()).into_keys().next().unwrap();
        let earlier = history.iter().take_while(|one| one.tag != base).filter(|one| one.canary.is_none());
        let with_share = history.iter().filter(|one| one.tag == base || wanted.contains_key(one.tag));
        let allowed: Vec<&str> = with_share.chain(earlier).filter(|one| one.is_ready).map(|one| one.tag).collect();

        let reached = current(&history);
        if allowed.is_empty() {
            prop_assert_eq!(Vec::from_iter(reached.into_keys()), [base]);
        } else {
            prop_assert!(reached.keys().all(|tag| allowed.contains(&tag.as_str())));
        }
    }

    #[test]
    fn a_canary_takes_its_share_from_the_revision_that_was_current(
        history in histories(),
        share in 0..=100_u8,
    ) {
        let mut history = settled(history);
        let before = reach(&snapshot(&history, "", 0), "/function/derek").unwrap();
        let base = before.into_keys().next().unwrap();
        history.push(Deployed { tag: "9.0.0", is_ready: true, canary: Some(share), is_aliased: false });
        let snapshot = snapshot(&history, "", 0);
        let shares = [(base.clone(), f64::from(100 - share)), ("9.0.0".into(), f64::from(share))];
        let expected = shares.into_iter().filter(|(_, share)| *share > 0.0).collect();
        prop_assert_eq!(reach(&snapshot, "/function/derek"), Ok(expected));

        let function = snapshot.function(STOCK_NAMESPACE, "derek").unwrap();
        let position = function.revisions.iter().position(|one| one.tag.as_deref() == Some(&base));
        prop_assert!(revisions::in_use(&snapshot.config, function)[position.unwrap()]);
    }

    #[test]
    fn a_pinned_alias_reaches_only_what_it_names(history in histories()) {
        let snapshot = snapshot(&history, "aliases: {stable: {0.6.0: 3, main: 1, v2: 0}}", 0);
        let named: Vec<&str> =
            history.iter().map(|one| one.tag).filter(|tag| ["0.6.0", "main"].contains(tag)).collect();
        match reach(&snapshot, "/release/derek/stable/") {
            Ok(reached) => prop_assert!(reached.keys().all(|tag| named.contains(&tag.as_str()))),
            Err(error) => {
                let is_reported = matches!(error, Unknown::Pin { .. });
                prop_assert!(is_reported && named.is_empty());
            }
        }
    }

    #[test]
    fn the_order_of_a_listing_changes_no_url(history in histories(), seed in any::<u64>()) {
        let (one, other) = (snapshot(&history, "", 0), snapshot(&history, "", seed));
        for name in TAGS.into_iter().chain(["current", "dev", "stable", "0", "0.6", "v1"]) {
            let url = format!("/release/derek/{name}/");
            prop_assert_eq!(reach(&one, &url), reach(&other, &url));
        }
    }

    #[test]
    fn draws_follow_the_weights(first in 0..1000_u32, second in 1..1000_u32, seed in any::<u64>()) {
        const DRAWS: u32 = 10_000;
        let history = [TAGS[0], TAGS[1]]
            .map(|tag| Deployed { tag, is_ready: true, canary: None, is_aliased: false });
        let snapshot = snapshot(&history, &format!("current: {{0.6.0: {first}, 0.6.1: {second}}}"), 0);
        let function = snapshot.function(STOCK_NAMESPACE, "derek").unwrap();
        let mut random = fastrand::Rng::with_seed(seed);
        let drawn = (0..DRAWS).map(|_| draw(&function.table.current, &mut random));
        let hits = drawn.filter(|one| function.revisions[one.unwrap()].tag.as_deref() == Some(TAGS[0])).count();
        let error = hits as f64 / f64::from(DRAWS) - f64::from(first) / f64::from(first + second);
        prop_assert!(error.abs() < 0.02, "off by {}", error);
    }
}
