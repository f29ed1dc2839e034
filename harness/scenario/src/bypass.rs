//! The part of a real connection's path that the harness leaves out.

use chainproof_mesh::Role;

pub(crate) fn bypassed(role: Role) -> Option<&'static str> {
    match role {
        Role::Gateway => None,
        Role::SidecarInbound | Role::SidecarOutbound => {
            Some("traffic capture is bypassed: a PROXY header carries the original destination")
        }
        Role::Waypoint => {
            Some("HBONE is bypassed: the client connects to main_internal, and a PROXY header carries the destination")
        }
    }
}
