//! Resources of which only the oldest takes effect.

use chainproof_resources::Meta;
use chainproof_resources::finding::{Code, Finding, Istioctl};

/// Two resources that claim the same thing.
pub(super) struct Rivalry<'a> {
    pub winner: &'a Meta,
    pub loser: &'a Meta,
    /// What both are for, such as `the pods of shop`.
    pub prize: String,
    pub istioctl: Istioctl,
}

impl<'a> Rivalry<'a> {
    /// One for each claimant but the first. They come from oldest to newest.
    pub fn among(mut claimants: impl Iterator<Item = &'a Meta>, prize: &str, istioctl: Istioctl) -> Vec<Self> {
        let Some(winner) = claimants.next() else { return Vec::new() };
        claimants.map(|loser| Self { winner, loser, prize: prize.to_owned(), istioctl }).collect()
    }

    /// `effect` says what becomes of the traffic.
    pub fn on_loser(&self, code: Code, effect: &str) -> Finding {
        let Self { winner, loser, prize, istioctl } = self;
        let message = format!("{loser} does nothing for {prize}, since {winner} goes first: {effect}");
        code.at(loser.locate("/metadata/name"), message).help("join the two, or remove one").istioctl(*istioctl)
    }

    /// istioctl reports both, and a pedantic lint does too.
    pub fn on_winner(&self, code: Code) -> Finding {
        let Self { winner, loser, prize, istioctl } = self;
        let message = format!("{winner} holds for {prize} only while it is older than {loser}");
        let finding = code.at(winner.locate("/metadata/name"), message);
        finding.noted().help("join the two, or remove one").istioctl(*istioctl)
    }
}
