//! What the commands other than `run` ask of the lab.

pub mod derive;
pub mod draft;
pub mod fuzz;
pub mod live;
pub mod review;
pub mod subject;
pub mod validation;
pub mod writing;
