//! The hosts' counters, turned into a sample's columns and warnings.

use super::Halted;
use crate::host::counters::Event;
use crate::results::sample::Sample;
use crate::workload::Warning;

/// RoCE resends all that follows a lost packet, so even this little loss costs throughput.
const NOTABLE_EVENTS_PER_OP: f64 = 1e-5;
/// A timer that fires early makes a few events with no loss at all. So few count only in a sample that is tiny.
const STRAY_EVENTS: f64 = 8.0;
const STRAY_EVENTS_PER_OP: f64 = 5e-3;

/// `peers` are the ranks whose counters add up, and `ops` the operations during which they were counted.
pub fn fill(sample: &mut Sample, hosts: &[Halted], peers: &[usize], ops: f64) {
    sample.priority = hosts[0].counters.priority.map(u32::from);
    sample.counters = hosts.iter().map(|host| host.counters.moved.clone()).collect();
    let at = |rank: usize, event| hosts[rank].counters.events.get(&event).copied();
    let at_peers = |event| peers.iter().filter_map(|&rank| at(rank, event)).reduce(u64::saturating_add);
    for &event in Event::ALL {
        let (own_column, peers_column) = match event {
            Event::Loss => (&mut sample.loss_events, &mut sample.peer_loss_events),
            Event::NotReady => (&mut sample.rnr_events, &mut sample.peer_rnr_events),
            Event::Congestion => (&mut sample.congestion_events, &mut sample.peer_congestion_events),
            Event::Pause => (&mut sample.pause_events, &mut sample.peer_pause_events),
            Event::SentPause => (&mut sample.sent_pauses, &mut sample.peer_sent_pauses),
            Event::Discard => (&mut sample.discards, &mut sample.peer_discards),
            Event::OwnMark => (&mut sample.own_marks, &mut sample.peer_own_marks),
            Event::AckTimeout => (&mut sample.ack_timeouts, &mut sample.peer_ack_timeouts),
            Event::CreditWait => (&mut sample.credit_wait_ticks, &mut sample.peer_credit_wait_ticks),
        };
        *own_column = at(0, event);
        *peers_column = at_peers(event);
    }

    let most =
        |event| (0..hosts.len()).map(|rank| at(rank, event)).chain([at_peers(event)]).max().flatten().unwrap_or(0);
    let notable = (ops * NOTABLE_EVENTS_PER_OP).max(STRAY_EVENTS.min(ops * STRAY_EVENTS_PER_OP));
    let is_notable = |event| most(event) as f64 > notable;
    // One timeout stalls a worker for as long as a hundred thousand requests take.
    sample.warn_if(is_notable(Event::Loss) || most(Event::AckTimeout) > 0, Warning::Lossy);
    sample.warn_if(is_notable(Event::NotReady), Warning::NotReady);
    // Switches pass a NIC's pauses on to its senders, and turn them into congestion notices. So pauses and notices are
    // the fabric's only if no NIC has fallen behind.
    let nic_is_behind = [Event::SentPause, Event::Discard, Event::OwnMark].into_iter().any(is_notable);
    sample.warn_if(nic_is_behind, Warning::Backpressure);
    sample.warn_if(!nic_is_behind && (is_notable(Event::Pause) || is_notable(Event::Congestion)), Warning::Congested);
}
