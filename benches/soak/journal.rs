//! What the soak has counted, and the promises that it saw broken.

use std::collections::BTreeMap;

use parking_lot::Mutex;

const VIOLATIONS_SHOWN: usize = 20;

#[derive(Default)]
pub struct Journal {
    counts: Mutex<BTreeMap<String, u64>>,
    violations: Mutex<usize>,
}

impl Journal {
    pub fn count(&self, what: impl Into<String>) {
        *self.counts.lock().entry(what.into()).or_default() += 1;
    }

    pub fn violation(&self, what: String) {
        let mut violations = self.violations.lock();
        *violations += 1;
        if *violations <= VIOLATIONS_SHOWN {
            println!("VIOLATION at {}: {what:.1500}", jiff::Timestamp::now());
        }
    }

    pub fn is_clean(&self) -> bool {
        *self.violations.lock() == 0
    }

    pub fn print(&self) {
        for (what, count) in self.counts.lock().iter() {
            println!("{count:>9}  {what}");
        }
        println!("{:>9}  violations", self.violations.lock());
    }
}
