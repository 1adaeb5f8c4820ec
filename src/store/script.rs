//! The scripts of `migrations-lua/`, and how a call to one is put together.
//!
//! A script's first argument is its plan, a JSON object of named sections. A plan refers to keys and to further
//! arguments by their Lua positions, which [`Call`] hands out. A script replies with JSON.

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;

use redis::{Cmd, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, StoreError};

macro_rules! scripts {
    ($($name:ident = $file:literal),* $(,)?) => {
        $(pub(super) static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new(include_str!(concat!("../../migrations-lua/", $file, ".lua"))));)*
    };
}

scripts! {
    CONFIGURE = "configure",
    GATE = "gate",
    INITIALIZE = "initialize",
    LEASE = "lease",
    LOOKUP = "lookup",
    PROBE = "probe",
    RETIME = "retime",
    RIGHTS = "rights",
    SPLIT = "split",
    SWAP = "swap",
    SWEEP = "sweep",
    WRITE = "write",
}

macro_rules! libraries {
    ($($name:literal),* $(,)?) => {
        const LIBRARIES: &[(&str, &str)] =
            &[$(($name, include_str!(concat!("../../migrations-lua/lib/", $name, ".lua")))),*];
    };
}

libraries![
    "apply", "buckets", "deadline", "decide", "guard", "history", "ids", "late", "receipt", "save", "sketches",
    "state", "summary", "weeks",
];

pub(super) struct Script {
    pub text: String,
    hash: String,
}

impl Script {
    fn new(file: &str) -> Self {
        let (shebang, body) = file.split_once('\n').expect("a script starts with a shebang line");
        let mut text = format!("{shebang}\n");
        let body = link(body, &mut text, &mut Vec::new());
        text.push_str(&body);
        Self { hash: redis::Script::new(&text).get_hash().to_owned(), text }
    }
}

/// Redis has no `require`. Appends each library that `source` needs to `prelude`, once, and returns `source` with
/// the calls replaced. A library still runs only when it is first required: Redis runs the whole script on each
/// call, and defining functions that it does not use would cost as much as a few commands.
fn link(source: &str, prelude: &mut String, linked: &mut Vec<&'static str>) -> String {
    let mut source = source.to_owned();
    for (name, library) in LIBRARIES {
        let call = format!("require('{name}')");
        if source.contains(&call) && !linked.contains(name) {
            linked.push(name);
            let library = link(library, prelude, linked);
            prelude.push_str(&format!("local lib_{name}\nlocal function load_{name}() lib_{name} = (function()\n{library}end)() return lib_{name} end\n"));
        }
        source = source.replace(&call, &format!("(lib_{name} or load_{name}())"));
    }
    source
}

/// A run of 8-byte arguments: `count` of them, from `ARGV[arg]`.
#[derive(Debug, Clone, Copy, Serialize)]
pub(super) struct Args {
    arg: usize,
    count: usize,
}

/// The keys and arguments of a call that is being planned.
#[derive(Default)]
pub(super) struct Call {
    key_bytes: Vec<u8>,
    key_ends: Vec<usize>,
    args: Vec<[u8; 8]>,
}

impl Call {
    /// Declares a key, and returns its position in `KEYS`.
    pub fn key(&mut self, name: impl Display) -> usize {
        write!(self.key_bytes, "{name}").expect("a Vec takes any write");
        self.key_ends.push(self.key_bytes.len());
        self.key_ends.len()
    }

    /// The position that the next key will have.
    pub fn next_key(&self) -> usize {
        self.key_ends.len() + 1
    }

    pub fn args(&mut self, values: impl IntoIterator<Item = u64>) -> Args {
        let before = self.args.len();
        self.args.extend(values.into_iter().map(u64::to_be_bytes));
        Args { arg: before + 2, count: self.args.len() - before }
    }

    /// A plan leaves out what is absent: to Lua, JSON's `null` is a value.
    pub fn finish(self, script: &'static Script, plan: &impl Serialize) -> Invocation {
        Invocation { script, plan: serde_json::to_vec(plan).expect("a plan is plain data"), call: self }
    }
}

pub(super) struct Invocation {
    script: &'static Script,
    call: Call,
    plan: Vec<u8>,
}

impl Invocation {
    /// The first key, whose slot is that of all.
    pub fn key(&self) -> &str {
        std::str::from_utf8(&self.call.key_bytes[..self.call.key_ends[0]]).expect("keys are text")
    }

    pub fn by_hash(&self) -> Cmd {
        self.command("EVALSHA", &self.script.hash)
    }

    pub fn by_text(&self) -> Cmd {
        self.command("EVAL", &self.script.text)
    }

    fn command(&self, name: &str, script: &str) -> Cmd {
        let Call { key_bytes, key_ends, args } = &self.call;
        let bytes = 16 + script.len() + key_bytes.len() + self.plan.len() + 8 * args.len();
        let mut command = Cmd::with_capacity(4 + key_ends.len() + args.len(), bytes);
        command.arg(name).arg(script).arg(key_ends.len());
        let mut start = 0;
        for &end in key_ends {
            command.arg(&key_bytes[start..end]);
            start = end;
        }
        command.arg(&self.plan[..]);
        for arg in args {
            command.arg(&arg[..]);
        }
        command
    }

    pub fn parse<T: DeserializeOwned>(&self, reply: &Value) -> Result<T> {
        match reply {
            Value::BulkString(json) => serde_json::from_slice(json).map_err(StoreError::malformed),
            _ => Err(StoreError::malformed("a script's reply is not JSON")),
        }
    }
}
