//! How time and memory grow from 5,000 modules to 50,000.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use nix::libc;

use super::{Scratch, Target, Times, WARM_UP, print_row, time};

const SIZES: [usize; 2] = [5_000, 50_000];
const MAX_GROWTH: f64 = 12.0;
const MAX_MEGABYTES: f64 = 300.0;

/// The modules that module `id` of `count` imports. Module 0 is the entry.
type Shape = fn(usize, usize) -> Vec<usize>;
const SHAPES: [(&str, Shape); 3] = [
    ("wide", |id, count| (1..count).filter(|_| id == 0).collect()),
    ("chain", |id, count| Vec::from_iter(Some(id + 1).filter(|&next| next < count))),
    ("cycle", |id, count| vec![if id + 1 < count { id + 1 } else { 1 }]),
];

#[derive(Default)]
struct Cost {
    times: Times,
    megabytes: f64,
}

pub fn run(scratch: &Scratch) -> Result<()> {
    for (name, shape) in SHAPES {
        let folder = |count: usize| format!("{name}{count}");
        for count in SIZES {
            write(&scratch.path(folder(count)), shape, count)?;
            time(&mut scratch.ours(&folder(count), "bump"))?;
        }
        let mut costs: [[Cost; 2]; 2] = Default::default();
        for round in 0..WARM_UP + 5 {
            for (size, count) in SIZES.into_iter().enumerate() {
                let last = scratch.path(folder(count)).join(file(count - 1));
                fs::write(&last, fs::read_to_string(&last)? + &format!("// edit {round}\n"))?;
                xtask::run(&mut Command::new("sync"))?;
                costs[0][size].add(&mut scratch.ours(&folder(count), "bump"))?;
                costs[1][size].add(&mut scratch.ours(&folder(count), "check"))?;
            }
        }
        for (command, [small, large]) in ["`bump` after one edit", "`check`"].iter().zip(&costs) {
            let title = format!("{command}, 50,000 modules, {name}");
            let growth =
                Target::Ratio(MAX_GROWTH).judge(large.times.median(), small.times.median());
            print_row(&title, &large.times, &format!("5,000: {}", small.times), growth);
        }
        let [small, large] =
            [0, 1].map(|size| costs[0][size].megabytes.max(costs[1][size].megabytes));
        let [growth, verdict] = Target::Ratio(MAX_GROWTH).judge(large, small);
        let limit = super::outcome(large, MAX_MEGABYTES);
        print_row(
            &format!("peak memory of either, {name}"),
            &format!("{large:.0} MB"),
            &format!("5,000: {small:.0} MB"),
            [growth, format!("{verdict}; {MAX_MEGABYTES} MB ({limit})")],
        );
    }
    Ok(())
}

fn file(id: usize) -> String {
    if id == 0 { "index.mjs".into() } else { format!("part{}/m{id}.mjs", id / 500) }
}

fn write(folder: &Path, shape: Shape, count: usize) -> Result<()> {
    for id in 0..count {
        let up = if id == 0 { "." } else { ".." };
        let import = |to: usize| format!("import \"{up}/{}\";\n", file(to));
        let imports: String = shape(id, count).into_iter().map(import).collect();
        let path = folder.join(file(id));
        fs::create_dir_all(path.parent().expect("it lies in a folder"))?;
        fs::write(path, imports + &super::app::leaf(&id.to_string()))?;
    }
    Ok(())
}

impl Cost {
    fn add(&mut self, command: &mut Command) -> Result<()> {
        let started = Instant::now();
        let pid = command.stdout(Stdio::null()).spawn()?.id() as i32;
        // SAFETY: all zeros are a valid `rusage`, and both pointers outlive the call.
        let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
        let waited = unsafe { libc::wait4(pid, &mut status, 0, &mut usage) };
        ensure!((waited, status) == (pid, 0), "{command:?} failed");
        self.times.0.push(started.elapsed());
        let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
        self.megabytes = self.megabytes.max(usage.ru_maxrss as f64 * unit / 1e6);
        Ok(())
    }
}
