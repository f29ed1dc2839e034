//! Compares what Redis holds after a request with its `expect.redis`.

use chainproof_observe::SharedRedis;
use chainproof_observe::error::Result;
use chainproof_source::{Document, pointer_step};
use chainproof_text::printable;

use crate::result::Failure;
use crate::stage::RequestCase;

pub(crate) async fn failures(document: &Document, case: &RequestCase, redis: &SharedRedis) -> Result<Vec<Failure>> {
    let show = |value: Option<&str>| value.map_or("absent".to_owned(), |value| format!("`{}`", printable(value)));
    let mut failures = Vec::new();
    for (key, expected) in &case.expect.redis {
        let expected = expected.as_ref().map(|text| text.0.as_str());
        let found = match redis.get() {
            None => "no module that runs has calls to Redis".to_owned(),
            Some(redis) => match redis.get(key).await? {
                Ok(held) if held.as_deref() == expected => continue,
                Ok(held) => format!("is {}", show(held.as_deref())),
                Err(message) => format!("Redis says {message}"),
            },
        };
        let at = document.locate(&format!("{}/redis/{}", case.pointer, pointer_step(key)));
        failures
            .push(Failure::new(&at, format!("{}: the key {key} should be {}, but {found}", case.name, show(expected))));
    }
    Ok(failures)
}
