//! One open connection, to a server or to a cluster, and how a call is sent over it.

use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{MultipleNodeRoutingInfo, Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, Value};

use super::script::Invocation;
use super::{Result, StoreError};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const REPLICA_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

/// Calls are timed by their callers, the same way on every topology.
pub(super) fn server_config() -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(Some(CONNECT_TIMEOUT)).set_response_timeout(None)
}

/// Many tasks can use its clones at once.
#[derive(Clone)]
pub(super) enum Link {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Link {
    /// Runs commands on the primary that has `key`.
    pub async fn run(&mut self, key: &str, commands: &Pipeline) -> Result<Vec<Value>> {
        self.send(key, commands).await?.into_iter().map(checked).collect()
    }

    /// Returns a script's reply, and how many of `replicas` have confirmed its effects.
    pub async fn script(&mut self, script: &Invocation, replicas: u32) -> Result<(Value, u32)> {
        // Unlike SCRIPT LOAD, which needs every node of a cluster, sending the text goes by key.
        match self.script_command(script.key(), script.by_hash(), replicas).await {
            Err(error) if error.is_refusal("NOSCRIPT") => {
                self.script_command(script.key(), script.by_text(), replicas).await
            }
            replies => replies,
        }
    }

    /// Runs a command on every primary. Each reply is a pair: the primary's name, and what it said.
    pub async fn everywhere(&mut self, command: &Cmd) -> Result<Vec<Value>> {
        let replies = match self {
            Self::Server(server) => {
                vec![(Value::SimpleString("main".to_owned()), server.req_packed_command(command).await?)]
            }
            Self::Cluster(cluster) => {
                let primaries = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
                let Value::Map(replies) = checked(cluster.route_command(command.clone(), primaries).await?)? else {
                    return Err(StoreError::malformed("a cluster's reply names no nodes"));
                };
                replies
            }
        };
        replies.into_iter().map(|(name, reply)| Ok(Value::Array(vec![name, checked(reply)?]))).collect()
    }

    /// What tells the primaries of two keys apart, if anything can.
    pub fn route(&self, key: &str) -> Option<Route> {
        matches!(self, Self::Cluster(_)).then(|| Route::with_key(key, SlotAddr::Master))
    }

    async fn script_command(&mut self, key: &str, command: Cmd, replicas: u32) -> Result<(Value, u32)> {
        let mut commands = Pipeline::with_capacity(2);
        commands.add_command(command);
        if replicas > 0 {
            commands.cmd("WAIT").arg(replicas).arg(REPLICA_TIMEOUT.as_millis() as u64);
        }
        let mut replies = self.send(key, &commands).await?.into_iter();
        let reply = checked(replies.next().unwrap_or_default())?;
        // The script has run, so a refused WAIT must not pass for a refused write.
        let confirmed = replies.next().map_or(Ok(0), |count| parse(checked(count)?));
        Ok((reply, confirmed.map_err(|cause| StoreError::NoAnswer(cause.to_string()))?))
    }

    async fn send(&mut self, key: &str, commands: &Pipeline) -> Result<Vec<Value>> {
        Ok(match self {
            Self::Server(server) => server.req_packed_commands(commands, 0, commands.len()).await?,
            Self::Cluster(cluster) => {
                let route = SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master));
                cluster.route_pipeline(commands.clone(), 0, commands.len(), route).await?
            }
        })
    }
}

fn checked(reply: Value) -> Result<Value> {
    match reply {
        Value::ServerError(error) => Err(redis::RedisError::from(error).into()),
        reply => Ok(reply),
    }
}

pub(super) fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    T::from_redis_value(reply).map_err(StoreError::malformed)
}
