use enclavelab_session::{Cursor, MAX_RECORD_BYTES, MAX_TEXT_BYTES, Record};
use proptest::array::uniform;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn numbers() -> impl Strategy<Value = [u64; 19]> {
    uniform(prop_oneof![
        Just(0),
        0..300_u64,
        any::<u64>(),
        Just(u64::MAX)
    ])
}

fn record<'a>(numbers: &[u64; 19], text: [&'a [u8]; 2]) -> Record<'a> {
    let mut numbers = numbers.iter();
    let mut next = || *numbers.next().unwrap();
    Record {
        number: next() as u32,
        start: next(),
        end: next(),
        args: [(); 6].map(|()| next()),
        result: next() as i64,
        site: next(),
        facts: [(); 3].map(|()| next()),
        clock_reads: next(),
        overhead: next(),
        traps: next(),
        cpu_ns: next(),
        stayed_awake: next() != 0,
        text,
    }
}

fn encode(records: &[Record]) -> Vec<u8> {
    let (mut cursor, mut bytes) = (Cursor::default(), Vec::new());
    for record in records {
        cursor.encode(record, |part| bytes.extend(part));
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn records_come_back(parts in vec((numbers(), uniform::<_, 2>(vec(any::<u8>(), 0..20))), 0..20)) {
        let records: Vec<_> = parts.iter().map(|(numbers, [a, b])| record(numbers, [a, b])).collect();
        let bytes = encode(&records);
        let (mut cursor, mut rest) = (Cursor::default(), &bytes[..]);
        let decoded: Vec<_> = std::iter::from_fn(|| cursor.decode(&mut rest)).collect();
        prop_assert_eq!(decoded, records);
    }

    #[test]
    fn a_plain_call_comes_back_whichever_one_field_grows(field in 0..19_usize) {
        let plain = Record { number: 1, result: -11, ..Record::default() };
        let short = encode(&[plain]);
        prop_assert_eq!(short.len(), 16);
        for value in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]) {
            let mut numbers = [0; 19];
            numbers[field] = value;
            numbers[2] = numbers[2].max(numbers[1]);
            let records = [record(&numbers, [&[]; 2]), plain];
            let bytes = encode(&records);
            let (mut cursor, mut rest) = (Cursor::default(), &bytes[..]);
            prop_assert_eq!([(); 2].map(|()| cursor.decode(&mut rest)), records.map(Some));
        }
        prop_assert_eq!(Cursor::default().decode(&mut &short[..15]), None);
    }

    #[test]
    fn the_longest_paths_fit(numbers in numbers()) {
        let longest = record(&numbers, [&[b'x'; MAX_TEXT_BYTES]; 2]);
        let bytes = encode(&[longest]);
        prop_assert!(bytes.len() <= MAX_RECORD_BYTES);
        prop_assert_eq!(Cursor::default().decode(&mut &bytes[..]), Some(longest));
    }

    #[test]
    fn part_of_a_record_is_none(numbers in numbers()) {
        let bytes = encode(&[record(&numbers, [b"from", b"to"])]);
        for length in 0..bytes.len() {
            prop_assert_eq!(Cursor::default().decode(&mut &bytes[..length]), None);
        }
    }
}
