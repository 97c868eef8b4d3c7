//! A local process that is an agent or stands for one, such as ssh or srun.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, bounded};

use crate::base::text::one_line;
use crate::base::{Context, Kind, Result};
use crate::cluster::registry::back_off;
use crate::host::process::die_with_parent;

pub struct AgentProcess {
    child: Child,
    /// The signal that ends it.
    signal: libc::c_int,
    lines: Receiver<String>,
    /// The last of its standard error.
    said: VecDeque<String>,
}

impl AgentProcess {
    /// It gets a process group of its own, so that Ctrl-C reaches only the coordinator, which then stops it in order.
    pub fn spawn(mut command: Command, signal: libc::c_int) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
        let spawned = die_with_parent(&mut command, signal).spawn();
        let mut child = spawned.cannot(format_args!("run {}", command.get_program().display())).map_err(|error| {
            error.kind(Kind::Input).help("install it, correct `binary`, or choose another --launcher")
        })?;
        let (sender, lines) = bounded(256);
        let pipe = child.stderr.take();
        std::thread::spawn(move || {
            for line in
                pipe.into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n')).map_while(std::io::Result::ok)
            {
                let _ = sender.try_send(one_line(&String::from_utf8_lossy(&line)).trim().to_string());
            }
        });
        Ok(Self { child, signal, lines, said: VecDeque::new() })
    }

    /// Writes lines to its standard input. A process that cannot take them has ended, which is reported in turn.
    pub fn tell<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>) {
        let text: String = lines.into_iter().flat_map(|line| [line, "\n"]).collect();
        let _ = self.child.stdin.as_mut().map(|pipe| pipe.write_all(text.as_bytes()));
    }

    /// The next line of its standard error, if one comes in time.
    pub fn listen(&mut self, time: Duration) -> Option<String> {
        let line = self.lines.recv_timeout(time).ok()?;
        self.said.push_back(line.clone());
        self.said.drain(..self.said.len().saturating_sub(4));
        Some(line)
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// How it ended and its last words, if it has ended.
    pub fn ended(&mut self) -> Option<String> {
        let status = self.status()?;
        while self.listen(Duration::from_millis(100)).is_some() {}
        let said = self.said.iter().filter(|line| !line.is_empty()).map(|line| format!("; {line}"));
        Some(format!("ended ({status}){}", said.collect::<String>()))
    }

    /// Waits for it to end by itself, while `patient` holds.
    pub fn wait_while(&mut self, mut patient: impl FnMut() -> bool) {
        let start = Instant::now();
        while self.status().is_none() && patient() {
            back_off(start.elapsed());
        }
    }
}

impl Drop for AgentProcess {
    fn drop(&mut self) {
        if self.status().is_none() {
            // SAFETY: the child has not been waited for, so the id is still its own.
            unsafe { libc::kill(self.child.id() as _, self.signal) };
            let start = Instant::now();
            self.wait_while(|| start.elapsed() < Duration::from_secs(1));
            let _ = self.child.kill();
            // The kernel now destroys its QPs, which may take long and needs no one to wait for it.
            self.wait_while(|| start.elapsed() < Duration::from_millis(1200));
        }
    }
}
