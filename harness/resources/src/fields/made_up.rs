//! An address for what the input gives none.

use std::net::IpAddr;

use sha2::{Digest, Sha256};

/// In the reserved range 240.0.0.0/4. It is only ever written into config and PROXY headers, never dialled.
pub fn made_up_address(name: &str) -> IpAddr {
    let hash = Sha256::digest(name);
    [240, hash[0], hash[1], hash[2]].into()
}
