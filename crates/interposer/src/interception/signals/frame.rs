//! Signal frames in the kernel's layout: building one on the target's stack, and returning from it.

use core::sync::atomic::Ordering;

use enclavelab_interposer_logic::plain;
use linux_raw_sys::general::{SA_NODEFER, SA_ONSTACK, SIGSEGV};

use super::actions::Action;
use super::stack::{self, Stack};
use super::{RESERVED, bit, block_all, handler, masks};
use crate::base::context::Registers;
use crate::base::os::{Raw, user};
use crate::base::thread::Thread;
use crate::base::untrapped::{self, RESTART};
use crate::observer::Request;

const RED_ZONE_BYTES: u64 = 128;
/// The trap, direction and resume flags, which a handler starts without.
const CLEARED_FLAGS: u64 = 1 << 8 | 1 << 10 | 1 << 16;

/// Offsets in the XSAVE area. The largest today, with AMX, is 11 KiB.
const FP_MOST_BYTES: usize = 16 * 1024;
const FP_LEGACY_BYTES: u32 = 512;
const FP_MXCSR: u64 = 24;
const FP_VECTORS: u64 = 160;
const FP_SOFTWARE: u64 = 464;
const FP_EXTENDED_MAGIC: u32 = 0x4650_5853;
const FP_SSE_IN_USE: u8 = 2;

/// A `ucontext`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UserContext {
    flags_and_link: [u64; 2],
    pub stack: Stack,
    pub registers: Registers,
    segments: u64,
    /// For a page fault: what kind of access it was.
    pub error_code: u64,
    trap_mask_and_address: [u64; 3],
    pub fp_state: u64,
    reserved: [u64; 8],
    pub mask: u64,
}

/// A `siginfo_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Info {
    pub signal: u32,
    errno: i32,
    pub code: i32,
    /// For a fault, its address.
    pub address: u64,
    /// For a timer, its value. For a trapped syscall, its architecture and number.
    pub value: u64,
    rest: [u64; 12],
}

// SAFETY: they hold only integers.
plain!(UserContext, Info);

/// A context with its floating-point state, in the interposer's memory.
#[repr(C, align(64))]
pub struct Frame {
    fp_state: [u8; FP_MOST_BYTES],
    return_address: u64,
    pub context: UserContext,
}

impl Frame {
    pub fn load(&mut self, context: &UserContext) -> Result<(), Raw> {
        self.context = *context;
        if context.fp_state != 0 {
            self.context.fp_state = self.fp_state.as_mut_ptr() as u64;
            user::copy(
                self.context.fp_state,
                context.fp_state,
                fp_bytes(context.fp_state)?,
            )?;
        }
        Ok(())
    }
}

fn fp_bytes(fp_state: u64) -> Result<usize, Raw> {
    let [magic, extended] = user::read::<[u32; 2]>(fp_state.wrapping_add(FP_SOFTWARE))?;
    let bytes = if magic == FP_EXTENDED_MAGIC {
        extended
    } else {
        FP_LEGACY_BYTES
    };
    Ok(FP_MOST_BYTES.min(bytes as usize))
}

impl UserContext {
    /// Turns the context of the hook into that of the target, as the hook will leave it.
    pub fn become_target(&mut self, thread: &Thread) {
        self.registers = thread.registers();
        let _ = user::write(self.fp_state + FP_VECTORS, &thread.context.vectors.get());
        let _ = user::write(self.fp_state + FP_MXCSR, &thread.context.mxcsr.get());
        let header = self.fp_state + u64::from(FP_LEGACY_BYTES);
        if fp_bytes(self.fp_state).is_ok_and(|bytes| bytes > FP_LEGACY_BYTES as usize) {
            let _ = user::read::<u8>(header)
                .and_then(|in_use| user::write(header, &(in_use | FP_SSE_IN_USE)));
        }
    }

    /// Saves this context on the target's stack, and makes it enter the handler instead.
    /// `mask` is what the target had blocked when the signal came.
    pub fn enter(
        &mut self,
        thread: &Thread,
        info: &Info,
        action: &Action,
        mask: u64,
    ) -> Result<(), Raw> {
        let alternate = thread.signals().stack.get();
        let mut top = self.registers.rsp.wrapping_sub(RED_ZONE_BYTES);
        let mut on_alternate = alternate.holds(self.registers.rsp);
        if action.has(SA_ONSTACK) && alternate.bytes != 0 && !alternate.holds(top) {
            (top, on_alternate) = (alternate.start.wrapping_add(alternate.bytes), true);
        }
        let fp_bytes = fp_bytes(self.fp_state)?;
        let fp_state = top.wrapping_sub(fp_bytes as u64) & !63;
        let body = (size_of::<UserContext>() + size_of::<Info>()) as u64;
        let context = fp_state.wrapping_sub(body + 8) & !15;
        let (frame, info_address) = (
            context.wrapping_sub(8),
            context + size_of::<UserContext>() as u64,
        );
        if on_alternate && frame <= alternate.start {
            return Err(-1);
        }
        let saved = Self {
            stack: alternate,
            fp_state,
            mask: thread.signals().target_mask(self.mask),
            ..*self
        };
        user::copy(fp_state, self.fp_state, fp_bytes)?;
        user::write(frame, &action.restorer)?;
        user::write(context, &saved)?;
        user::write(info_address, info)?;

        if alternate.disarms() {
            thread.signals().stack.set(Stack::DISABLED);
        }
        let itself = if action.has(SA_NODEFER) {
            0
        } else {
            bit(info.signal)
        };
        let mask = mask | action.mask | itself;
        thread.signals().blocked.set(mask & RESERVED);
        self.mask = mask & !RESERVED;
        // With no saved state, the kernel resets the floating-point unit, as it does for a handler.
        self.fp_state = 0;
        self.registers = Registers {
            rdi: info.signal.into(),
            rsi: info_address,
            rdx: context,
            rax: 0,
            rsp: frame,
            rip: action.handler,
            flags: self.registers.flags & !CLEARED_FLAGS,
            ..self.registers
        };
        Ok(())
    }
}

/// `rt_sigreturn`. The kernel reads a copy of the frame, since the original may be on a sampled page.
pub fn return_from_handler(request: &mut Request) -> Raw {
    let thread = request.thread;
    let rsp = thread.registers().rsp;
    let mut copy = core::mem::MaybeUninit::<Frame>::uninit();
    // SAFETY: `load` writes every part that is read afterwards, and only integers.
    let frame = unsafe { &mut *copy.as_mut_ptr() };
    if user::read(rsp)
        .and_then(|context| frame.load(&context))
        .is_err()
    {
        handler::die(SIGSEGV);
    }
    if thread.context.deferred.load(Ordering::Relaxed) || block_all(thread).is_none() {
        return RESTART;
    }
    let context = &mut frame.context;
    let _ = stack::set(thread, context.stack, context.registers.rsp);
    masks::set_blocked(thread, context.mask);
    context.mask &= !RESERVED;
    context.stack = Stack::covering(thread.signal_stack());
    request.finish(0);
    // SAFETY: this is the context that the target asked to resume.
    unsafe { untrapped::sigreturn(&raw const *context as u64) }
}
