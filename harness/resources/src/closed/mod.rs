//! Closed reading: chainproof reports every part of the input that it does not understand, unless that part is known
//! to be harmless (VK5).
//!
//! A field is modelled if a type that its resource is read as has it. So nothing here lists what is left out.

mod annotations;
mod report;
mod resource;
mod settings;
mod unplanned;

pub use report::not_modelled;
pub use resource::left_out_of;
pub use settings::{is_unmodelled_variable, unlisted, unread_mesh_settings};
pub use unplanned::{excuse_variable, unmodelled_release, unplanned};
