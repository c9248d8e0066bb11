//! Judges the backends after healing, by what users were told.

use super::operation::{Ending, Operation};
use super::routing_file::{BACKENDS, EAST, File, INTERVAL, NORTH, Name, WEST, WITH_REVISIONS};
use super::world::State;

/// The deploy that each backend holds under one name.
type Holdings = [Option<usize>; 3];

pub fn check(state: &mut State, function: Name, file: &File) {
    let verdict = Verdict { state, file, function };
    let result = if function == WITH_REVISIONS { verdict.revisions() } else { verdict.single() };
    if let Err(kind) = result.and_then(|()| verdict.marks()) {
        let copies = state.copies(function);
        let copies: Vec<_> = copies.map(|(at, _, pod)| (BACKENDS[at], pod.deploy)).collect();
        state.violate(kind, format!("{} is left as {copies:?}", function.id()));
    }
}

struct Verdict<'a> {
    state: &'a State,
    file: &'a File,
    function: Name,
}

impl Verdict<'_> {
    fn operations(&self) -> impl Iterator<Item = &Operation> {
        let all = self.state.operations.iter();
        all.filter(|operation| operation.function == self.function && operation.may_take_effect())
    }

    /// Whether a tenant and the admin have both had a hand in it. Then a conflict may rightly stay.
    fn is_shared(&self) -> bool {
        self.operations().any(|operation| operation.is_tenants)
            && self.operations().any(|operation| !operation.is_tenants)
    }

    fn holdings(&self, is_counted: impl Fn(usize) -> bool) -> Holdings {
        let mut holdings = Holdings::default();
        for (backend, _, pod) in self.state.copies(self.function) {
            if is_counted(pod.deploy) {
                holdings[backend] = Some(pod.deploy);
            }
        }
        holdings
    }

    /// The stated limit: a deploy that a repair has raced depends on its second look. That comes
    /// before the answer only if the drift could be seen, and then covers one interval.
    fn is_assured(&self, operation: &Operation) -> bool {
        let was_disturbed =
            self.state.federators[operation.federator].last_trouble >= operation.began;
        let is_excused = operation.raced.zip(operation.landed).is_some_and(|(raced, landed)| {
            let was_covered = operation.began_calmly && raced < landed + INTERVAL;
            was_disturbed && !was_covered
        });
        operation.ending() == Some(Ending::Accepted) && !is_excused
    }

    fn is_outdone(&self, operation: &Operation, by: impl Fn(&Operation) -> bool) -> bool {
        self.operations()
            .any(|later| operation.is_before(later) && self.is_assured(later) && by(later))
    }

    /// Something that a removal has covered is still there.
    fn revival(&self) -> Result<(), &'static str> {
        for (backend, _, pod) in self.state.copies(self.function) {
            let deploy = &self.state.operations[pod.deploy];
            let removes = |later: &Operation| {
                let is_in_reach =
                    later.may_use(backend) && (!later.is_tenants || deploy.is_tenants);
                !later.is_deploy() && later.bears_on(deploy) && is_in_reach
            };
            if self.is_outdone(deploy, removes) {
                return Err("a removed function is still there");
            }
        }
        Ok(())
    }

    fn single(&self) -> Result<(), &'static str> {
        self.revival()?;
        let holdings = self.holdings(|_| true);
        let is_empty = holdings.iter().all(Option::is_none);
        if self.is_shared() {
            return Ok(());
        }
        let mut last = self.operations().filter(|operation| !self.is_outdone(operation, |_| true));
        if is_empty {
            let may_be_gone = last.any(|operation| !operation.is_deploy());
            let was_there = self.operations().any(|operation| self.is_assured(operation));
            return if may_be_gone || !was_there {
                Ok(())
            } else {
                Err("an accepted deploy is lost")
            };
        }
        let held: Vec<&Operation> =
            last.filter(|operation| holdings.contains(&Some(operation.index))).collect();
        let [deploy, ..] = held[..] else { return Err("an accepted deploy is undone") };
        if holdings.iter().flatten().any(|index| *index != deploy.index) {
            return Err("a stale image is left behind");
        }
        self.placement(deploy, &holdings)
    }

    fn revisions(&self) -> Result<(), &'static str> {
        self.revival()?;
        if self.is_shared() {
            return Ok(());
        }
        for deploy in self.operations().filter(|operation| operation.is_deploy()) {
            let holdings = self.holdings(|index| index == deploy.index);

            let may_be_gone = !self.is_assured(deploy)
                || self.state.successors(deploy).next().is_some()
                || self.state.may_expire(deploy);
            if holdings.iter().any(Option::is_some) {
                self.placement(deploy, &holdings)?;
            } else if !may_be_gone {
                return Err("an accepted deploy is lost");
            }
        }
        Ok(())
    }

    fn placement(&self, deploy: &Operation, holdings: &Holdings) -> Result<(), &'static str> {
        let route = &self.file.route;
        let fence = deploy.fence(route);
        let wanted = route.copies.unwrap_or(fence.len()).min(fence.len());
        let inside = fence.iter().filter(|backend| holdings[**backend].is_some()).count();
        let region = (self.file.region > 0).then(|| self.file.region.to_string());
        let mut on_west = self
            .state
            .copies(self.function)
            .filter(|copy| copy.0 == WEST && copy.2.deploy == deploy.index);
        if fence.contains(&WEST) && inside <= wanted && on_west.any(|copy| copy.2.region != region)
        {
            return Err("a copy lacks its backend's overrides");
        }
        let may_be_full = route.limits_north && fence.contains(&NORTH) && holdings[NORTH].is_none();
        if inside + usize::from(may_be_full && wanted == fence.len()) < wanted {
            Err("a wanted copy is missing")
        } else if route.prunes
            && inside > 0
            && holdings.iter().flatten().count() > inside.min(wanted)
        {
            Err("an unwanted copy is not pruned")
        } else if deploy.is_tenants
            && holdings.iter().flatten().count() > usize::from(holdings[EAST].is_some())
        {
            Err("a user's code is outside their grant")
        } else {
            Ok(())
        }
    }

    /// The marks of releases and expiries stay with their function. A move's mark stays only beside a copy that is
    /// outside its fence.
    fn marks(&self) -> Result<(), &'static str> {
        let is_outside = |backend: usize, deploy: usize| {
            !self.state.operations[deploy].fence(&self.file.route).contains(&backend)
        };
        let mut copies = self.state.copies(self.function);
        let may_stay =
            self.is_shared() || copies.any(|(backend, _, pod)| is_outside(backend, pod.deploy));
        let clusters = self.state.clusters.iter();
        let mut left = clusters
            .flat_map(|cluster| cluster.namespaces[self.function.namespace].secrets.keys())
            .filter(|name| name.contains(&format!(".{}.", self.function.name)));
        let has_copies = self.state.copies(self.function).next().is_some();
        let is_rightly_left = |name: &String| {
            let stays_with_function = name.contains(".v3.") || name.contains(".expired.");
            (name.contains(".moved.") && may_stay) || (stays_with_function && has_copies)
        };
        if left.all(is_rightly_left) { Ok(()) } else { Err("a mark is left") }
    }
}
