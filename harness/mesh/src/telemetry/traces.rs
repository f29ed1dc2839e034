//! Whether a side is traced, and how (TE6).

use chainproof_resources::Provider;
use chainproof_resources::telemetry::CustomTags;

use super::Levels;

pub enum Traces<'a> {
    /// No Telemetry and no default provider speaks of tracing, so the proxy's own settings count.
    Unstated,
    Off,
    On(&'a Provider, Spans<'a>),
}

pub struct Spans<'a> {
    pub sampling: Option<f64>,
    pub custom_tags: Option<&'a CustomTags>,
    pub has_istio_tags: bool,
    pub samples_by_request_id: bool,
    pub withholds_context: bool,
}

impl Default for Spans<'_> {
    fn default() -> Self {
        Self {
            sampling: None,
            custom_tags: None,
            has_istio_tags: true,
            samples_by_request_id: true,
            withholds_context: false,
        }
    }
}

impl<'a> Levels<'a> {
    /// Each setting comes from the last rule that has it. Of several providers, only the first counts.
    pub fn traces(&self) -> Traces<'a> {
        let mut provider = self.config.default_providers.tracing.iter().flatten().next();
        let mut rules = self.levels.iter().flat_map(|&level| &level.tracing).peekable();
        if provider.is_none() && rules.peek().is_none() {
            return Traces::Unstated;
        }
        let mut spans = Spans::default();
        let mut is_disabled = false;
        for rule in rules.filter(|rule| rule.r#match.mode.covers(self.side)) {
            provider = rule.providers.first().map(|first| &first.name).or(provider);
            is_disabled = rule.disable_span_reporting.unwrap_or(is_disabled);
            spans = Spans {
                sampling: rule.random_sampling_percentage.or(spans.sampling),
                custom_tags: rule.custom_tags.as_ref().or(spans.custom_tags),
                has_istio_tags: rule.enable_istio_tags.unwrap_or(spans.has_istio_tags),
                samples_by_request_id: rule.use_request_id_for_trace_sampling.unwrap_or(spans.samples_by_request_id),
                withholds_context: rule.disable_context_propagation.unwrap_or(spans.withholds_context),
            };
        }
        match provider.and_then(|name| self.config.provider(name)) {
            Some(provider) if !is_disabled => Traces::On(provider, spans),
            _ => Traces::Off,
        }
    }
}
