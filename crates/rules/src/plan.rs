//! What a trial is asked to do, in a form that can be handed to each process as bytes.

use alloc::vec::Vec;

use enclavelab_events::Sysno;

use crate::mounts::Mount;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rules {
    #[default]
    Gramine,
    Occlum,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan<'a> {
    pub rules: Rules,
    /// Sorted by path. Each path is as [`crate::join`] gives it.
    pub files: Vec<(&'a [u8], Mount)>,
    pub mount_points: Vec<&'a [u8]>,
    /// Each is an id, or an id, a space and an example.
    pub waived: Vec<&'a [u8]>,
    pub mocked: Vec<(Sysno, i64)>,
}

const OCCLUM: u8 = b'o';
const POINT: u8 = b'p';
const WAIVED: u8 = b'w';
const MOCKED: u8 = b'm';
/// The first of the tags for [`Mount::ALL`].
const FILE: u8 = b'0';

impl<'a> Plan<'a> {
    /// Each entry is a tag, a text and a zero byte.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut add = |tag: u8, text: &[u8]| bytes.extend([&[tag], text, &[0]].concat());
        if self.rules == Rules::Occlum {
            add(OCCLUM, b"");
        }
        for &(path, mount) in &self.files {
            add(FILE + mount as u8, path);
        }
        self.mount_points.iter().for_each(|path| add(POINT, path));
        self.waived.iter().for_each(|id| add(WAIVED, id));
        for (sysno, answer) in &self.mocked {
            add(MOCKED, alloc::format!("{} {answer}", sysno.id()).as_bytes());
        }
        bytes
    }

    pub fn decode(bytes: &'a [u8]) -> Self {
        let mock = |text| {
            let (number, answer) = str::from_utf8(text).ok()?.split_once(' ')?;
            Some((Sysno::new(number.parse().ok()?)?, answer.parse().ok()?))
        };
        let mut plan = Self::default();
        for (&tag, text) in bytes.split(|&byte| byte == 0).flat_map(<[u8]>::split_first) {
            match tag {
                OCCLUM => plan.rules = Rules::Occlum,
                POINT => plan.mount_points.push(text),
                WAIVED => plan.waived.push(text),
                MOCKED => plan.mocked.extend(mock(text)),
                _ => plan.files.push((text, Mount::ALL[(tag - FILE) as usize].0)),
            }
        }
        plan
    }

    pub fn waives(&self, id: &str, example: &[u8]) -> bool {
        let rests = self
            .waived
            .iter()
            .flat_map(|w| w.strip_prefix(id.as_bytes()));
        { rests }.any(|rest| rest.is_empty() || rest.strip_prefix(b" ") == Some(example))
    }
}
