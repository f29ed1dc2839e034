//! Parsers for the values of flags.

use std::str::FromStr;

use chainproof_resources::dialect::{DIALECTS, Dialect, Switch, parse_flag};
use chainproof_scenario::Shard;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, ParseError, VariantNames};

/// An enum of a library, whose variants users write as words.
pub trait Word: FromStr<Err = ParseError> + VariantNames + Clone + Send + Sync + 'static {}

impl<T: FromStr<Err = ParseError> + VariantNames + Clone + Send + Sync + 'static> Word for T {}

pub fn word<T: Word>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::VARIANTS).try_map(|word| word.parse::<T>())
}

/// As [`word`], with each variant's doc comment as its help.
pub fn documented_word<T: Word + EnumMessage>() -> impl TypedValueParser<Value = T> {
    let values = T::VARIANTS.iter().map(|&word| {
        let comment = word.parse::<T>().ok().and_then(|variant| variant.get_documentation());
        PossibleValue::new(word).help(comment.unwrap_or_default().trim_end_matches('.'))
    });
    PossibleValuesParser::new(values).try_map(|word| word.parse::<T>())
}

pub fn dialect() -> impl TypedValueParser<Value = &'static Dialect> {
    PossibleValuesParser::new(DIALECTS.iter().map(|dialect| dialect.name)).try_map(|name| Dialect::named(&name))
}

pub fn pair(written: &str) -> Result<(String, String), String> {
    let (key, value) = written.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub fn shard(written: &str) -> Result<Shard, String> {
    if let Some((number, count)) = written.split_once('/')
        && let (Ok(number), Ok(count)) = (number.parse(), count.parse())
        && (1..=count).contains(&number)
    {
        return Ok(Shard { number, count });
    }
    Err("write it as I/N, with I from 1 to N".to_owned())
}

pub fn switch(written: &str) -> Result<(Switch, bool), String> {
    let (name, value) = pair(written)?;
    Ok((name.parse()?, parse_flag(&value)?))
}
