//! A server as a child process.

use std::{collections::VecDeque, env, io, process::Stdio, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::{TokioChildProcess, Transport},
};
use tokio::{io::AsyncReadExt, time::timeout};

use crate::config::Launch;

/// The configs of the gateways that this process runs under, so that one cannot start itself through a wrapper.
pub const ANCESTRY: &str = "TOOLGATE_ANCESTRY";
/// Variables that a client passes to the gateway only for the servers whose entries name them.
pub const FORWARDED: &str = "TOOLGATE_FORWARDED";
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
const KEPT_STDERR_BYTES: usize = 4096;
/// Clients give the gateway about two seconds to end, so it can give its own servers less.
const GRACE: Duration = Duration::from_millis(600);

/// The end of what a server wrote to its standard error.
#[derive(Clone, Default)]
pub struct Stderr(Arc<Mutex<VecDeque<u8>>>);

impl Stderr {
    pub fn text(&self) -> String {
        let mut kept = self.0.lock();
        let is_cut = kept.len() == KEPT_STDERR_BYTES;
        let text = String::from_utf8_lossy(kept.make_contiguous());
        // The rest of a cut line could be the rest of a secret.
        if is_cut { text.split_once('\n').unwrap_or_default().1 } else { &text }.trim().to_owned()
    }
}

pub struct Child(Option<TokioChildProcess>);

impl Child {
    pub fn spawn(launch: &Launch, ancestry: &str, stderr: &Stderr) -> Result<Self> {
        let cwd = launch.cwd.clone().map_or_else(env::current_dir, Ok)?;
        ensure!(cwd.is_dir(), "its folder {} does not exist", cwd.display());
        let path = launch.env.get("PATH").map(Into::into).or_else(|| env::var_os("PATH"));
        let program = which::which_in(&launch.command, path, &cwd).ok().with_context(|| format!("the command {} was not found", launch.command))?;
        let mut command = tokio::process::Command::new(program);
        let forwarded = env::var(FORWARDED).unwrap_or_default();
        for name in forwarded.split(',').filter(|name| !name.is_empty()).chain([FORWARDED, "TOOLGATE_STATE"]) {
            command.env_remove(name);
        }
        command.args(&launch.args).envs(&launch.env).env(ANCESTRY, ancestry).current_dir(cwd);
        let builder = TokioChildProcess::builder(command).stderr(Stdio::piped()).max_line_length(MAX_MESSAGE_BYTES);
        let (process, pipe) = builder.spawn().with_context(|| format!("the command {} cannot be run", launch.command))?;
        let kept = stderr.0.clone();
        kept.lock().clear();
        tokio::spawn(async move {
            let (mut pipe, mut buffer) = (pipe?, [0; 2048]);
            loop {
                let length = pipe.read(&mut buffer).await.ok().filter(|length| *length > 0)?;
                let mut kept = kept.lock();
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
                kept.drain(..excess);
            }
            #[allow(unreachable_code, reason = "it names the block's type")]
            Some(())
        });
        Ok(Self(Some(process)))
    }
}

impl Drop for Child {
    /// Kills the process group now; rmcp would leave that to a task that may never run.
    fn drop(&mut self) {
        _ = self.0.take().and_then(TokioChildProcess::into_inner).map(|mut child| child.start_kill());
    }
}

impl Transport<RoleClient> for Child {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleClient>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let sending = self.0.as_mut().map(|process| process.send(message));
        async { sending.ok_or(io::ErrorKind::BrokenPipe)?.await }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        self.0.as_mut()?.receive().await
    }

    /// Closes its input, then terminates its process group, then kills that.
    async fn close(&mut self) -> io::Result<()> {
        if let Some(process) = &mut self.0 {
            _ = timeout(GRACE, process.graceful_shutdown()).await;
        }
        if let Some(mut child) = self.0.take().and_then(TokioChildProcess::into_inner) {
            #[cfg(unix)]
            if child.signal(15).is_ok() {
                _ = timeout(GRACE, child.wait()).await;
            }
            _ = child.start_kill();
        }
        Ok(())
    }
}
