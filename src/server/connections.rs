//! The accept loop. It stands in for `axum::serve`, which has no header timeout, no limit on connections and no
//! deadline for shutting down.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::http::Interface;
use crate::http::client::Peer;

/// Also how long an idle connection is kept, so it is above the 60 seconds of most proxies.
const HEADER_PATIENCE: Duration = Duration::from_secs(75);
const MAX_HEADER_BYTES: usize = 64 * 1024;
const MAX_CONNECTIONS: usize = 4096;
const OPEN_REQUEST_PATIENCE: Duration = Duration::from_secs(6);

pub async fn serve(listener: TcpListener, interface: Interface, stopping: &CancellationToken) {
    let (graceful, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE).max_buf_size(MAX_HEADER_BYTES);
    // Most replies are a few bytes, for which one plain write is cheaper.
    http.writev(false);
    // A request that has arrived whole is handled to its end, even if its sender has hung up.
    http.half_close(true);

    let accept = async || (places.clone().acquire_owned().await, listener.accept().await);
    while let Some((place, accepted)) = stopping.run_until_cancelled(accept()).await {
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        // Fails only on a connection that is closed already.
        let _ = stream.set_nodelay(true);
        let interface = interface.clone();
        let service = service_fn(move |request| {
            let interface = interface.clone();
            async move { Ok::<_, Infallible>(interface.answer(Peer(peer.ip()), request).await) }
        });
        let connection = graceful.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move { (connection.await.is_ok(), place).0 });
    }
    drop(listener);
    let _ = tokio::time::timeout(OPEN_REQUEST_PATIENCE, graceful.shutdown()).await;
}
