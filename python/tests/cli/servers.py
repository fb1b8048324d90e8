"""A line as each server writes it, with made-up values. `log` fills in three requests from two clients."""

from string import Template

CLIENTS = {"IPv4": ("192.0.2.1", "192.0.2.7"), "IPv6": ("2001:db8::1", "2001:db8::7")}
_ISO = "2025-01-01T00:00:0$second.250000Z"
_CLF = "[01/Jan/2025:00:00:0$second +0000]"
_REQUEST = '"POST /login?next=a HTTP/1.1"'
_COMBINED = f'$ip - - {_CLF} {_REQUEST} 401 700 "-" "curl/8"'
_HAPROXY = "$ip:$port [01/Jan/2025:00:00:0$second.250] web~ app/one"
_ENVOY_END = '"curl/8" "6f1c-42" "shop.test" "198.51.100.4:80"'

#: Each has the method POST, the path /login, the status 401 and 700 bytes.
HTTP = {
    "virtual host": f"shop.test {_COMBINED}",
    "virtual host and port": f"shop.test:443 {_COMBINED}",
    "virtual host in IPv6": f"2001:db8::80:443 {_COMBINED}",
    "virtual host in brackets": f"[2001:db8::80]:443 {_COMBINED}",
    "ingress-nginx": f"{_COMBINED} 90 0.009 [shop-web-80] [] 198.51.100.4:80 700 0.009 401 6f1c42",
    "pairs after an access log": f'{_COMBINED} rt=0.009 time=9 host="shop.test"',
    "IIS": "2025-01-01 00:00:0$second 198.51.100.4 POST /login next=a 443 - $ip curl/8 - 401 0 0 700 9",
    "CloudFront": "2025-01-01\t00:00:0$second\tAMS1-C1\t700\t$ip\tPOST\td1.cloudfront.test\t/login\t401\t-"
    "\tcurl/8\tnext=a\t-\tError\tZm9v==\tshop.test\thttps\t90\t0.009\t-\t$port",
    "ALB": f"h2 {_ISO} app/shop/0a1b $ip:$port 198.51.100.4:80 0.001 0.009 0.000 401 401 90 700"
    ' "POST https://shop.test:443/login?next=a HTTP/2.0" "curl/8" TLS_AES_128_GCM_SHA256 TLSv1.3 arn:group'
    ' "Root=1-6f1c" "shop.test" "arn:cert" 0 2025-01-01T00:00:00.240000Z "forward" "-" "-" "-" "-" "-" "-"',
    "ALB with no target": f"http {_ISO} app/shop/0a1b $ip:$port - -1 -1 -1 401 - 90 700"
    ' "POST http://shop.test:80/login HTTP/1.1" "curl/8" - - - "Root=1-6f1c" "-" "-" 0',
    "classic load balancer": f"{_ISO} shop $ip:$port 198.51.100.4:80 0.00004 0.009 0.00002 401 401 90 700"
    ' "POST http://shop.test:80/login HTTP/1.1" "curl/8" - -',
    "S3": f"79a5 photos {_CLF} $ip arn:aws:iam::1:user/jo 3E57 REST.POST.OBJECT a$port.png {_REQUEST} 401"
    ' AccessDenied 700 - 9 - "-" "curl/8" - Zm9v= SigV4 TLS_AES_128_GCM_SHA256 AuthHeader s3 TLSv1.3 - -',
    "HAProxy": f"{_HAPROXY} 0/0/1/9/10 401 700 - - ---- 1/1/0/0/0 0/0 {_REQUEST}",
    "HAProxy with syslog": f"<134>Jan  1 00:00:01 edge haproxy[71]: {_HAPROXY} -1/-1/-1/-1/+10 401 +700 - -"
    ' PR-- 1/1/0/0/0 0/0 {shop.test|curl/8} {|} "POST https://shop.test/login HTTP/2.0" 0/-/-/-/0 -/-/-',
    "HAProxy, cut short": f"{_ISO} edge haproxy[71]: {_HAPROXY} 0/0/1/9/10 401 700 - - ---- 1/1/0/0/0 0/0"
    ' "POST /login?next=aaaa',
    "Envoy": f'[{_ISO}] {_REQUEST} 401 - 90 700 10 9 "$ip" {_ENVOY_END}',
    "Istio": f'[{_ISO}] {_REQUEST} 401 - via_upstream - "-" 90 700 10 9 "-" {_ENVOY_END}'
    " inbound|80|| 127.0.0.6:51695 198.51.100.4:80 $socket - default",
    "Heroku": f'{_ISO} heroku[router]: at=info method=POST path="/login" host=shop.test request_id=6f1c'
    ' fwd="$ip" dyno=web.1 connect=1ms service=9ms status=401 bytes=700 protocol=https',
    "logfmt": f'time={_ISO} level=info msg="sent \\"ip=1\\"" method=POST uri=/login?next=a status=401'
    " bytes=700 remote_addr=$socket host=shop.test",
    "Caddy": '{"level":"info","ts":173568960$second.25,"logger":"http.log.access","msg":"handled request",'
    '"request":{"remote_ip":"$ip","remote_port":"$port","client_ip":"$ip","proto":"HTTP/2.0","method":"POST",'
    '"host":"shop.test","uri":"/login?next=a","headers":{"User-Agent":["curl/8"]},"tls":{"version":772}},'
    '"bytes_read":90,"user_id":"","duration":0.009,"size":700,"status":401,"resp_headers":{"Server":["Caddy"]}}',
    "Caddy before 2.5": '{"ts":173568960$second.25,"request":{"remote_addr":"$socket","method":"POST",'
    '"host":"shop.test","uri":"/login"},"size":700,"status":401}',
    "Traefik": '{"ClientAddr":"$socket","ClientHost":"$ip","ClientPort":"$port","ClientUsername":"-",'
    '"DownstreamContentSize":700,"DownstreamStatus":401,"Duration":9000000,"OriginStatus":401,'
    '"RequestAddr":"shop.test","RequestHost":"shop.test","RequestMethod":"POST","RequestPath":"/login?next=a",'
    f'"ServiceAddr":"198.51.100.4:80","StartUTC":"{_ISO}","level":"info","time":"2025-01-01T00:00:0${{second}}Z"}}',
    "Cloudflare": '{"ClientIP":"$ip","ClientRequestHost":"shop.test","ClientRequestMethod":"POST",'
    '"ClientRequestURI":"/login?next=a","ClientSrcPort":$port,"EdgeEndTimestamp":1735689609000000000,'
    '"EdgeResponseBytes":700,"EdgeResponseStatus":401,"EdgeServerIP":"198.51.100.9","OriginIP":"198.51.100.4",'
    '"EdgeStartTimestamp":173568960${second}250000000,"ClientIPClass":"noRecord","RayID":"6f1c"}',
    "Google": '{"httpRequest":{"latency":"0.009s","remoteIp":"$ip","requestMethod":"POST","requestSize":"90",'
    '"requestUrl":"https://shop.test/login?next=a","responseSize":"700","serverIp":"198.51.100.4","status":401},'
    '"insertId":"6f1c","jsonPayload":{"remoteIp":"$ip","statusDetails":"response_sent_by_backend"},'
    f'"receiveTimestamp":"2025-01-01T00:01:00Z","resource":{{"type":"http_load_balancer"}},"timestamp":"{_ISO}"}}',
    "Envoy's JSON": f'{{"start_time":"{_ISO}","method":"POST","path":"/login","response_code":401,'
    '"bytes_sent":700,"upstream_host":"198.51.100.4:80","upstream_local_address":"127.0.0.6:51695",'
    '"downstream_local_address":"198.51.100.4:80","downstream_remote_address":"$socket","x_forwarded_for":null}',
}
#: These have the bytes alone.
TCP = {
    "HAProxy in TCP mode": f"{_HAPROXY} 0/1/10 700 -- 1/1/0/0/0 0/0",
    "network load balancer": "tls 2.0 2025-01-01T00:00:0$second net/shop/0a1b 6f1c $ip:$port 198.51.100.4:443"
    " 10 2 90 700 - arn:cert - ECDHE-RSA-AES128-SHA tlsv12 - shop.test - - - 2025-01-01T00:00:00",
}
LINES = HTTP | TCP
HEADERS = {
    "IIS": "#Software: Internet Information Services\n#Version: 1.0\n#Date: 2025-01-01 00:00:00\n"
    "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent)"
    " cs(Referer) sc-status sc-substatus sc-win32-status sc-bytes time-taken\n",
    "CloudFront": "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host)"
    " cs-uri-stem sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type"
    " x-edge-request-id x-host-header cs-protocol cs-bytes time-taken x-forwarded-for c-port\n",
}


def log(server, clients=CLIENTS["IPv4"]):
    text = HEADERS.get(server, "")
    for second, ip in enumerate([clients[0], *clients], 1):
        port = 5000 + second
        socket = f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"
        text += Template(LINES[server]).substitute(second=second, ip=ip, port=port, socket=socket) + "\n"
    return text
