//! A faulty network between uvcount and one Redis.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// The next write reaches Redis, and its connection is closed in place of the reply.
    DropReply,
    /// The next write reaches Redis only after its sender has given up on it and sent it again.
    Delay,
    /// Requests reach Redis, and nothing comes back.
    Silence,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    fault: Mutex<Fault>,
    /// How many dropped or delayed writes have reached Redis.
    struck: AtomicU32,
}

impl Proxy {
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { fault: Mutex::new(Fault::None), struck: AtomicU32::new(0) });
        let proxy = Self { url, shared: shared.clone() };
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                tokio::spawn(relay(client, port, shared.clone()));
            }
        });
        proxy
    }

    pub fn set(&self, fault: Fault) {
        *self.shared.fault.lock().unwrap() = fault;
    }

    /// Does this to one write, and returns when that has reached Redis.
    pub async fn strike(&self, fault: Fault) {
        let before = self.shared.struck.load(Ordering::Relaxed);
        self.set(fault);
        super::eventually("a write is struck", async || self.shared.struck.load(Ordering::Relaxed) > before).await;
    }
}

async fn relay(mut client: TcpStream, port: u16, shared: Arc<Shared>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut request, mut reply) = (vec![0; 1 << 20], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let request = Some(&request[..length?]).filter(|bytes| !bytes.is_empty()).ok_or(std::io::ErrorKind::UnexpectedEof)?;
                let is_write = request.windows(8).any(|bytes| bytes == b"\"writer\"");
                let fault = match &mut *shared.fault.lock().unwrap() {
                    fault @ (Fault::DropReply | Fault::Delay) if is_write => std::mem::replace(fault, Fault::None),
                    _ => Fault::None,
                };
                if fault == Fault::Delay {
                    tokio::time::sleep(Duration::from_secs(4)).await;
                }
                server.write_all(request).await?;
                if fault != Fault::None {
                    let answered = server.read(&mut reply).await;
                    shared.struck.fetch_add(1, Ordering::Relaxed);
                    return answered.map(drop);
                }
            }
            length = server.read(&mut reply) => match length? {
                0 => return Ok(()),
                _ if *shared.fault.lock().unwrap() == Fault::Silence => return std::future::pending().await,
                length => client.write_all(&reply[..length]).await?,
            },
        }
    }
}
