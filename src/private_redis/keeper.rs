//! The process that runs the private Redis for as long as anybody uses it.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use super::{Error, Folder};

const PROGRAMS: [&str; 2] = ["redis-server", "valkey-server"];

pub fn program() -> Result<PathBuf, Error> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = PROGRAMS.iter().flat_map(|name| std::env::split_paths(&path).map(move |folder| folder.join(name)));
    places.into_iter().find(|place| place.is_file()).ok_or(Error::NoProgram)
}

/// Returns when the last user is gone, or at once if another keeper runs.
pub async fn run(folder: Folder) -> Result<(), Error> {
    let keeper_lock = folder.keeper_lock()?;
    if keeper_lock.try_lock().is_err() {
        return Ok(());
    }
    // A service manager signals every process of a unit, and the users still have their queues to store.
    let _ignored = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);

    let users_lock = folder.users_lock()?;
    let (report, mut unused) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || report.send(users_lock.lock().map(|()| users_lock)));
    loop {
        let mut redis = start(&folder, &keeper_lock)?;
        tokio::select! {
            _no_new_users = &mut unused => {
                if let Some(pid) = redis.id().and_then(|id| Pid::from_raw(id as i32)) {
                    kill_process(pid, Signal::TERM).map_err(|cause| Error::Spawn(cause.into()))?;
                }
                return redis.wait().await.map(drop).map_err(Error::Spawn);
            }
            status = redis.wait() => match status.map_err(Error::Spawn)?.code() {
                // It refused to run, and would again. Its reason is in the log.
                Some(1..) => std::process::exit(1),
                _ => tokio::time::sleep(Duration::from_millis(100)).await,
            },
        }
    }
}

fn start(folder: &Folder, keeper_lock: &File) -> Result<Child, Error> {
    let mut redis = Command::new(program()?);
    redis.current_dir(folder.path()).args(["--port", "0", "--unixsocket", "redis.sock", "--unixsocketperm", "600"]);
    redis.args(["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--loglevel", "warning"]);
    // Redis shares the lock as its standard input, so a second cannot open the same files while this one lives.
    redis.stdin(keeper_lock.try_clone().map_err(Error::Spawn)?).stdout(folder.log()?).stderr(Stdio::inherit());
    end_with_keeper(&mut redis);
    redis.spawn().map_err(Error::Spawn)
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn end_with_keeper(redis: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { redis.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)) };
}

#[cfg(not(target_os = "linux"))]
fn end_with_keeper(_: &mut Command) {}
