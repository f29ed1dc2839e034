//! The flags that describe a request, for `explain` and `send`.

use chainproof_observe::{Request, Token, TokenKind};
use clap::Args;

use super::values;

#[derive(Args)]
pub struct RequestArgs {
    /// [default: GET, or POST for gRPC]
    #[arg(long)]
    method: Option<String>,
    /// A request header
    #[arg(long, short = 'H', value_name = "K:V")]
    header: Vec<String>,
    /// The request's body
    #[arg(long, value_name = "TEXT")]
    body: Option<String>,
    /// Add a bearer token for the first JWT issuer that the request meets
    #[arg(long, value_parser = values::word::<TokenKind>())]
    token: Option<TokenKind>,
}

impl RequestArgs {
    /// It goes before anything that could quote them. `target` is the request's URL or its path.
    pub fn learn_secrets(&self, target: &str) {
        chainproof_secrets::learn_request(target, &self.header, self.body.as_deref().unwrap_or_default());
    }

    pub fn is_given(&self) -> bool {
        self.method.is_some() || !self.header.is_empty() || self.body.is_some() || self.token.is_some()
    }

    pub fn apply_to(&self, request: &mut Request) -> Result<(), String> {
        if let Some(method) = &self.method {
            request.set_method(method)?;
        }
        for header in &self.header {
            let (name, value) =
                header.split_once(':').ok_or_else(|| format!("write the header `{header}` as NAME:VALUE"))?;
            request.add_header(name.trim(), value.trim())?;
        }
        if let Some(body) = &self.body {
            request.body = body.clone().into();
        }
        request.token = self.token.map(|kind| Token { kind, ..Token::default() });
        request.connection.check()
    }
}
