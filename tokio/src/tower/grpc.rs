//! gRPC, whose responses are all 200 and have a status of their own.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

static STATUS: HeaderName = HeaderName::from_static("grpc-status");
static MESSAGE: HeaderName = HeaderName::from_static("grpc-message");

/// The request's type of content, if it is a gRPC call.
pub fn content_type(request: &HeaderMap) -> Option<&HeaderValue> {
    request.get(CONTENT_TYPE).filter(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

/// Makes these the headers of a response that says what `status` does.
pub fn refuse(headers: &mut HeaderMap, status: StatusCode) {
    const RESOURCE_EXHAUSTED: &str = "8";
    const INTERNAL: &str = "13";
    const UNAVAILABLE: &str = "14";
    let code = match status {
        StatusCode::TOO_MANY_REQUESTS => RESOURCE_EXHAUSTED,
        StatusCode::SERVICE_UNAVAILABLE => UNAVAILABLE,
        _ => INTERNAL,
    };
    headers.insert(&STATUS, HeaderValue::from_static(code));
    headers.insert(&MESSAGE, HeaderValue::from_static(status.canonical_reason().unwrap_or_default()));
}

/// The HTTP status that means what the gRPC status in these headers or trailers does, if they have one.
pub fn http_status(headers: &HeaderMap) -> Option<u16> {
    Some(match headers.get(&STATUS)?.as_bytes() {
        b"0" => 200,
        // DEADLINE_EXCEEDED, UNAVAILABLE and RESOURCE_EXHAUSTED.
        b"4" => 504,
        b"14" => 503,
        b"8" => 429,
        // CANCELLED, UNKNOWN, UNIMPLEMENTED, INTERNAL and DATA_LOSS. The rest are the caller's fault.
        b"1" | b"2" | b"12" | b"13" | b"15" => 500,
        _ => 400,
    })
}
