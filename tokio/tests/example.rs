//! The axum example, as two processes on loopback that share Redis. `cargo xtask test shared` sets it up.

use std::process::Stdio;

use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

struct App {
    address: String,
    _process: Child,
}

impl App {
    async fn start() -> Self {
        let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/axum_app");
        let mut command = Command::new(program);
        command.arg("0").env("REDIS_URL", std::env::var("REDIS_URL").unwrap());
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let line =
            BufReader::new(process.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
        Self { address: line.strip_prefix("Listening on ").unwrap().into(), _process: process }
    }

    async fn send(&self, start: &str, header: &str, body: &str) -> String {
        let (mut socket, mut reply) = (TcpStream::connect(&self.address).await.unwrap(), String::new());
        let head =
            format!("{start} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: {}", body.len());
        socket.write_all(format!("{head}\r\n{header}\r\n{body}").as_bytes()).await.unwrap();
        socket.read_to_string(&mut reply).await.unwrap();
        reply
    }
}

fn count(replies: &[String], status: u16) -> usize {
    replies.iter().filter(|reply| reply.starts_with(&format!("HTTP/1.1 {status}"))).count()
}

#[tokio::test]
async fn it_shares_plans_and_locks_out_wrong_passwords() {
    let apps = [App::start().await, App::start().await];
    let flood = join_all((0..200).map(|nth| apps[nth % 2].send("GET /search", "", ""))).await;
    assert_eq!((count(&flood, 200), count(&flood, 429)), (5, 195));

    let paid = apps[0].send("GET /search", "X-Api-Key: demo-pro\r\n", "").await;
    assert!(
        paid.contains("ratelimit: \"plan\";r=999;t=4\r\n") && paid.ends_with("999 searches left\n"),
        "{paid}"
    );

    for _ in 0..5 {
        assert_eq!(count(&[apps[0].send("POST /login", "", "demo").await], 200), 1);
    }
    let guesses = join_all((0..40).map(|_| apps[0].send("POST /login", "", "guess"))).await;
    assert_eq!((count(&guesses, 401), count(&guesses, 429)), (3, 37));
    assert!(apps[0].send("GET /health", "", "").await.ends_with("\r\n\r\nok\n"));
}
