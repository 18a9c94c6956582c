//! The HTTP+SSE transport of 2024-11-05, which rmcp does not have.

use std::{io, sync::Arc};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream::BoxStream};
use reqwest::{Client, RequestBuilder, Url, header::HeaderMap};
use rmcp::{
    RoleClient,
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::{Transport, auth::AuthClient},
};
use sse_stream::{Sse, SseStream};

use super::child::MAX_MESSAGE_BYTES;

struct Http {
    client: Client,
    headers: HeaderMap,
    login: Option<AuthClient<Client>>,
}

impl Http {
    async fn send(&self, request: RequestBuilder) -> Result<reqwest::Response> {
        let request = request.headers(self.headers.clone());
        let request = match &self.login {
            Some(login) => request.bearer_auth(login.get_access_token().await?),
            None => request,
        };
        Ok(request.send().await.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?)
    }
}

pub struct SseTransport {
    http: Arc<Http>,
    endpoint: Url,
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
}

impl SseTransport {
    pub async fn connect(
        client: Client,
        url: &Url,
        headers: HeaderMap,
        login: Option<AuthClient<Client>>,
    ) -> Result<Self> {
        let http = Http { client, headers, login };
        let response = http.send(http.client.get(url.clone()).header("Accept", "text/event-stream")).await?;
        let mut line_bytes = 0;
        let bounded = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            line_bytes = chunk.iter().rev().position(|byte| *byte == b'\n').unwrap_or(line_bytes + chunk.len());
            if line_bytes > MAX_MESSAGE_BYTES { Err(io::Error::other("a message is too long")) } else { Ok(chunk) }
        });
        let mut events = SseStream::from_bytes_stream(bounded).boxed();
        loop {
            let event = events.next().await.context("the event stream ended before it named an endpoint")??;
            if event.event.as_deref() == Some("endpoint") {
                let endpoint = url.join(event.data.unwrap_or_default().trim())?;
                ensure!(
                    endpoint.origin() == url.origin(),
                    "it names an endpoint on another host, which must not get its credentials"
                );
                return Ok(Self { http: Arc::new(http), endpoint, events });
            }
        }
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleClient>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (http, request) = (self.http.clone(), self.http.client.post(self.endpoint.clone()).json(&message));
        async move { http.send(request).await.map(drop).map_err(io::Error::other) }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            if let Ok(message) = serde_json::from_str(&self.events.next().await?.ok()?.data.unwrap_or_default()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
