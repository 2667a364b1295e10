//! From a price to the lines of the bill, and to a demand.

use enclavelab_costs::{Cause, Price, Pricer, Settings};
use enclavelab_events::Work;

use super::{Bill, Demand, Line, Thread, float};
use crate::calling::delegates;

#[inline(always)]
pub(super) fn price_work(
    bill: &mut Bill,
    settings: &Settings,
    pace: f64,
    pricer: Option<&mut Pricer>,
    thread: &mut Thread,
    work: &Work,
) -> Demand {
    let user_ns = float(work.user_ns) * pace;
    bill.native_ns += user_ns;
    bill.user_ns += user_ns;
    thread.clock_ns =
        (thread.clock_ns).saturating_add(work.user_ns.saturating_add(work.preempted_ns));
    let Some(pricer) = pricer else {
        return Demand::own(user_ns);
    };
    thread.since_exit_ns += user_ns;
    thread.since_pages_ns = thread.since_pages_ns.saturating_add(work.user_ns);
    let mut own_ns = user_ns;
    for (cause, ns) in pricer.user_time(work.user_ns) {
        bill.added[cause] += ns;
        own_ns += ns;
    }
    if work.clock_reads == 0 {
        return Demand::own(own_ns);
    }
    Demand::own(own_ns) + price_clock(bill, settings, pricer, thread, work.clock_reads)
}

#[inline(never)]
fn price_clock(
    bill: &mut Bill,
    settings: &Settings,
    pricer: &mut Pricer,
    thread: &mut Thread,
    clock_reads: u32,
) -> Demand {
    let price = pricer.work(&Work {
        clock_reads,
        ..Work::default()
    });
    let delegated = delegates(settings.calling, false);
    let (demand, line) = charge(bill, settings, thread, &price, 1, 0.0, delegated);
    if line.ocalls > 0 {
        let calls = clock_reads.into();
        bill.clock.add(&Line { calls, ..line });
    }
    demand
}

/// Makes a repeatable call's price that of `times` such calls. They cause no paging.
pub(super) fn repeat(price: &mut Price, times: u32) {
    price.inside = price.inside * f64::from(times);
    price.locked_ns *= f64::from(times);
    price.engine_ns *= f64::from(times);
    price.host_ns *= f64::from(times);
    price.ocalls = price.ocalls.saturating_mul(times);
    price.forced_exits = price.forced_exits.saturating_mul(times);
    price.sends = price.sends.saturating_mul(times);
    price.load_sends = price.load_sends.saturating_mul(times);
    price.disk_waits = price.disk_waits.saturating_mul(times);
}

/// Books the price of `times` like events. The demand includes `kernel_ns`, their native time, if
/// that is still spent.
#[inline(always)]
pub(super) fn charge(
    bill: &mut Bill,
    settings: &Settings,
    thread: &mut Thread,
    price: &Price,
    times: u32,
    kernel_ns: f64,
    delegated: bool,
) -> (Demand, Line) {
    let inside_ns = price.inside.total();
    let saved_ns = if price.native_on_host { 0.0 } else { kernel_ns };
    let host_ns = price.host_ns + kernel_ns - saved_ns;
    bill.added += &price.inside;
    bill.added[Cause::LibraryOs] -= saved_ns;
    bill.added[Cause::HostWork] += price.host_ns;
    bill.epc_faults += price.epc_faults;
    bill.first_uses += f64::from(price.first_uses);
    bill.added_pages += f64::from(price.added_pages);
    let mut demand = Demand {
        locked_ns: price.locked_ns,
        engine_ns: price.engine_ns,
        sends: price.sends.into(),
        load_sends: price.load_sends.into(),
        device_waits: price.disk_waits.into(),
        ..Demand::own(inside_ns + host_ns)
    };
    let mut line = Line {
        calls: 0,
        ocalls: price.ocalls.into(),
        added_ns: inside_ns + price.host_ns - saved_ns,
        unsupported: u64::from(price.unsupported) * u64::from(times),
    };
    if price.ocalls == 0 {
        return (demand, line);
    }

    let work_ns = std::mem::take(&mut thread.since_exit_ns);
    let each_ns = settings.transitions_ns(price.ocalls / times, work_ns / f64::from(times));
    let all_exits_ns = each_ns * f64::from(times);
    let free = price.ocalls.saturating_sub(price.forced_exits);
    demand.calls = free.into();
    if price.forced_exits == 0 {
        (demand.own_ns, demand.host_ns, demand.exit_ns) = (inside_ns, host_ns, all_exits_ns);
    } else {
        demand.exit_ns = all_exits_ns * demand.calls / f64::from(price.ocalls);
        demand.own_ns += all_exits_ns - demand.exit_ns;
    }
    let (exits, exits_ns, handovers_ns) = match delegated {
        true => {
            let handovers_ns = demand.calls * settings.handover_ns;
            (
                price.ocalls - free,
                all_exits_ns - demand.exit_ns,
                handovers_ns,
            )
        }
        false => (price.ocalls, all_exits_ns, 0.0),
    };
    bill.ocalls += line.ocalls;
    bill.exits += u64::from(exits);
    bill.added[Cause::Transitions] += exits_ns;
    bill.added[Cause::Polling] += handovers_ns;
    line.added_ns += exits_ns + handovers_ns;
    (demand, line)
}
