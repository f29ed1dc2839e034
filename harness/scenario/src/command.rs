//! The user's `--apply` and `--delete` commands.

use std::process::Stdio;
use std::time::Duration;

use chainproof_observe::error::{Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

/// Runs a command in a shell. The manifests go to its standard input, never into it.
pub(crate) async fn pipe_to(command: &str, manifests: &str, deadline: Duration) -> Result<()> {
    let run = async {
        let mut shell = tokio::process::Command::new("sh");
        let mut child = shell
            .args(["-c", command])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let input = child.stdin.take();
        // A command is free not to read its input.
        let feed = async move { input?.write_all(manifests.as_bytes()).await.ok() };
        let (_, output) = tokio::join!(feed, child.wait_with_output());
        output
    };
    let doing = || format!("run `{command}`");
    let output = timeout(deadline, run)
        .await
        .map_err(|_| Error::system(doing(), format!("it did not finish in {deadline:?}")))?
        .map_err(|error| Error::system(doing(), error))?;
    if output.status.success() {
        Ok(())
    } else {
        Err(Error::system(doing(), format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim())))
    }
}
