//! The fixed-size numbers in which bulk input and output cross the boundary.

use crate::kernel::Result;

/// Lists of `length` 32-bit words each.
pub fn lists(
    bytes: &[u8],
    length: u64,
) -> impl Iterator<Item = impl ExactSizeIterator<Item = u32>> {
    let lists = bytes.as_chunks().0.chunks(length as usize);
    lists.map(|list| list.iter().map(|&word| u32::from_le_bytes(word)))
}

/// Records of `N` 64-bit words each.
pub fn u64s<const N: usize>(bytes: &[u8]) -> impl Iterator<Item = [u64; N]> {
    bytes.chunks_exact(8 * N).map(|record| {
        let (words, _) = record.as_chunks();
        core::array::from_fn(|at| u64::from_le_bytes(words[at]))
    })
}

/// Fills `output` with the values from `first` on, and gives their number.
pub fn copy_out<T: Copy, const N: usize>(
    values: &[T],
    first: u64,
    output: &mut [u8],
    encode: fn(T) -> [u8; N],
) -> Result<u64> {
    let (words, _) = output.as_chunks_mut::<N>();
    let rest = values.get(first as usize..);
    let values = rest.and_then(|rest| rest.get(..words.len()));
    let values = values.ok_or("the kernel has fewer values than were asked for")?;
    for (word, &value) in words.iter_mut().zip(values) {
        *word = encode(value);
    }
    Ok(values.len() as u64)
}
