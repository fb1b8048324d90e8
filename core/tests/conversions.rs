//! What Rust programs may pass as keys, costs and waits.

mod support;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use support::{SECOND, at, keyed};
use tickgate::http::ClientKeys;
use tickgate::{Cost, ErrorKind, Key};

const CENTURY: u64 = 100 * 365 * 86_400 * SECOND;

#[test]
fn every_integer_is_its_text() {
    macro_rules! check {
        ($($type:ty),*) => {$(
            for number in [<$type>::MIN, 0, 7, <$type>::MAX] {
                assert_eq!(Key::from(number), Key::from(number.to_string()), "{number}");
            }
        )*};
    }
    check!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
}

#[test]
fn an_address_is_its_text() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut octet = || rng.u8(..) >> rng.u32(..8);
    let some = (0..20_000).map(|_| IpAddr::from([octet(), octet(), octet(), octet()]));
    let ends = [Ipv4Addr::UNSPECIFIED.into(), Ipv4Addr::BROADCAST.into(), Ipv6Addr::LOCALHOST.into()];
    for address in some.chain(ends).chain([Ipv6Addr::from_bits(u128::MAX).into()]) {
        assert_eq!(Key::from(address), Key::from(address.to_string().as_str()), "{address}");
    }
}

#[test]
fn a_socket_address_has_the_key_of_its_text() {
    let peers = ["1.2.3.4:80", "[::ffff:1.2.3.4]:80", "[64:ff9b::102:304]:1", "[2001:db8:0:1ff::1%7]:443"];
    for keys in [ClientKeys::new(), ClientKeys::new().trusted_proxies(1).ipv6_prefix(64).unwrap()] {
        for (peer, forwarded_for) in
            peers.into_iter().flat_map(|peer| [(peer, None), (peer, Some("6.6.6.6"))])
        {
            let socket: SocketAddr = peer.parse().unwrap();
            assert_eq!(keys.socket_key(socket, forwarded_for), keys.key(peer, forwarded_for));
        }
    }
}

#[test]
fn a_literal_cost_is_still_a_u64() {
    let mut limiter = keyed("10000000000/s");
    let inferred = 1 << 32;
    assert_eq!(limiter.check(1, 5_000_000_000, at(0)).unwrap().remaining, 5_000_000_000);
    assert_eq!(limiter.check(1, inferred, at(0)).unwrap().remaining, 705_032_704);
}

#[test]
fn other_unsigned_integers_are_costs() {
    let costs: [Cost; 4] = [
        (&"abc".len()).into(),
        (&3_u8).into(),
        NonZeroU32::new(3).unwrap().into(),
        NonZeroUsize::new(3).unwrap().into(),
    ];
    assert_eq!(costs, [Cost::Amount(3); 4]);
    let too_large = 1_u128 << 64;
    assert_eq!(keyed("1/s").allow("", Cost::from(&too_large), at(0)).unwrap_err().kind(), ErrorKind::Cost);
}

#[test]
fn the_longest_duration_means_however_long() {
    let mut limiter = keyed("1/50 years");
    assert!(limiter.allow("a", 1, at(0)).unwrap());
    assert_eq!(limiter.reserve("a", 1, Duration::MAX, at(0)).unwrap().delay_ns, CENTURY / 2);
    limiter.block("b", Duration::MAX, at(0)).unwrap();
    assert_eq!(limiter.status("b", at(0)).closed_for_ns, CENTURY);
}
