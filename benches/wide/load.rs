//! Sends traffic as fast as it is answered. The client is the least that will do, since it shares the cores.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::traffic::Traffic;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Connection {
    stream: TcpStream,
    reply: Vec<u8>,
}

impl Connection {
    pub async fn open(address: &str) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, reply: Vec::with_capacity(4096) }
    }

    /// Whether the reply says that the events are stored, and not only held.
    pub async fn exchange(&mut self, request: &str) -> bool {
        self.stream.write_all(request.as_bytes()).await.unwrap();
        self.reply.clear();
        while length(&self.reply).is_none_or(|length| self.reply.len() < length) {
            assert!(self.stream.read_buf(&mut self.reply).await.unwrap() > 0, "the server hung up");
        }
        match &self.reply[9..12] {
            b"200" | b"204" => true,
            b"202" => false,
            _ => panic!("{}", String::from_utf8_lossy(&self.reply)),
        }
    }
}

/// Of the whole reply, once its head has come.
fn length(reply: &[u8]) -> Option<usize> {
    let end = memchr::memmem::find(reply, b"\r\n\r\n")?;
    let mut headers = str::from_utf8(&reply[..end]).unwrap().lines().filter_map(|line| line.split_once(": "));
    let body = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    Some(end + 4 + body.map_or(0, |(_, bytes)| bytes.parse().unwrap()))
}

/// Returns the events acknowledged as stored, and the time until the last reply.
pub async fn drive(address: &str, traffic: &mut Traffic, connections: usize, length: Duration) -> (u32, Duration) {
    let mut opened = Vec::new();
    for _ in 0..connections {
        opened.push(Connection::open(address).await);
    }
    let (events, traffic, stored) = (traffic.events_in_request(), RefCell::new(traffic), Cell::new(0));
    let began = Instant::now();
    let send = async |mut connection: Connection| {
        while began.elapsed() < length {
            let request = traffic.borrow_mut().request();
            if connection.exchange(&request).await {
                stored.set(stored.get() + events);
            }
        }
    };
    let senders = FuturesUnordered::from_iter(opened.into_iter().map(send)).count();
    // Tokio's budget would interrupt one task with this many sockets all the time.
    let senders = tokio::task::coop::unconstrained(senders);
    tokio::time::timeout(length + PATIENCE, senders).await.expect("a reply in time");
    (stored.get(), began.elapsed())
}
