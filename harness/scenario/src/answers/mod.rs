//! What each command works out for a [`Subject`](crate::subject::Subject). Nothing here knows how it is printed.

pub mod diff;
pub mod environments;
pub mod explain;
pub mod gate;
pub mod lint;
pub mod proxies;
pub mod reach;
pub mod render;
pub mod routes;
pub mod send;
pub mod serve;
pub mod trial;
