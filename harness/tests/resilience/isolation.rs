//! An address or a path in a manifest is never used.

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::rig::Rig;

#[test]
fn a_manifest_causes_no_connection_to_its_addresses_and_no_file_at_its_paths() {
    let (rig, named) = (Rig::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let scenario = include_str!("isolation.yaml")
        .replace("$PORT", &named.local_addr().unwrap().port().to_string())
        .replace("$FOLDER", &rig.path("named").display().to_string());
    rig.write("a.yaml", scenario);
    std::fs::create_dir(rig.path("named")).unwrap();

    let done = rig.run("run a.yaml --timeout 10");
    named.set_nonblocking(true).unwrap();
    assert_eq!(named.accept().map_err(|error| error.kind()).err(), Some(ErrorKind::WouldBlock), "{done:?}");
    assert_eq!(rig.list("named"), [""; 0]);
    done.exits(0);
}
