//! Threads, used only when that pays.

use std::sync::LazyLock;
use std::thread::JoinHandle;

use nix::sys::signal::SigmaskHow;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const MAX_THREADS: usize = 8;
/// Starting or waking the threads costs about as much as reading this many files.
const MIN_ITEMS: usize = 32;

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    deaf_to_interrupts(|| {
        ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(crate::stack::DEEP_BYTES)
            .build()
            .ok()
    })
});

pub fn map<T: Sync, U: Send>(items: &[T], each: impl Fn(&T) -> U + Send + Sync) -> Vec<U> {
    match (items.len() >= MIN_ITEMS).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.par_iter().map(each).collect()),
        None => items.iter().map(each).collect(),
    }
}

/// Does `work` beside the caller's own, and waits for it when dropped.
pub struct Background(Option<JoinHandle<()>>);

impl Background {
    pub fn start(work: impl FnOnce() + Send + 'static) -> Self {
        Self(deaf_to_interrupts(|| std::thread::Builder::new().spawn(work).ok()))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

/// New threads inherit the mask. Interrupts must reach only the thread that can hold them off.
pub fn deaf_to_interrupts<T>(spawn: impl FnOnce() -> Option<T>) -> Option<T> {
    let mask = crate::tree::write::interrupts().thread_swap_mask(SigmaskHow::SIG_BLOCK).ok()?;
    let spawned = spawn();
    let _ = mask.thread_set_mask();
    spawned
}
