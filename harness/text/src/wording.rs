//! Parts of messages: counts, lists, suggestions and causes.

/// The candidate that `wanted` is most likely a typo for.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::damerau_levenshtein(wanted, candidate), candidate));
    let (distance, best) = scored.min()?;
    (distance <= (wanted.len() / 4).clamp(2, 4)).then_some(best)
}

/// `. Did you mean …?`, or nothing.
pub fn suggestion<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wanted, candidates).map(|best| format!(". Did you mean `{best}`?")).unwrap_or_default()
}

/// The first `most` names, and how many more there are. "And 1 more" would be no shorter than that name.
pub fn some_of(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((shown, rest)) if rest.len() > 1 => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub fn plural(count: usize, noun: &str) -> String {
    let suffix = match (count, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        _ => "s",
    };
    format!("{count} {noun}{suffix}")
}

/// An error with its chain of causes, since transport errors say little on their own.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    causes.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    causes.join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_short() {
        let names = ["a", "b", "c", "d"].map(str::to_owned);
        assert_eq!([1, 3, 4].map(|count| some_of(&names[..count], 2)), ["a", "a, b, c", "a, b and 2 more"]);
    }
}
