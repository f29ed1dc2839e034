//! The control planes, as data. One planner reads all of them.

mod capabilities;
mod clusters;
mod control_plane;
mod crds;
mod endpoints;
mod linked;
mod routing;
mod rows;
mod security;
mod skeleton;
mod switch;
mod tracing;

pub use capabilities::{Dialect, Mixing};
pub use control_plane::ControlPlane;
pub use crds::Crds;
pub use linked::Linked;
pub use routing::Routing;
pub use rows::{BEFORE_HCM, DIALECTS, HIGRESS_NAMESPACE, TCP};
pub use skeleton::{Entry, Phase, Skeleton};
pub use switch::{Switch, parse_flag};
