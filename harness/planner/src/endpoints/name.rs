//! The name by which a cluster asks for its endpoints.

pub struct EdsName<'a> {
    pub purpose: Purpose,
    pub port: u16,
    pub subset: &'a str,
    pub host: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// `outbound|80|v1|HOST`.
    Outbound,
    /// `outbound_.80_.v1_.HOST`, on a gateway with an AUTO_PASSTHROUGH server.
    Passthrough,
    /// `inbound-vip|80|http/v1|HOST`, on the service's waypoint.
    Waypoint,
}

impl<'a> EdsName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let is_server_name = name.starts_with("outbound_");
        let parts: Vec<_> = name.split(if is_server_name { "_." } else { "|" }).collect();
        let [direction, port, subset, host] = parts[..] else { return None };
        let port = port.parse().ok()?;
        Some(if direction == "inbound-vip" {
            let subset = subset.split_once('/').map_or("", |(_protocol, subset)| subset);
            Self { purpose: Purpose::Waypoint, port, subset, host }
        } else {
            Self { purpose: if is_server_name { Purpose::Passthrough } else { Purpose::Outbound }, port, subset, host }
        })
    }
}
