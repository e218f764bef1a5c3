//! Stacks deep enough for swc, which recurses as deep as the code nests.

use std::ffi::c_void;
use std::io;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use corosensei::stack::StackPointer;
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

/// What each thread has. Only the pages that are touched cost memory.
pub const DEEP_BYTES: usize = 256 << 20;
/// A multiple of every page size.
const GUARD_BYTES: usize = 64 << 10;

pub fn on_deep_stack<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    Ok(corosensei::on_stack(Stack::new(DEEP_BYTES)?, work))
}

/// Stays on the present stack unless that is too small.
pub fn with_stack<T>(bytes: usize, work: impl FnOnce() -> T) -> io::Result<T> {
    Ok(if bytes <= DEEP_BYTES { work() } else { corosensei::on_stack(Stack::new(bytes)?, work) })
}

/// Unlike corosensei's own, it may be larger than the machine's memory.
struct Stack {
    start: NonNull<c_void>,
    bytes: NonZeroUsize,
}

impl Stack {
    fn new(usable: usize) -> io::Result<Self> {
        let bytes = usable.next_multiple_of(GUARD_BYTES) + GUARD_BYTES;
        let bytes = NonZeroUsize::new(bytes).expect("it has a guard");
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE;
        // SAFETY: the mapping is new, and the guard lies within it.
        unsafe {
            let stack = Self { start: mmap_anonymous(None, bytes, access, flags)?, bytes };
            mprotect(stack.start, GUARD_BYTES, ProtFlags::PROT_NONE)?;
            Ok(stack)
        }
    }
}

// SAFETY: both ends are aligned to pages, and the lowest pages are a guard.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        self.limit().saturating_add(self.bytes.get())
    }

    fn limit(&self) -> StackPointer {
        self.start.addr()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: nothing runs on it any more.
        let _ = unsafe { munmap(self.start, self.bytes.get()) };
    }
}
