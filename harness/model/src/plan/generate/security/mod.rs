//! The filters that security policies become (B6 to B9).

mod authorization;
mod conditions;
mod jwt;

pub use authorization::{custom_filters, policy_filters};
pub use jwt::jwt_filter;
