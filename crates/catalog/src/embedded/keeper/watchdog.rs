//! Noticing a disk that hangs. Nothing here waits for one.
//!
//! | What hangs | Then |
//! |---|---|
//! | A member, while another answers | The log goes on without it. If the index is there too, it moves |
//! | Every member | Calls fail at once until one answers |
//! | The index | The same. If that lasts, and a member is on another disk, it moves |

use std::time::Duration;

use crate::embedded::log::Log;
use crate::embedded::log::disks::hung;
use crate::embedded::session::Session;
use crate::embedded::vitals::{Blame, PULSES};

/// An index that is merely slow isn't worth a rebuild.
const INDEX_PATIENCE_FACTOR: u32 = 3;

/// Returns when the session ends.
pub async fn watch(session: &Session) {
    let (patience, tick) = (session.disks.limits.patience, session.disks.limits.tick());
    let mut works = [(None, Duration::ZERO); PULSES];
    while tokio::time::timeout(tick, session.vitals.ended()).await.is_err() {
        for (pulse, (work, waited)) in session.vitals.pulses.iter().zip(&mut works) {
            let before = std::mem::replace(work, pulse.work());
            *waited = if before.is_some() && before == *work { *waited + tick } else { Duration::ZERO };
        }
        let waited = works.iter().map(|(_, waited)| *waited).max().unwrap_or_default();
        let log = session.log.get();
        if waited >= patience * INDEX_PATIENCE_FACTOR
            && log.is_some_and(|log| has_member_elsewhere(session, log))
        {
            session.vitals.end_by(Blame::Hang, hung().to_string());
        }
        let log_hangs = log.is_some_and(|log| watch_replicas(session, log, tick));
        session.vitals.set_stalled(log_hangs || waited >= patience);
        if let Some(damage) = session.index.damage() {
            session.note_damage(damage);
        }
    }
}

pub fn has_member_elsewhere(session: &Session, log: &Log) -> bool {
    log.members().iter().any(|member| member.home != session.place.home())
}

/// Says whether the log waits for a member that it can't do without.
fn watch_replicas(session: &Session, log: &Log, tick: Duration) -> bool {
    let (patience, members, learners) = (session.disks.limits.patience, log.members(), log.learners());
    members.iter().chain(&learners).for_each(|replica| replica.add_to_wait(tick));
    let another_answers = members.iter().any(|it| it.fault().is_none() && it.waited() < patience / 2);
    let dispensable = learners.iter().chain(members.iter().filter(|_| another_answers));
    for replica in dispensable.filter(|it| it.waited() >= patience && it.fault().is_none()) {
        session.disks.note_hung(&replica.home, replica.life());
        if replica.home == session.place.home() && another_answers {
            session.vitals.end_by(Blame::Hang, hung().to_string());
        }
        replica.fail(&hung());
    }
    members.iter().any(|member| member.fault().is_none() && member.waited() >= patience)
}
