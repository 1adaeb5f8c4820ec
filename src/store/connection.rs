//! Sends single-slot calls to Redis: visits over the connection that the writers share, all else through a pool.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use deadpool::managed::{Manager, Metrics, Object, Pool, RecycleResult};
use futures_util::FutureExt;
use redis::aio::ConnectionLike;
use redis::cluster_routing::{MultipleNodeRoutingInfo, Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::{Cmd, FromRedisValue, InfoDict, Pipeline, Value};
use serde::de::DeserializeOwned;

use super::script::Invocation;
use super::topology::{Link, RedisUrl, Topology};
use super::{Result, StoreError};

/// How long one call may take, connecting included, so that a caller hears of an outage within five seconds.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
const REPLICA_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a count of connected replicas is believed.
const REPLICA_COUNT_LIFE: Duration = Duration::from_secs(1);
const POOL_SIZE: usize = 16;

pub(super) struct Connections {
    pool: Pool<Topology>,
    writers: tokio::sync::Mutex<Option<Arc<WritersLink>>>,
    replicas: Option<u32>,
}

struct WritersLink {
    link: Link,
    /// By route on a cluster, where each primary has replicas of its own.
    replica_counts: Mutex<HashMap<Option<Route>, (Instant, u32)>>,
}

impl Connections {
    pub fn new(url: &RedisUrl, replicas: Option<u32>) -> Result<Self> {
        let topology = Topology::new(url).map_err(|error| StoreError::Unreachable(error.to_string()))?;
        let pool = Pool::builder(topology).max_size(POOL_SIZE).build().expect("the pool has no timeouts of its own");
        Ok(Self { pool, writers: tokio::sync::Mutex::default(), replicas })
    }

    /// Whether a call can run more often than it was sent, because the client library resends it unasked.
    pub fn resends(&self) -> bool {
        matches!(self.pool.manager(), Topology::Cluster(_))
    }

    /// Runs commands whose keys share a slot with `key`. They must be safe to run twice.
    pub async fn query<T: FromRedisValue>(&self, key: &str, commands: &Pipeline) -> Result<T> {
        parse(Value::Array(self.pooled(Request::Commands(key, commands)).await?))
    }

    /// Runs a script that is safe to run twice.
    pub async fn invoke<T: DeserializeOwned>(&self, script: &Invocation) -> Result<T> {
        script.parse(self.pooled(Request::Script(script)).await?.first())
    }

    /// Runs a command that has no key on every primary.
    pub async fn on_primaries<T: FromRedisValue>(&self, command: &Cmd) -> Result<Vec<T>> {
        self.pooled(Request::Everywhere(command)).await?.into_iter().map(parse).collect()
    }

    /// Runs a script, safe to run twice, whose effects must reach the replicas before it counts as done.
    pub async fn write<T: DeserializeOwned>(&self, script: &Invocation) -> Result<T> {
        let shared = self.writers_link().await?;
        let sent = within_timeout(async {
            let mut link = shared.link.clone();
            let wanted = match self.replicas {
                Some(wanted) => wanted,
                None => shared.connected_replicas(&mut link, script.key()).await?,
            };
            let replies = link.script(script, wanted).await?;
            match replies.get(1).cloned().map(parse).transpose()? {
                Some(reached) if reached < wanted => Err(StoreError::Unreplicated { reached, wanted }),
                _ => script.parse(replies.first()),
            }
        });
        let reply = sent.await;
        if reply.as_ref().is_err_and(StoreError::spoils_connection) {
            self.writers.lock().await.take_if(|current| Arc::ptr_eq(current, &shared));
        }
        reply
    }

    async fn writers_link(&self) -> Result<Arc<WritersLink>> {
        let mut current = self.writers.lock().await;
        if let Some(shared) = &*current {
            return Ok(shared.clone());
        }
        let link = within_timeout(async { Ok(self.pool.manager().connect().await?) }).await.map_err(unreachable)?;
        Ok(current.insert(Arc::new(WritersLink { link, replica_counts: Mutex::default() })).clone())
    }

    async fn pooled(&self, request: Request<'_>) -> Result<Vec<Value>> {
        within_timeout(async {
            loop {
                let link = self.pool.get().await.map_err(|error| match error {
                    deadpool::managed::PoolError::Backend(error) => unreachable(error.into()),
                    other => StoreError::Unreachable(other.to_string()),
                })?;
                let was_idle = Object::metrics(&link).recycle_count > 0;
                let mut loan = Loan(Some(link));
                match loan.send(&request).await {
                    // It may have broken while it lay in the pool; a new connection's failure is final.
                    Err(error) if error.spoils_connection() && was_idle => {}
                    reply => return reply,
                }
            }
        })
        .await
    }
}

enum Request<'a> {
    Commands(&'a str, &'a Pipeline),
    Script(&'a Invocation),
    Everywhere(&'a Cmd),
}

/// A pooled connection, which goes back only after a sound reply: one that timed out may lead to a dead server.
struct Loan(Option<Object<Topology>>);

impl Loan {
    async fn send(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        let link = self.0.as_mut().expect("a loan sends once");
        let reply = match request {
            Request::Commands(key, commands) => link.run(key, commands).await,
            Request::Script(script) => link.script(script, 0).await,
            Request::Everywhere(command) => link.everywhere(command).await,
        };
        if !reply.as_ref().is_err_and(StoreError::spoils_connection) {
            self.0 = None;
        }
        reply
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl Manager for Topology {
    type Type = Link;
    type Error = redis::RedisError;

    async fn create(&self) -> redis::RedisResult<Link> {
        self.connect().await
    }

    /// No check, which would cost a round trip: the call itself shows whether the connection works.
    async fn recycle(&self, _: &mut Link, _: &Metrics) -> RecycleResult<Self::Error> {
        Ok(())
    }
}

impl WritersLink {
    async fn connected_replicas(&self, link: &mut Link, key: &str) -> Result<u32> {
        let route = matches!(link, Link::Cluster(_)).then(|| Route::with_key(key, SlotAddr::Master));
        let counts = || self.replica_counts.lock().expect("no holder panics");
        if let Some((_, count)) = counts().get(&route).filter(|(read, _)| read.elapsed() < REPLICA_COUNT_LIFE) {
            return Ok(*count);
        }
        let (info,): (InfoDict,) =
            parse(Value::Array(link.run(key, redis::pipe().cmd("INFO").arg("replication")).await?))?;
        // One that is still copying the data cannot confirm anything.
        let replicas = (0..).map_while(|number| info.get::<String>(&format!("slave{number}")));
        let count = replicas.filter(|replica| replica.contains("state=online")).count() as u32;
        counts().insert(route, (Instant::now(), count));
        Ok(count)
    }
}

impl Link {
    async fn run(&mut self, key: &str, commands: &Pipeline) -> Result<Vec<Value>> {
        let replies = match self {
            Self::Server(server) => server.req_packed_commands(commands, 0, commands.len()).await?,
            Self::Cluster(cluster) => {
                let route = SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master));
                cluster.route_pipeline(commands.clone(), 0, commands.len(), route).await?
            }
        };
        replies.into_iter().map(checked).collect()
    }

    /// Sends the script's hash, and its text to a server that lacks it: unlike `SCRIPT LOAD`, that goes by key.
    async fn script(&mut self, script: &Invocation, replicas: u32) -> Result<Vec<Value>> {
        let pipeline = |command: Cmd| {
            let mut commands = Pipeline::with_capacity(2);
            commands.add_command(command);
            if replicas > 0 {
                commands.cmd("WAIT").arg(replicas).arg(REPLICA_TIMEOUT.as_millis() as u64);
            }
            commands
        };
        match self.run(script.key(), &pipeline(script.by_hash())).await {
            Err(error) if error.is_refusal("NOSCRIPT") => self.run(script.key(), &pipeline(script.by_text())).await,
            replies => replies,
        }
    }

    async fn everywhere(&mut self, command: &Cmd) -> Result<Vec<Value>> {
        match self {
            Self::Server(server) => Ok(vec![checked(server.req_packed_command(command).await?)?]),
            Self::Cluster(cluster) => {
                let primaries = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
                match checked(cluster.route_command(command.clone(), primaries).await?)? {
                    Value::Map(replies) => replies.into_iter().map(|(_, reply)| checked(reply)).collect(),
                    _ => Err(StoreError::malformed("a cluster's reply names no nodes")),
                }
            }
        }
    }
}

fn checked(reply: Value) -> Result<Value> {
    match reply {
        Value::ServerError(error) => Err(redis::RedisError::from(error).into()),
        reply => Ok(reply),
    }
}

fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    T::from_redis_value(reply).map_err(StoreError::malformed)
}

fn unreachable(error: StoreError) -> StoreError {
    match error {
        StoreError::NoAnswer(cause) => StoreError::Unreachable(cause),
        refusal => refusal,
    }
}

fn within_timeout<T>(call: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    let late = |_| StoreError::NoAnswer(format!("nothing within {} seconds", CALL_TIMEOUT.as_secs()));
    tokio::time::timeout(CALL_TIMEOUT, call).map(move |reply| reply.map_err(late)?)
}
