//! Many runs at once, and consumers that do not play along.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::{random, size};
use crate::support::*;

#[test]
fn sixteen_runs_at_once_take_turns_and_reload_once() {
    for stamps in ["source", "loader"] {
        let (unit, mut bot) = Scratch::running(CHAIN, &node(), Host::Hot);
        for round in 1..=size(2, 30) {
            unit.write("b.mjs", format!("export const value = {round};"));
            let apply = || unit.apply(&format!("--stamps {stamps}")).is("verified").written().len();
            let written: usize = std::thread::scope(|scope| {
                let runs: Vec<_> = (0..16).map(|_| scope.spawn(apply)).collect();
                runs.into_iter().map(|run| run.join().unwrap()).sum()
            });
            assert_eq!(written, if stamps == "source" { 2 } else { 0 });
            assert_eq!(bot.ask("[ext.value, loads]"), format!("{round},{}", round + 1));
        }
    }
}

/// No command may prove anything, or take long over it.
#[track_caller]
fn proves_nothing(unit: &Scratch) {
    for line in ["--settle 0 --timeout 0.2", "status --timeout 0.2"] {
        let started = Instant::now();
        assert!(matches!(unit.run(line).code, Some(1 | 3)));
        assert!(started.elapsed() < Duration::from_secs(30));
    }
}

#[test]
fn a_consumer_that_is_stopped_or_hung_is_not_verified_until_it_goes_on() {
    let hang = "setImmediate(() => { while (fs.existsSync('../hang')); })";
    let fixture = format!("{CHAIN}globalThis.fs = await import('node:fs');");
    for is_stopped in [true, false] {
        let (unit, mut bot) = Scratch::running(&fixture, &node(), Host::Hot);
        unit.write("../hang", "");
        match is_stopped {
            true => bot.signal(Signal::SIGSTOP),
            false => drop(bot.ask(hang)),
        }
        // At full size, the requests that wait for it overflow the socket's backlog.
        for round in 0..size(2, 120) {
            unit.write("b.mjs", format!("export const value = {round};"));
            proves_nothing(&unit);
        }
        std::fs::remove_file(unit.path("../hang")).unwrap();
        bot.signal(Signal::SIGCONT);
        bot.ask("'awake'");
        unit.write("b.mjs", "export const value = 'last';");
        unit.apply("").is("verified");
        assert_eq!(bot.value(), "last");
    }
}

#[test]
fn a_consumer_that_talks_nonsense_is_not_verified() {
    let mut random = random();
    let babble = |random: &mut fastrand::Rng| {
        let bytes: Vec<_> = (0..random.usize(1..200)).map(|_| random.u8(..)).collect();
        format!("socket.end(Buffer.from({bytes:?}))")
    };
    let mut answers: Vec<String> = [
        "socket.destroy()",
        "0",
        "socket.end('{\"complete\": 7}\\n')",
        "setInterval(() => socket.write(' '), 50)",
        "setInterval(() => socket.write('['.repeat(1e5)), 1)",
    ]
    .map(String::from)
    .into();
    answers.extend((0..size(1, 40)).map(|_| babble(&mut random)));
    let fixture = format!("{CHAIN}globalThis.net = await import('node:net');");
    let (unit, mut bot) = Scratch::running(&fixture, &node(), Host::Hot);
    let socket = unit.probe_file(&bot, "sock");
    std::fs::remove_file(&socket).unwrap();
    let server = "net.createServer({ allowHalfOpen: true }, (socket) => answer(socket.on('error', () => {})))";
    bot.ask(&format!("new Promise((done) => {server}.listen({socket:?}, done))"));
    for answer in answers {
        bot.ask(&format!("globalThis.answer = (socket) => {answer}"));
        proves_nothing(&unit);
    }
}
