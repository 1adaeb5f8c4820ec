//! The data folder's files. Only their owner may read them.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use secrecy::{ExposeSecret, SecretString};

use super::Error;
use crate::identity::random_secret;

/// What `sun_path` holds on macOS; Linux has four more.
const LONGEST_SOCKET_PATH: usize = 103;
const LOG: &str = "redis.log";

pub struct Folder(PathBuf);

impl Folder {
    /// Creates the folder if need be. `None` is `uvcount` in the user's data folder.
    pub fn open(path: Option<PathBuf>) -> Result<Self, Error> {
        let default = || etcetera::choose_base_strategy().map(|base| base.data_dir().join("uvcount"));
        let path = path.map_or_else(default, Ok).map_err(|_| Error::NoFolder)?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        let folder =
            Self(created.and_then(|()| std::path::absolute(&path)).map_err(|cause| Error::File { path, cause })?);
        if folder.socket().as_os_str().len() > LONGEST_SOCKET_PATH {
            Err(Error::LongPath(folder.0))
        } else {
            Ok(folder)
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("redis.sock")
    }

    /// The generated secret. The first caller makes it, and it is on disk before any data is written with it.
    pub fn secret(&self) -> Result<SecretString, Error> {
        let read_or_make = |mut file: File| {
            file.lock()?;
            if file.metadata()?.len() == 0 {
                writeln!(file, "{}", random_secret().expose_secret())?;
                file.sync_all()?;
                File::open(&self.0)?.sync_all()?;
            }
            fs::read_to_string(self.0.join("secret"))
        };
        let text = read_or_make(self.file("secret")?).map_err(|cause| self.error("secret", cause))?;
        Ok(text.trim().into())
    }

    pub(super) fn users_lock(&self) -> Result<File, Error> {
        self.file("users.lock")
    }

    pub(super) fn keeper_lock(&self) -> Result<File, Error> {
        self.file("keeper.lock")
    }

    pub(super) fn log(&self) -> Result<File, Error> {
        self.file(LOG)
    }

    pub(super) fn failure(&self) -> Error {
        let log = self.0.join(LOG);
        let text = fs::read_to_string(&log).unwrap_or_default();
        let lines: Vec<&str> = text.lines().collect();
        Error::Failed { log, lines: lines[lines.len().saturating_sub(5)..].join("\n") }
    }

    fn file(&self, name: &str) -> Result<File, Error> {
        let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(self.0.join(name));
        file.map_err(|cause| self.error(name, cause))
    }

    fn error(&self, name: &str, cause: io::Error) -> Error {
        Error::File { path: self.0.join(name), cause }
    }
}
