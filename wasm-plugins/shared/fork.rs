//! What the harness and its module for Higress's features agree on, and the rules of a model fallback (H41).

#[path = "words.rs"]
mod words;

pub use words::Words;
use words::in_words;

/// The names by which a filter's config picks what the module does.
pub const FALLBACK: &str = "fallback";
pub const FORWARDED_BODY: &str = "forwarded-body";
pub const BUFFER_LIMIT: &str = "buffer-limit";

/// In a route's metadata it holds the route's [`Fallback`], by the name of the filter.
pub const NAMESPACE: &str = "chainproof.fork";
/// The key, in the dynamic metadata, of the list of [`Replayed`].
pub const REPLAYED: &str = "replayed";
/// The properties by which a plugin sets the buffer limit (H12).
pub const LIMIT_PROPERTIES: [&str; 2] = ["set_decoder_buffer_limit", "set_encoder_buffer_limit"];

in_words! {
    /// The config of the module where it stands beside a `custom_response` filter.
    struct Settings {
        filter_name: String,
        own: Fallback,
    }

    struct Fallback {
        /// `with_request_body`: up to this size, the body is kept for a replay.
        most_body_bytes: Option<u32>,
        /// The first that fits the response holds.
        rules: Vec<Rule>,
    }

    struct Rule {
        condition: Condition,
        policy: Policy,
    }

    /// The default holds for every response.
    struct Condition {
        test: Test,
        /// For a test of a text.
        input: Input,
        header: String,
        text: String,
        ignores_case: bool,
        /// For the other tests.
        parts: Vec<Condition>,
    }

    enum Test {
        #[default]
        All,
        Any,
        None,
        Exact,
        Prefix,
        Suffix,
        Contains,
    }

    enum Input {
        #[default]
        Status,
        /// Such as `5xx`.
        StatusClass,
        /// `true` or `false`.
        IsLocalReply,
        Header,
    }

    struct Policy {
        /// With none, the request goes to the host and the path that it came with.
        target: Option<Target>,
        most_replays: u32,
        keeps_status: bool,
        uses_original_body: bool,
        only_for_upstream: bool,
        status: Option<u32>,
        request_headers: Vec<HeaderEdit>,
        response_headers: Vec<HeaderEdit>,
    }

    /// What is left out stays as it is.
    struct Target {
        scheme: Option<String>,
        host: Option<String>,
        path: Option<String>,
    }

    struct HeaderEdit {
        name: String,
        value: String,
        action: Action,
    }

    enum Action {
        #[default]
        Append,
        AddIfAbsent,
        Overwrite,
        OverwriteIfPresent,
    }

    /// What a replay knows of the tries before it.
    struct Progress {
        /// That of the latest replay.
        policy: Policy,
        replays_left: u32,
        kept_status: Option<u32>,
        original_host: String,
        replayed: Vec<Replayed>,
    }

    /// A try whose response the client did not get.
    struct Replayed {
        status: u32,
        route: String,
        /// Empty if the response was not the upstream's.
        cluster: String,
    }
}

pub struct Response<'a> {
    pub status: u32,
    pub is_local_reply: bool,
    pub header: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The response goes on as it is.
    Pass,
    /// It is the last, and gets what the policy has for that.
    Finish(Progress),
    Replay(Progress),
}

impl Condition {
    pub fn holds(&self, response: &Response) -> bool {
        let holds = |part: &Self| part.holds(response);
        let compare = |test: fn(&str, &str) -> bool| {
            let spelled = |text: &str| if self.ignores_case { text.to_ascii_lowercase() } else { text.to_owned() };
            self.input_of(response).is_some_and(|input| test(&spelled(&input), &spelled(&self.text)))
        };
        match self.test {
            Test::All => self.parts.iter().all(holds),
            Test::Any => self.parts.iter().any(holds),
            Test::None => !self.parts.iter().any(holds),
            Test::Exact => compare(|input, text| input == text),
            Test::Prefix => compare(|input, text| input.starts_with(text)),
            Test::Suffix => compare(|input, text| input.ends_with(text)),
            Test::Contains => compare(|input, text| input.contains(text)),
        }
    }

    pub fn input_of(&self, response: &Response) -> Option<String> {
        match self.input {
            Input::Status => Some(response.status.to_string()),
            Input::StatusClass => Some(format!("{}xx", response.status / 100)),
            Input::IsLocalReply => Some(response.is_local_reply.to_string()),
            Input::Header => (response.header)(&self.header),
        }
    }
}

/// `progress` is `None` for the first try.
pub fn judge<'a>(
    rules: impl IntoIterator<Item = &'a Rule>,
    response: &Response,
    progress: Option<Progress>,
) -> Verdict {
    let policy = rules.into_iter().find(|rule| rule.condition.holds(response)).map(|rule| rule.policy.clone());
    match (policy, progress) {
        (None, None) => Verdict::Pass,
        (None, Some(progress)) | (_, Some(progress @ Progress { replays_left: 0, .. })) => Verdict::Finish(progress),
        (Some(policy), _) if policy.only_for_upstream && response.is_local_reply => Verdict::Pass,
        (Some(policy), Some(progress)) => {
            Verdict::Replay(Progress { policy, replays_left: progress.replays_left - 1, ..progress })
        }
        (Some(policy), None) => Verdict::Replay(Progress {
            replays_left: policy.most_replays.saturating_sub(1),
            kept_status: policy.keeps_status.then_some(response.status),
            policy,
            ..Progress::default()
        }),
    }
}
