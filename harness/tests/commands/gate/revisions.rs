//! `--base` sees what git sees.

use std::fs;
use std::os::unix::fs::symlink;

use rstest::rstest;

use super::{commit, example, git, repository};
use crate::support::Folder;

const DELETED: &str = "no-admin is deleted";

#[rstest]
#[case("live")]
#[case("live/")]
#[case("live/shop.yaml live/policies.yaml")]
fn a_link_leads_where_each_side_has_it_lead(#[case] paths: &str) {
    let folder = repository();
    folder
        .write("next/shop.yaml", example("before/shop.yaml"))
        .write("next/policies.yaml", example("after/policies.yaml"));
    symlink("k8s", folder.path("live")).unwrap();
    commit(&folder);
    let command = format!("diff {paths} --base HEAD");
    folder.run(&command).exits(0);
    fs::remove_file(folder.path("live")).unwrap();
    symlink("next", folder.path("live")).unwrap();
    folder.run(&command).exits(1).says(DELETED);
}

#[test]
fn an_absolute_link_into_the_repository_leads_into_the_revision() {
    let folder = repository();
    symlink(folder.path("k8s"), folder.path("live")).unwrap();
    commit(&folder);
    folder.write("k8s/policies.yaml", example("after/policies.yaml"));
    folder.run("diff live --base HEAD").exits(1).says(DELETED);
}

#[test]
fn a_submodule_is_read_at_the_commit_that_the_revision_names() {
    let inner = repository();
    let outer = Folder::new();
    git(&outer, "init --quiet");
    git(&outer, &format!("-c protocol.file.allow=always submodule --quiet add {} mesh", inner.path("").display()));
    commit(&outer);
    outer.run("diff . --base HEAD").exits(0).says("0 changes");

    outer.write("mesh/k8s/policies.yaml", example("after/policies.yaml"));
    git(&outer, "-C mesh commit --quiet --all --message change");
    commit(&outer);
    for path in [".", "mesh", "mesh/k8s"] {
        outer.run(&format!("diff {path} --base HEAD^")).exits(1).says(DELETED);
    }

    outer.write("own.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: own}}");
    git(&outer, "submodule --quiet deinit mesh");
    outer.run("diff . --base HEAD").exits(0).says("the submodule mesh is not checked out");
    outer.run("diff . --base HEAD^").exits(2).says("git submodule update --init");
    git(&outer, "rm --quiet mesh");
    outer.run("diff . --base HEAD^").exits(1).says("shop/cart");
}

#[test]
fn an_ignored_file_is_no_change() {
    let folder = repository();
    folder.write(".gitignore", "out/\n*.local.yaml\n");
    folder.write("k8s/out/broken.yaml", "kind: [");
    folder.write("k8s/more.local.yaml", example("before/policies.yaml").replace("name: no-", "name: my-"));
    folder.run("diff k8s --base HEAD").exits(0).says("0 changes");
    folder.run("diff k8s k8s/more.local.yaml --base HEAD").exits(1).says("my-admin");
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    let folder = repository();
    git(&folder, "sparse-checkout set --no-cone /k8s/shop.yaml");
    assert!(!folder.path("k8s/policies.yaml").exists());
    folder.run("diff k8s --base HEAD").exits(0).says("0 changes");
    folder.run("diff k8s/shop.yaml --base HEAD").exits(0).omits("counts as deleted");
}

#[test]
fn a_file_that_a_glob_no_longer_gives_is_deleted() {
    let folder = repository();
    fs::remove_file(folder.path("k8s/policies.yaml")).unwrap();
    folder.run("diff k8s/shop.yaml --base HEAD").exits(1).says(DELETED).says("k8s/policies.yaml counts as deleted");
    // No glob gives the one without the other.
    folder.write("k8s/other.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: other}}");
    folder.run("diff k8s/shop.yaml --base HEAD").exits(0);
}

#[test]
fn before_the_first_commit_there_is_nothing() {
    let folder = Folder::new();
    folder.write("k8s/shop.yaml", example("before/shop.yaml"));
    git(&folder, "init --quiet");
    folder.run("diff k8s --base HEAD").exits(1).says("shop/cart");
    commit(&folder);
    folder.run("diff k8s --base HEAD^").exits(1).says("shop/cart");

    folder.write("notes.txt", "a second commit");
    commit(&folder);
    let shallow = Folder::new();
    git(&shallow, &format!("clone --quiet --depth 1 file://{} .", folder.path("").display()));
    shallow.run("diff k8s --base HEAD^").exits(2).says("A shallow clone must fetch it first");
}
