//! The Redis that uvcount runs for itself when none is configured. It listens only on a socket in the data folder.
//!
//! Two file locks, which the system releases however a process ends, say who needs it and who runs it:
//! - Each command that uses it holds `users.lock`, shared.
//! - One keeper process holds `keeper.lock`, together with the Redis that it starts and restarts. The keeper waits to
//!   have `users.lock` alone, which it gets when the last user is gone, and then stops Redis.

mod folder;
pub mod keeper;

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

pub use folder::Folder;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

/// The hidden command that runs [`keeper::run`].
pub const KEEPER_COMMAND: &str = "keep-private-redis";
const START_PATIENCE: Duration = Duration::from_secs(30);
const STOP_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no Redis is configured, and redis-server is not on the PATH; install it (`apt install redis-server`, `dnf \
         install valkey` or `brew install redis`), or set UVCOUNT_REDIS_URL to a running Redis"
    )]
    NoProgram,
    #[error("cannot find your data folder; set UVCOUNT_DATA_DIR")]
    NoFolder,
    #[error("the path of {} is too long for a socket; set UVCOUNT_DATA_DIR to a shorter one", .0.display())]
    LongPath(PathBuf),
    #[error("cannot use {}: {cause}; set UVCOUNT_DATA_DIR to a folder that you can write to", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("cannot start a process: {0}")]
    Spawn(std::io::Error),
    #[error("the private Redis did not start; {} ends with:\n{lines}", log.display())]
    Failed { log: PathBuf, lines: String },
}

/// While this lives, the private Redis runs.
pub struct Lease {
    folder: Folder,
    users_lock: File,
}

impl Lease {
    /// Returns once Redis listens, starting it if need be.
    pub async fn take(folder: Folder) -> Result<Self, Error> {
        let users_lock = folder.users_lock()?;
        // Refused only while a keeper is stopping the last Redis.
        while users_lock.try_lock_shared().is_err() {
            tokio::time::sleep(POLL).await;
        }
        let lease = Self { folder, users_lock };
        let (began, mut keeper) = (Instant::now(), None::<Child>);
        while UnixStream::connect(lease.socket()).await.is_err() {
            let ended = keeper.as_mut().and_then(|keeper| keeper.try_wait().ok()?);
            if ended.is_some_and(|status| !status.success()) || began.elapsed() > START_PATIENCE {
                return Err(lease.folder.failure());
            }
            if keeper.is_none() || ended.is_some() {
                keeper = lease.start_keeper()?;
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(lease)
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.socket()
    }

    /// What Redis last logged, as the reason why it is not there.
    pub fn failure(&self) -> Error {
        self.folder.failure()
    }

    /// Replaces a keeper that dies, for as long as it is polled.
    pub async fn keep_running(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            match self.start_keeper() {
                Ok(Some(_)) => tracing::warn!("the private Redis had stopped, and is being started again"),
                Ok(None) => {}
                Err(error) => tracing::error!("{error}"),
            }
        }
    }

    /// `None` if there is one.
    fn start_keeper(&self) -> Result<Option<Child>, Error> {
        if self.folder.keeper_lock()?.try_lock().is_err() {
            return Ok(None);
        }
        keeper::program()?;
        let mut keeper = std::process::Command::new(std::env::current_exe().map_err(Error::Spawn)?);
        keeper.arg(KEEPER_COMMAND).arg("--data-dir").arg(self.folder.path());
        // In a group of its own, so that Ctrl-C on one user does not take Redis from the others.
        keeper.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(self.folder.log()?);
        Command::from(keeper).spawn().map(Some).map_err(Error::Spawn)
    }
}

impl Drop for Lease {
    /// The last user waits for Redis to stop, so that the folder can be copied as soon as the command has ended.
    fn drop(&mut self) {
        let users = &self.users_lock;
        let is_used = || {
            // Refused alone but granted shared: other users hold it. Refused both ways, the keeper does.
            let is_used = users.try_lock().is_err() && users.try_lock_shared().is_ok();
            let _ = users.unlock();
            is_used
        };
        let _ = users.unlock();
        let (began, Ok(keeper)) = (Instant::now(), self.folder.keeper_lock()) else { return };
        while !is_used() && keeper.try_lock().is_err() && began.elapsed() < STOP_PATIENCE {
            std::thread::sleep(POLL);
        }
    }
}
