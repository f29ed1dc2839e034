//! The user's files outlast every flag that writes one, and a revision's files stay off the disk.

use std::os::unix::fs::symlink;
use std::process::Command;

use rstest::rstest;

use crate::fixtures::*;
use crate::support::{Done, Folder};

#[rstest]
fn a_report_replaces_no_file_of_the_users(
    #[values(
        "run checks --junit",
        "run checks --html",
        "explain mesh.yaml --html",
        "diff mesh.yaml --to istio-1.27 --html"
    )]
    command: &str,
    #[values("checks/order.yaml", "new/../mesh.yaml", "link", "index.html")] target: &str,
) {
    let folder = check(IN_ORDER);
    folder.write("index.html", "<!doctype html><title>Mine</title>");
    symlink("mesh.yaml", folder.path("link")).unwrap();
    let contents = || ["checks/order.yaml", "mesh.yaml", "index.html"].map(|name| folder.read(name));
    let before = contents();
    folder.run(&format!("{command} {target}")).exits(2).says("is not a report").omits("passed");
    assert_eq!(contents(), before);
}

#[test]
fn a_report_replaces_an_earlier_one_or_an_empty_file() {
    let folder = check(IN_ORDER);
    folder.write("out", "");
    for command in [
        "run checks --junit",
        "diff mesh.yaml --to istio-1.27 --fail-on never --html",
        "explain mesh.yaml --html",
        "run checks --junit",
    ] {
        let before = folder.read("out");
        folder.run(&format!("{command} out")).exits(0);
        assert_ne!(folder.read("out"), before);
    }
}

fn git(folder: &Folder, arguments: &[&str]) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(folder.path(""));
    Done::from(command.output().unwrap()).exits(0);
}

#[test]
fn a_revision_is_read_through_links_and_filters_with_no_temporary_folder() {
    let folder = Folder::new();
    folder.write("k8s/edge.yaml", GATEWAY).write("k8s/.hidden.yaml", "kind: [").write("k8s/notes.txt", "kind: [");
    folder.write("shared/plugins.yaml", two_plugins()).write(".gitattributes", "shared/* filter=rot13");
    symlink("../shared", folder.path("k8s/linked")).unwrap();
    symlink("../k8s", folder.path("shared/back")).unwrap();
    git(&folder, &["init", "--quiet"]);
    for side in ["filter.rot13.clean", "filter.rot13.smudge"] {
        git(&folder, &["config", side, "tr a-z n-za-m"]);
    }
    git(&folder, &["add", "."]);
    git(&folder, &["commit", "--quiet", "--message", "first"]);
    let diff =
        || Done::from(folder.command("diff k8s --base HEAD").env("TMPDIR", folder.path("none")).output().unwrap());
    diff().exits(0).says("0 changes");
    folder.write("shared/plugins.yaml", plugin("auth", "phase: AUTHN, priority: 20"));
    diff().exits(1).says("quota").says("k8s/linked/plugins.yaml");
}
