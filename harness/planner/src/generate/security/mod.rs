//! The filters that security policies become (B6 to B9, AZ1 to AZ9).

mod authorization;
mod conditions;
mod ext_authz;
mod identities;
mod jwt;
mod matchers;
#[cfg(test)]
mod tests;

use authorization::Authorization;
use chainproof_resources::names::Layer;

use crate::config::Filter;
use crate::generate::site::ChainSite;
use crate::select::Selection;

fn authorization<'a>(selection: &Selection<'a>, layer: Layer, site: &ChainSite) -> Authorization<'a> {
    let policies = selection.policies_for(&selection.mesh.store.authorization, site.service);
    Authorization { mesh: selection.mesh, role: site.role, is_behind_tunnel: site.is_behind_tunnel(), layer, policies }
}

pub fn policy_filters(selection: &Selection, layer: Layer, site: &ChainSite) -> Vec<Filter> {
    authorization(selection, layer, site).local_filters()
}

pub fn custom_filters(selection: &Selection, layer: Layer, site: &ChainSite) -> Vec<Filter> {
    authorization(selection, layer, site).custom_filters()
}

pub fn jwt_filter(selection: &Selection, site: &ChainSite) -> Option<Filter> {
    let policies = selection.policies_for(&selection.mesh.store.authentication, site.service);
    jwt::filter(selection.mesh, selection.proxy, policies)
}
