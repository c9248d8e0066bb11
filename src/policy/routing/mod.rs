//! Where a call goes: from its URL to a revision, and on to the copies in order.

pub mod absence;
pub mod describe;
pub mod pick;
pub mod rank;
pub mod reach;
pub mod reasons;
pub mod repeat;
pub mod resolve;
pub mod rules;
pub mod steer;
