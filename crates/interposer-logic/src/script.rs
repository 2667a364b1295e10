//! Scripts that start with `#!`, by the kernel's rules.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

/// The interpreter and its one optional argument, each zero-terminated. `head` follows the `#!`.
pub fn interpreter(head: &[u8]) -> Option<impl Iterator<Item = Vec<u8>>> {
    fn is_blank(byte: &u8) -> bool {
        matches!(byte, b' ' | b'\t')
    }
    fn trim(text: &[u8]) -> &[u8] {
        let start = text
            .iter()
            .position(|byte| !is_blank(byte))
            .unwrap_or(text.len());
        let end = text
            .iter()
            .rposition(|byte| !is_blank(byte))
            .map_or(start, |last| last + 1);
        &text[start..end]
    }
    let line = trim(&head[..head.iter().position(|byte| matches!(byte, b'\n' | 0))?]);
    let words = line
        .splitn(2, is_blank)
        .map(|word| [trim(word), &[0]].concat());
    (!line.is_empty()).then_some(words)
}

/// The interpreter's `argv`: the pointers, then the strings that are new. `interpreters` and `name`
/// are zero-terminated, and replace the first of the `original` pointers.
pub fn arguments(interpreters: &[Vec<u8>], name: &[u8], original: &[u64]) -> Box<[u64]> {
    let added = || interpreters.iter().map(Vec::as_slice).chain([name]);
    let kept = original.get(1..).unwrap_or_default();
    let pointers = added().count() + kept.len() + 1;
    let words: usize = added().map(|string| string.len().div_ceil(8)).sum();
    let mut block = vec![0u64; pointers + words].into_boxed_slice();
    let mut next = pointers;
    for (index, string) in added().enumerate() {
        block[index] = &raw const block[next] as u64;
        for part in string.chunks(8) {
            block[next] = part
                .iter()
                .rfold(0, |word, &byte| word << 8 | u64::from(byte));
            next += 1;
        }
    }
    block[added().count()..pointers - 1].copy_from_slice(kept);
    block
}

#[cfg(test)]
mod tests {
    use core::ffi::CStr;

    use super::*;

    fn words(head: &str) -> Option<String> {
        String::from_utf8(interpreter(head.as_bytes())?.flatten().collect()).ok()
    }

    #[test]
    fn all_that_follows_the_interpreter_is_one_argument() {
        assert_eq!(words("/bin/sh\necho").unwrap(), "/bin/sh\0");
        assert_eq!(words(" \t/bin/env \t a  b \n").unwrap(), "/bin/env\0a  b\0");
        assert_eq!(words("/bin/sh \0\0").unwrap(), "/bin/sh\0");
        assert_eq!(words("/bin/sh\r\n").unwrap(), "/bin/sh\r\0");
    }

    #[test]
    fn an_empty_or_endless_line_is_left_to_the_kernel() {
        assert_eq!(words(" \t\n/bin/sh\n"), None);
        assert_eq!(words("/bin/sh"), None);
    }

    #[test]
    fn the_interpreter_and_the_name_replace_the_first_argument() {
        let interpreters = [b"/bin/sh\0".to_vec(), b"-e\0".to_vec()];
        let block = arguments(&interpreters, b"./a-long-name\0", &[1, 2, 3]);
        // SAFETY: these point to strings in the block.
        let string = |index: usize| unsafe { CStr::from_ptr(block[index] as *const _) };
        assert_eq!([0, 1, 2].map(string), [c"/bin/sh", c"-e", c"./a-long-name"]);
        assert_eq!(block[3..6], [2, 3, 0]);
        assert_eq!(arguments(&interpreters, b"x\0", &[])[3], 0);
    }
}
