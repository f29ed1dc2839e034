//! The ProxyConfig of a pod that has the annotation for it (IN4).

use chainproof_resources::{Labels, ProxyConfig};

/// What one text of the annotation amounts to. Pods that have the same share it.
pub struct OwnConfig {
    pub merged: ProxyConfig,
    /// Those that it sets itself.
    pub variables: Labels,
}
