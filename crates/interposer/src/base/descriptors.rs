//! Descriptors, and the messages that can carry them.

use enclavelab_interposer_logic::plain;
use enclavelab_session::{Record, note};
use linux_raw_sys::general::F_GETFL;

use crate::base::os::{self, Raw, sys};

pub const SOL_SOCKET: u32 = 1;
const SO_TYPE: u32 = 3;
const SO_DOMAIN: u32 = 39;

/// A `msghdr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Message {
    pub name: u64,
    pub name_bytes: u32,
    pub iovecs: u64,
    pub iovec_count: u64,
    pub control: u64,
    pub control_bytes: u64,
    flags: u32,
}

// SAFETY: it holds only integers.
plain!(Message);

/// The size of a `mmsghdr`: a message, then the bytes that it moved.
pub const MESSAGE_STRIDE: u64 = size_of::<Message>() as u64 + 8;

/// Says what a descriptor is that no call of this program was seen to make.
pub fn describe(fd: u64, path: &mut [u8]) -> Result<Record<'_>, Raw> {
    let status = os::status(fd)?;
    let socket_type = socket_option(fd, SO_DOMAIN) << 8 | socket_option(fd, SO_TYPE);
    Ok(Record {
        number: note::RECEIVED,
        args: [fd, sys!(fcntl, fd, F_GETFL) as u64, 0, 0, 0, 0],
        facts: [status.st_mode.into(), status.st_size as u64, socket_type],
        text: [os::path_of(fd, path), &[]],
        ..Record::default()
    })
}

pub fn socket_option(fd: u64, name: u32) -> u64 {
    let (mut value, mut length) = (0u32, 4u32);
    sys!(
        getsockopt,
        fd,
        SOL_SOCKET,
        name,
        &raw mut value,
        &raw mut length
    );
    value.into()
}
