//! Asks the Sentinels which server is the primary.

use std::collections::HashMap;

use futures_util::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::sentinel::{SentinelClient, SentinelNodeConnectionInfo, SentinelServerType};
use redis::{Client, ConnectionAddr, ConnectionInfo, RedisConnectionInfo, RedisResult, TlsMode};
use tokio::sync::Mutex;

use super::link::{server_config, tcp_settings};

pub(super) struct Sentinels {
    name: String,
    /// Each Sentinel without a login and, if the primary has one, with that: it may want either.
    addresses: Vec<ConnectionInfo>,
    client: Mutex<SentinelClient>,
}

impl Sentinels {
    pub fn new(sentinels: &[ConnectionInfo], name: &str, primary: &RedisConnectionInfo) -> RedisResult<Self> {
        let mut node = SentinelNodeConnectionInfo::default().set_redis_connection_info(primary.clone());
        if sentinels.iter().any(|sentinel| matches!(sentinel.addr(), ConnectionAddr::TcpTls { .. })) {
            node = node.set_tls_mode(TlsMode::Secure);
        }
        let open = sentinels.iter().map(|sentinel| sentinel.clone().set_redis_settings(RedisConnectionInfo::default()));
        let addresses: Vec<_> =
            open.chain(sentinels.iter().filter(|_| primary.password().is_some()).cloned()).collect();
        let node = Some(node.set_tcp_settings(tcp_settings()));
        let client = SentinelClient::build(addresses.clone(), name, node, SentinelServerType::Master)?;
        Ok(Self { name: name.to_owned(), addresses, client: Mutex::new(client) })
    }

    pub async fn connect_to_primary(&self) -> RedisResult<MultiplexedConnection> {
        self.client.lock().await.get_async_connection_with_config(&server_config()).await
    }

    /// Whether this server is the primary, and is not being replaced. Only the Sentinel that leads a failover knows of
    /// it, so all that answer must agree.
    pub async fn confirm(&self, run_id: &str) -> bool {
        let ask = async |address: &ConnectionInfo| {
            let mut sentinel = Client::open(address.clone())?.get_multiplexed_async_connection().await?;
            redis::cmd("SENTINEL")
                .arg("MASTER")
                .arg(&self.name)
                .query_async::<HashMap<String, String>>(&mut sentinel)
                .await
        };
        let views: Vec<_> = join_all(self.addresses.iter().map(ask)).await.into_iter().flatten().collect();
        let agrees = |view: &HashMap<String, String>| {
            view.get("runid").is_some_and(|id| id == run_id)
                && view.get("flags").is_some_and(|flags| !flags.contains("failover_in_progress"))
        };
        !views.is_empty() && views.iter().all(agrees)
    }
}
