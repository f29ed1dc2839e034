//! The filters that security policies become (B6 to B9).

mod authorization;
mod conditions;
mod jwt;
