//! Prints each policy's faults for 100 accesses, on known patterns in an EPC of 92 MiB. Each cell
//! has a simulation of every page, then a sampled trace, then a trace made up from reuse distances.
//!
//! Run it with `cargo run --release --example patterns`.

#[allow(dead_code)]
#[path = "../tests/paging/support.rs"]
mod support;

use enclavelab_paging::Pager;
use support::{Pattern, policies, replayed};

const EPC: u64 = 92 << 8;
/// One page in 512, as thin as the recorder's sample gets for these sizes.
const LEVEL: u8 = 9;

fn main() {
    let patterns = [
        ("loop, 1.1 EPC", Pattern::cycle(EPC + 2560, 60)),
        ("uniform, 1.1 EPC", Pattern::uniform(EPC + 2560, 60)),
        ("uniform, 4 EPC", Pattern::uniform(4 * EPC, 20)),
        ("hot 0.5, scan", Pattern::hot_and_scan(4 * EPC, EPC / 2, 30)),
        ("hot 0.9, scan", Pattern::hot_and_scan(4 * EPC, 20992, 30)),
    ];
    println!("Faults for each 100 accesses: whole, from a trace, from reuse distances");
    for (shape, pattern) in patterns {
        let (events, all) = (pattern.recorded(LEVEL, 1), pattern.accesses.len() as f64);
        print!("{shape:17}");
        for (name, policy) in policies().skip(1) {
            let sampled = |is_traced| Pager::new(policy, pattern.pages, is_traced);
            let [traced, made_up] = [true, false].map(|it| replayed(sampled(it), &events, EPC));
            let whole = pattern.exact(policy, EPC).faults as f64;
            let [a, b, c] = [whole, traced.faults, made_up.faults].map(|n| 100.0 * n / all);
            print!("  {name} {a:5.1} {b:5.1} {c:5.1}");
        }
        println!();
    }
}
