use std::io::Cursor;

use enclavelab_events::Event;
use enclavelab_profile::{Frame, Language, Reader, Sample, Sampled, Stacks, Summary, Writer};

fn table() -> Stacks {
    let frame = Frame {
        name: "<script>".into(),
        module: "/app/main.py".into(),
        line: 12,
        language: Language::Python,
        own: true,
        ..Frame::default()
    };
    Stacks {
        frames: vec![frame, Frame::default()],
        stacks: vec![vec![1, 0], vec![]],
        notes: vec!["A note.".into()],
    }
}

fn sample(stack: u32, weight: f64, of: Sampled) -> Sample {
    Sample { stack, weight, of }
}

/// Three events, with the samples before the second and one after the last.
fn written(samples: &[Sample], table: Option<Stacks>) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    writer.push(&Event::WindowStart).unwrap();
    samples.iter().for_each(|&sample| writer.sample(sample));
    writer.push(&Event::WindowEnd).unwrap();
    writer.push(&Event::WindowEnd).unwrap();
    writer.sample(sample(0, 1.0, Sampled::Call));
    table.into_iter().for_each(|it| writer.name_stacks(it));
    writer.finish(Summary::default()).unwrap()
}

fn reader(bytes: Vec<u8>) -> Reader<Cursor<Vec<u8>>> {
    Reader::new(Cursor::new(bytes)).unwrap()
}

#[test]
fn stacks_come_back_whole_and_leave_the_events_alone() {
    let reuse = Sampled::Reuse {
        from_pages: 3,
        to_pages: u64::MAX,
    };
    let good = [
        sample(0, 1.0, Sampled::Call),
        sample(1, 2.5, Sampled::ClockRead),
        sample(0, 4096.0, Sampled::FirstTouch),
        sample(0, 64.0, reuse),
    ];
    let bad = [sample(2, 1.0, reuse), sample(0, f64::NAN, reuse)];
    let mut reader = reader(written(&[&bad[..], &good].concat(), Some(table())));
    assert_eq!(reader.next_event().unwrap(), Some(Event::WindowStart));
    let expected = (table(), good.map(|sample| (1, sample)).into());
    assert_eq!(reader.stacks().unwrap(), Some(expected));
    assert_eq!(reader.next_event().unwrap(), Some(Event::WindowEnd));
}

#[test]
fn without_a_sound_table_there_are_no_stacks() {
    let mut unsound = table();
    unsound.frames.pop();
    for table in [None, Some(unsound)] {
        assert_eq!(reader(written(&[], table)).stacks().unwrap(), None);
    }
}

#[test]
fn damage_to_the_stacks_is_an_error_or_changes_nothing() {
    let bytes = written(&[sample(1, 2.0, Sampled::Call)], Some(table()));
    let mut sound = reader(bytes.clone());
    let (start, stacks) = (sound.summary().stacks_at.unwrap(), sound.stacks().unwrap());
    let end = u64::from_le_bytes(*bytes[bytes.len() - 24..].first_chunk().unwrap());
    for at in start..end {
        let mut damaged = bytes.clone();
        damaged[at as usize] ^= 0x55;
        match reader(damaged).stacks() {
            Ok(found) => assert_eq!(found, stacks),
            Err(error) => assert!(error.to_string().contains("damaged") || at < start + 4),
        }
    }
}
