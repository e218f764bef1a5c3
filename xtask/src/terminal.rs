//! A program on a pseudo-terminal of its own.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyhow::Result;
use nix::pty::{Winsize, openpty};

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Result<Self> {
        let pair = openpty(&Winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
        // Only copies are closed on exec, and another test's child must not keep these open.
        let (keyboard, far_end) = (File::from(pair.master.try_clone()?), pair.slave.try_clone()?);
        drop(pair);
        // SAFETY: both calls are async-signal-safe. They make it the terminal's foreground process.
        unsafe {
            command.pre_exec(|| {
                nix::libc::setsid();
                nix::libc::ioctl(0, nix::libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        command.env("TERM", "xterm").stdin(far_end.try_clone()?).stdout(far_end.try_clone()?);
        let child = command.stderr(far_end).spawn()?;
        let screen = Arc::new(Mutex::new(Vec::new()));
        let (mut output, shown) = (keyboard.try_clone()?, Arc::clone(&screen));
        let reader = std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shown.lock().expect("no holder panics").extend(&bytes[..count]);
            }
        });
        Ok(Self { child, keyboard, screen, reader: Some(reader) })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().expect("no holder panics")).into_owned()
    }

    pub fn wait_for(&self, text: &str) -> Result<()> {
        crate::wait_until(|| self.screen().contains(text))
            .map_err(|error| error.context(format!("no {text:?} in {}", self.screen())))
    }

    pub fn press(&mut self, keys: &str) -> Result<()> {
        Ok(self.keyboard.write_all(keys.as_bytes())?)
    }

    /// Waits for its end, and returns its exit code.
    pub fn finish(&mut self) -> Result<Option<i32>> {
        let code = self.child.wait()?.code();
        self.reader.take().map(JoinHandle::join);
        Ok(code)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
