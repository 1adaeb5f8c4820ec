//! The file that a restore reads: once to check it, and once to load it.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::Path;

use super::{Contents, Error, Fault, PIPE, inspect};

pub struct Source {
    /// As messages call it.
    pub name: String,
    pub contents: Contents,
    file: File,
}

impl Source {
    pub fn check(path: &Path) -> Result<Self, Error> {
        let is_pipe = path == Path::new(PIPE);
        if is_pipe && io::stdin().is_terminal() {
            return Err(Error::Terminal);
        }
        let name = if is_pipe { "standard input".to_owned() } else { path.display().to_string() };
        match if is_pipe { spool(io::stdin()) } else { read(path) } {
            Ok((contents, file)) => Ok(Self { name, contents, file }),
            Err(fault) => Err(Error::Unusable { file: name, fault }),
        }
    }

    pub fn rewound(&self) -> Result<&File, Error> {
        (&self.file).rewind().map(|()| &self.file).map_err(|cause| self.unusable(cause))
    }

    pub fn unusable(&self, fault: impl Into<Fault>) -> Error {
        Error::Unusable { file: self.name.clone(), fault: fault.into() }
    }
}

fn read(path: &Path) -> Result<(Contents, File), Fault> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok((inspect(&file)?, file)) } else { spool(file) }
}

/// Keeps a copy of what can be read only once, in a file that has no name.
fn spool(from: impl Read) -> Result<(Contents, File), Fault> {
    let copy = tempfile::tempfile().map_err(unspooled)?;
    Ok((inspect(Tee(from, &copy))?, copy))
}

fn unspooled(cause: io::Error) -> io::Error {
    io::Error::other(format!("a pipe is copied to {} (TMPDIR) first: {cause}", std::env::temp_dir().display()))
}

struct Tee<'a, R>(R, &'a File);

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(bytes)?;
        self.1.write_all(&bytes[..count]).map(|()| count).map_err(unspooled)
    }
}
