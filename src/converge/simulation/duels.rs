//! Races that events at random hardly ever come to. Their order is fixed, and their timing drawn.

use super::operation::{Action, LANDING, Operation};
use super::random::{chance, some_of, up_to};
use super::routing_file::{BACKENDS, INTERVAL, NORTH, Name, SETTLE, WEST};
use super::run::Run;
use super::theme::Duel;
use super::world::{CALM, State};

impl Run {
    pub async fn duel(&mut self, duel: Duel) {
        let function = self.functions[0];
        self.pass(CALM + INTERVAL, false).await;
        match duel {
            Duel::Repair => self.race_a_repair(function).await,
            Duel::Intruder => self.intrude(function).await,
            Duel::Sleeper => self.sleep_through_a_removal(function).await,
        }
    }

    /// A deploy races a repair, and its federator dies as soon as it has answered.
    async fn race_a_repair(&mut self, function: Name) {
        self.edit_file(function, 0);
        self.load(1);
        self.pass(SETTLE - INTERVAL, false).await;
        for _ in 0..fastrand::usize(1..=3) {
            self.pass(SETTLE * 2, true).await;
        }
        self.deploy(function);
        let deploy = self.await_answer().await;
        self.crash(deploy.federator);
    }

    /// The tenant deploys, and may remove, a function whose copies a fresh federator cannot see.
    async fn intrude(&mut self, function: Name) {
        let deploy = |named| Action::Deploy {
            named,
            is_canary: false,
            is_broken: false,
            under_tag_of: None,
        };
        self.latest.route.backends = BACKENDS.to_vec();
        self.load_both();
        self.operate(function, deploy(Some(some_of(&[BACKENDS[WEST], BACKENDS[NORTH]]))), false);
        self.pass(SETTLE * 4, false).await;

        let which = fastrand::usize(..2);
        self.cut(WEST, which);
        self.cut(NORTH, which);
        self.crash(which);
        self.state(State::note_trouble);
        self.pass(up_to(SETTLE), false).await;
        self.operate(function, deploy(None), true);
        self.await_answer().await;
        self.pass(up_to(SETTLE), false).await;
        if chance(0.7) {
            self.operate(function, Action::Remove { only: None }, true);
            self.pass(up_to(SETTLE * 2), false).await;
        }
    }

    /// A federator is suspended before its second look, and the other one removes the function.
    async fn sleep_through_a_removal(&mut self, function: Name) {
        self.deploy(function);
        let deploy = self.await_answer().await;
        self.pass(up_to(INTERVAL), false).await;
        self.toggle_suspension(deploy.federator);
        self.pass(LANDING + up_to(INTERVAL), false).await;
        self.operate(function, Action::Remove { only: None }, false);
        self.pass(up_to(SETTLE * 5), false).await;
    }

    /// The last operation, once it has ended.
    async fn await_answer(&mut self) -> Operation {
        loop {
            let last = self.state(|state| state.operations.last().cloned().unwrap());
            if last.ended.is_some() {
                return last;
            }
            self.pass(INTERVAL / 20, false).await;
        }
    }
}
