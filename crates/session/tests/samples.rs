use std::cell::Cell;

use enclavelab_session::samples::{BLOCK_BYTES, Blocks, Sample, Samples};

fn empty() -> Box<Samples> {
    let layout = std::alloc::Layout::new::<Samples>();
    // SAFETY: all zeros is a value of it, and the box frees it with the same layout.
    unsafe { Box::from_raw(std::alloc::alloc_zeroed(layout).cast()) }
}

fn read(samples: &Samples, blocks: Blocks) -> Vec<u8> {
    let mut bytes = Vec::new();
    samples.read(blocks, |part| bytes.extend(part));
    bytes
}

#[test]
fn copies_share_unchanged_blocks_and_each_reads_back_whole() {
    let (samples, last) = (empty(), [const { Cell::new(0) }; 3]);
    let copy = |fills: [u8; 3]| {
        [0, 1, 2].map(|n| samples.keep(&[fills[n]; BLOCK_BYTES], &last[n]).unwrap())
    };
    let (first, second) = (copy([1, 2, 3]), copy([9, 2, 3]));
    assert_eq!(first[1..], second[1..]);
    for (places, fill) in [(first, 1), (second, 9)] {
        let bytes = read(&samples, samples.list(&places, 2 * BLOCK_BYTES + 5));
        let expected = [&[fill; BLOCK_BYTES][..], &[2; BLOCK_BYTES], &[3; 5]];
        assert_eq!(bytes, expected.concat());
    }
}

#[test]
fn a_sample_exists_only_once_it_is_put() {
    let samples = empty();
    let place = samples.reserve().unwrap();
    assert_eq!(samples.get(place), None);
    let sample = Sample {
        ip: 1,
        sp: 2,
        bp: 3,
        at_bp: Blocks { list: 4, bytes: 5 },
        ..Sample::default()
    };
    samples.put(place, &sample);
    assert_eq!(samples.get(place), Some(sample));
    assert_eq!([samples.get(0), samples.get(u32::MAX)], [None, None]);
}

#[test]
fn sampling_slows_as_the_room_fills_and_then_stops() {
    let samples = empty();
    assert_eq!(samples.crowding(), 0);
    let last = std::iter::from_fn(|| samples.reserve()).last().unwrap();
    assert_eq!(samples.crowding(), 20);
    assert_eq!(samples.keep(&[1; BLOCK_BYTES], &Cell::new(last)), None);
    let garbled = Blocks {
        list: last,
        bytes: u32::MAX,
    };
    assert_eq!(read(&samples, garbled), []);
}
