//! Appends the parts of an encoding with no branch on which of them are there.

/// All parts together are at least a word shorter.
pub const PARTS_ROOM: usize = 64;

/// Gives `out` the room that [`put_part`] needs, to be cut off again by the caller.
#[inline]
pub fn room_for_parts(out: &mut Vec<u8>) -> &mut [u8; PARTS_ROOM] {
    out.extend_from_slice(&[0; PARTS_ROOM]);
    out.last_chunk_mut().expect("it was just added")
}

/// Writes `word` at `start`. The next part overwrites the bytes that are not of this one.
#[inline]
pub fn put_part(room: &mut [u8; PARTS_ROOM], start: u8, word: u64) {
    room[usize::from(start)..][..8].copy_from_slice(&word.to_le_bytes());
}
