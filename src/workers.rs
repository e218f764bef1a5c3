//! Where the work runs: on stacks deep enough for the parser, and on threads only when that pays.

use std::sync::LazyLock;

use corosensei::stack::DefaultStack;
use nix::sys::signal::SigmaskHow;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// swc recurses as deep as the code nests. Only the pages that it touches cost memory.
const STACK_BYTES: usize = 256 << 20;
const MAX_THREADS: usize = 8;
/// Starting or waking the threads costs about as much as reading this many files.
const MIN_ITEMS: usize = 32;

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    // They inherit this mask. Interrupts must reach only the thread that can hold them off.
    let mask = crate::tree::write::interrupts().thread_swap_mask(SigmaskHow::SIG_BLOCK).ok()?;
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    let _ = mask.thread_set_mask();
    pool.ok()
});

pub fn on_deep_stack<T>(work: impl FnOnce() -> T) -> std::io::Result<T> {
    Ok(corosensei::on_stack(DefaultStack::new(STACK_BYTES)?, work))
}

pub fn map<T: Sync, U: Send>(items: &[T], each: impl Fn(&T) -> U + Send + Sync) -> Vec<U> {
    match (items.len() >= MIN_ITEMS).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.par_iter().map(each).collect()),
        None => items.iter().map(each).collect(),
    }
}

/// For calls that mostly wait on the disk: their waits overlap even on few cores.
pub fn overlap<T: Sync, E: Send>(
    items: &[T],
    each: impl Fn(&T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let mut shares = items.chunks(items.len().div_ceil(MAX_THREADS).max(MIN_ITEMS));
    let run = |share: &[T]| share.iter().try_for_each(&each);
    std::thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> = shares.map(|share| scope.spawn(move || run(share))).collect();
        let own = run(own);
        others
            .into_iter()
            .map(|other| other.join().expect("it does not panic"))
            .fold(own, Result::and)
    })
}
