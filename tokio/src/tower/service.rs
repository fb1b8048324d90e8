//! The service that a layer makes, and its responses.

use std::fmt;
use std::future::ready;
use std::mem::replace;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum_core::BoxError;
use axum_core::body::Body;
use axum_core::response::Response;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};
use log::Level;
use pin_project_lite::pin_project;
use tickgate::Decision;
use tower_service::Service;

use super::body::{Shed, holding};
use super::grpc;
use super::headers::OwnHeaders;
use super::layer::Settings;
use super::lone::Choice;
use super::passage::Dues;
use crate::Error;
use crate::report::report;

/// A service behind a [`RateLimitLayer`](super::RateLimitLayer).
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    pub(super) inner: S,
    pub(super) settings: Arc<Settings>,
}

impl<S, In, Out> Service<Request<In>> for RateLimit<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send, Error: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, S::Error>;

    #[inline]
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let (settings, mut headers, mut choice) = (&*self.settings, OwnHeaders::default(), None);
        let mut lone = settings.lone.as_ref();
        if lone.is_none_or(|lone| lone.has_functions) {
            let (head, body) = request.into_parts();
            if settings.exempt.as_ref().is_some_and(|exempt| exempt(&head)) {
                lone = None;
            } else if lone.is_some() {
                choice = Some(Choice::new(settings, &head));
            } else {
                // The service that is ready goes with the request, and its clone stays.
                let spare = self.inner.clone();
                return ResponseFuture::boxed(serve(
                    self.settings.clone(),
                    replace(&mut self.inner, spare),
                    head,
                    body,
                ));
            }
            request = Request::from_parts(head, body);
        }
        let response =
            match lone.map(|lone| lone.decide(settings, &mut request, choice.as_ref(), &mut headers)) {
                None | Some(Ok(None)) => {
                    return ResponseFuture {
                        state: State::Admitted { inner: self.inner.call(request), headers },
                    };
                }
                Some(Ok(Some(denial))) => deny(settings, &request.into_parts().0, &denial, headers),
                Some(Err(error)) => fail(&request.into_parts().0, &error),
            };
        ResponseFuture::boxed(ready(Ok(response)))
    }
}

async fn serve<S, In, Out>(
    settings: Arc<Settings>,
    mut inner: S,
    mut head: Parts,
    body: In,
) -> Result<Response, S::Error>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let (mut headers, Dues { slots, unsettled }) = match settings.decide(&mut head).await {
        Ok((headers, Ok(dues))) => (headers, dues),
        Ok((headers, Err(denial))) => {
            return Ok(deny(&settings, &head, &denial, headers));
        }
        Err(error) => return Ok(fail(&head, &error)),
    };
    let asked = (!unsettled.is_empty()).then(|| head.clone());
    let (mut head, body) = inner.call(Request::from_parts(head, body)).await?.into_parts();
    if let Some(asked) = &asked {
        for ask in &unsettled {
            ask.settle(asked, &head).await;
        }
    }
    headers.move_to(&mut head.headers);
    let body = holding(Body::new(body), &head, slots);
    Ok(Response::from_parts(head, body))
}

fn deny(
    settings: &Settings,
    request: &Parts,
    &(ref decision, status): &(Decision, StatusCode),
    mut headers: OwnHeaders,
) -> Response {
    let mut response =
        settings.on_denied.as_ref().map_or_else(|| plain(request, status), |own| own(request, decision));
    if response.status() == StatusCode::OK && grpc::content_type(&request.headers).is_none() {
        *response.status_mut() = status;
    }
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.extensions_mut().insert(Shed);
    }
    headers.move_to(response.headers_mut());
    response
}

fn fail(request: &Parts, error: &Error) -> Response {
    report(Level::Error, format_args!("a request could not be limited, so it fails: {error}"));
    plain(request, StatusCode::INTERNAL_SERVER_ERROR)
}

fn plain(request: &Parts, status: StatusCode) -> Response {
    let mut response = Response::new(Body::empty());
    if let Some(kind) = grpc::content_type(&request.headers) {
        response.headers_mut().insert(CONTENT_TYPE, kind.clone());
        grpc::refuse(response.headers_mut(), status);
    } else {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        *response.body_mut() = Body::from([status.canonical_reason().unwrap_or_default(), "\n"].concat());
        *response.status_mut() = status;
    }
    response
}

pin_project! {
    /// The future of [`RateLimit`].
    pub struct ResponseFuture<F, E> {
        #[pin]
        state: State<F, E>,
    }
}

pin_project! {
    #[project = Pinned]
    enum State<F, E> {
        Admitted { #[pin] inner: F, headers: OwnHeaders },
        Boxed { all: Pin<Box<dyn Future<Output = Result<Response, E>> + Send>> },
    }
}

impl<F, E> fmt::Debug for ResponseFuture<F, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}

impl<F, E> ResponseFuture<F, E> {
    fn boxed(all: impl Future<Output = Result<Response, E>> + Send + 'static) -> Self {
        Self { state: State::Boxed { all: Box::pin(all) } }
    }
}

impl<F, B, E> Future for ResponseFuture<F, E>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Output = Result<Response, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            Pinned::Boxed { all } => all.as_mut().poll(context),
            Pinned::Admitted { inner, headers } => inner.poll(context).map_ok(|mut response| {
                headers.move_to(response.headers_mut());
                response.map(Body::new)
            }),
        }
    }
}
