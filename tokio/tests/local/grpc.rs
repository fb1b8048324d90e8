//! The layer on a tonic server, over loopback.

use tickgate_tokio::ConcurrencyOptions;
use tickgate_tokio::tower::RateLimitLayer;
use tonic::Code;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::slots::{pool, taken};
use crate::support::{limiter, used};

#[tokio::test]
async fn a_client_gets_grpc_statuses_and_a_stream_holds_its_slot() {
    let (rate, pool) = (limiter("3/year"), pool(ConcurrencyOptions::fixed(1)));
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = Endpoint::try_from(format!("http://{}", incoming.local_addr().unwrap())).unwrap();
    let (_reporter, health) = tonic_health::server::health_reporter();
    let layer = RateLimitLayer::builder(rate.clone()).and(pool.clone()).build().unwrap();
    tokio::spawn(Server::builder().layer(layer).add_service(health).serve_with_incoming(incoming));
    let mut client = HealthClient::new(endpoint.connect().await.unwrap());
    let ask = |service: &str| HealthCheckRequest { service: service.into() };

    let reply = client.check(ask("")).await.unwrap();
    assert_eq!(reply.metadata().get("ratelimit-policy").unwrap(), r#""default1";q=3;w=31536000"#);
    assert_eq!(client.check(ask("unknown")).await.unwrap_err().code(), Code::NotFound);
    assert_eq!(taken(&pool), (0, 0));

    let watch = client.watch(ask("")).await.unwrap();
    rate.reset("127.0.0.1");
    assert_eq!(client.check(ask("")).await.unwrap_err().code(), Code::Unavailable);
    drop(watch);
    while taken(&pool) != (0, 0) {
        tokio::task::yield_now().await;
    }

    client.check(ask("")).await.unwrap();
    assert_eq!(used(&rate, "127.0.0.1"), 1);
    rate.charge("127.0.0.1", 2).unwrap();
    let denial = client.check(ask("")).await.unwrap_err();
    assert_eq!((denial.code(), denial.message()), (Code::ResourceExhausted, "Too Many Requests"));
    assert!(denial.metadata().contains_key("retry-after"));
}
