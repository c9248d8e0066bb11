//! What a team's file or objects do to its routes. A bad version leaves the last good one in force.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{Diagnostic, shown};
use super::load::UPLOAD;
use super::route_object::{Listing, Past, RouteObject};
use super::sources::ReadError;
use super::validate::MAX_TEAM_ROUTES;
use super::{ConfigError, encoding, format, validate};
use crate::config::{Config, RouteSet, Team, Verdict};

impl Team {
    /// This team with the routes that it had in force under `before`, and with no verdicts yet.
    pub(super) fn after(&self, before: Option<&Config>) -> Self {
        let earlier = before.and_then(|before| before.team(self.name()));
        Self {
            sets: earlier.map(|team| team.sets.clone()).unwrap_or_default(),
            is_known: earlier.is_some_and(|team| team.is_known),
            ..Self::unread(self.user.clone(), self.source.clone())
        }
    }

    /// Puts the team's file in force if it is good, and records the verdict. Errors call the file
    /// `name`.
    pub(super) fn take_file(
        &mut self,
        main: &Config,
        name: &str,
        content: Result<&[u8], ReadError>,
    ) {
        let content = content.map_err(|error| Diagnostic::new(format!("cannot read it: {error}")));
        let set = content
            .and_then(encoding::decode)
            .and_then(|text| self.compile(main, "", 0, text.into(), self.set("")));
        let refusal = match set {
            Ok(set) => {
                self.sets = vec![set];
                self.is_known = true;
                None
            }
            Err(diagnostic) => Some(diagnostic.within(name).to_string()),
        };
        self.verdicts = [("".into(), Verdict { refusal, ..Verdict::default() })].into();
    }

    /// Does the same for each of the team's objects. Until they have been listed, the routes stay
    /// as they are.
    pub(super) fn take_objects(
        &mut self,
        main: &Config,
        Listing { objects, trouble }: Listing<RouteObject>,
    ) {
        self.trouble = trouble;
        let Some(objects) = objects else { return };
        let earlier: BTreeMap<_, _> =
            self.sets.drain(..).map(|set| (set.name.clone(), set)).collect();
        for (name, object) in objects {
            let (set, verdict) = self.judge(main, &name, object, earlier.get(&name));
            if let Some(set) = set {
                self.sets.push(set);
            }
            self.verdicts.insert(name, verdict);
        }
        self.sets.sort_by_cached_key(|set| set.order());
        self.is_known = self.verdicts.values().all(|verdict| !verdict.is_lost);
    }

    /// The version of an object that is to be in force, if any, and the verdict on its latest
    /// version.
    ///
    /// If the latest version is refused, the last good one is the newer of `earlier`, which this
    /// federator has in force, and the version that the object's status records.
    fn judge(
        &self,
        main: &Config,
        name: &str,
        object: RouteObject,
        earlier: Option<&Arc<RouteSet>>,
    ) -> (Option<Arc<RouteSet>>, Verdict) {
        let RouteObject { uid, generation, spec, past } = object;
        let accepted = Verdict { uid, generation, refusal: None, is_lost: false };
        // Only the latest spec gets these two checks. The recorded one may predate them.
        let latest = self.compile(main, name, generation, spec.clone(), earlier).and_then(|set| {
            format::refuse_if_rewritten(&spec)?;
            validate::check_has_effect(&set)?;
            Ok(set)
        });
        let refusal = match latest {
            Ok(set) => return (Some(set), accepted),
            Err(diagnostic) => Some(diagnostic.cause),
        };
        let recorded = match &past {
            Past::Accepted { generation, spec } => {
                self.compile(main, name, *generation, spec.clone(), earlier).ok()
            }
            Past::Unrecorded | Past::NeverAccepted => None,
        };
        let last_good =
            earlier.cloned().into_iter().chain(recorded).max_by_key(|set| set.generation);
        let is_lost = last_good.is_none() && past != Past::NeverAccepted && !self.is_known;
        (last_good, Verdict { refusal, is_lost, ..accepted })
    }

    /// Parses and validates an object's text, or the file's if `name` is empty. It returns
    /// `earlier` if nothing has changed.
    fn compile(
        &self,
        main: &Config,
        name: &str,
        generation: i64,
        text: Arc<str>,
        earlier: Option<&Arc<RouteSet>>,
    ) -> Result<Arc<RouteSet>, Diagnostic> {
        let basis = (text, main.hash.clone());
        if let Some(set) = earlier.filter(|set| set.basis == basis && set.generation == generation)
        {
            return Ok(set.clone());
        }
        let raw = if name.is_empty() {
            format::team_file(&basis.0)?
        } else {
            format::route_object(name, &basis.0)?
        };
        Ok(Arc::new(RouteSet { basis, generation, ..validate::route_set(raw, main, &self.user)? }))
    }
}

impl Config {
    /// For a preview of a main file, which opens no team's source: the teams keep what they have.
    pub fn with_teams_of(mut self, before: &Self) -> Self {
        for named in std::mem::take(&mut self.teams) {
            let mut team = named.after(Some(before));
            let name = team.name().clone();
            if !team.is_known {
                self.warnings.push(format!("the plan assumes that team {name} has no routes"));
            }
            let refusal = |set: &Arc<RouteSet>| {
                team.compile(&self, &set.name, 0, set.basis.0.clone(), None).err()
            };
            if let Some(Diagnostic { cause, .. }) = team.sets.iter().find_map(refusal) {
                self.warnings.push(format!(
                    "the routes of team {name} would be refused, and so be unknown after a \
                     restart: {cause}"
                ));
            }
            team.is_known = true;
            self.teams.push(team);
        }
        self
    }

    /// For a preview of a team's file, or of the manifests of all its objects.
    pub fn with_upload_of(&self, team: &Team, bytes: &[u8]) -> Result<Self, ConfigError> {
        let sets =
            self.uploaded_sets(team, bytes).map_err(|diagnostic| diagnostic.within(UPLOAD))?;
        let mut config = Self {
            warnings: sets.iter().flat_map(|set| set.warnings.clone()).collect(),
            ..self.clone()
        };
        if let Some(previewed) = config.teams.iter_mut().find(|other| other.name() == team.name()) {
            previewed.sets = sets;
            previewed.is_known = true;
        }
        Ok(config)
    }

    /// Validates a team's upload against this main file. The sets are in the order that they apply.
    fn uploaded_sets(&self, team: &Team, bytes: &[u8]) -> Result<Vec<Arc<RouteSet>>, Diagnostic> {
        let text = encoding::decode(bytes)?;
        let raw_sets = format::team_upload(&text)?;
        if raw_sets.len() > MAX_TEAM_ROUTES {
            return Err(Diagnostic::new(format!("a team may have {MAX_TEAM_ROUTES} objects")));
        }
        let mut sets: Vec<Arc<RouteSet>> = Vec::new();
        for raw in raw_sets {
            if sets.iter().any(|earlier| *earlier.name == raw.name) {
                return Err(Diagnostic::new(format!("two objects are named {}", shown(&raw.name))));
            }
            let set = validate::route_set(raw, self, &team.user)?;
            validate::check_has_effect(&set)?;
            sets.push(Arc::new(set));
        }
        sets.sort_by_cached_key(|set| set.order());
        Ok(sets)
    }
}
