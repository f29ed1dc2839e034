//! Holds an object against the definition of its kind (VK1 to VK4).

use chainproof_source::pointer::Path;
use chainproof_xds::proto::{items, text};
use itertools::join;
use serde_json::Value;

use crate::dialect::Dialect;
use crate::fields::attribute::Attribute;
use crate::kind::{Definition, api_of};
use crate::names::DRY_RUN;
use crate::scalars::parse_boolean;
use crate::schema::{Hint, Judge, Objection, ObjectionKind, Walk};

impl Definition {
    /// What is wrong with the object apart from its spec.
    pub fn check_envelope(&self, object: &Value, dialect: &Dialect) -> Vec<Objection> {
        let mut walk = Walk { dialect, objections: Vec::new() };
        let api = api_of(object);
        if api.group != self.group || !self.versions.contains(&api.version) {
            let slash = if self.group.is_empty() { "" } else { "/" };
            let served = self.versions.iter().map(|version| format!("{}{slash}{version}", self.group));
            walk.object(&Path::At("/apiVersion"), Judge::ApiServer, format!("be {}", join(served, " or ")));
        }
        walk.check(self.envelope, object, &Path::ROOT);
        if let Some(name) = object["metadata"].get("name") {
            walk.check(self.name, name, &Path::At("/metadata/name"));
        }
        for objection in &mut walk.objections {
            objection.rule = Some(if objection.pointer == "/apiVersion" { "VK1" } else { "VK2" });
            if let ObjectionKind::UnknownField(hint @ Hint::None) = &mut objection.kind
                && objection.pointer.rfind('/') == Some(0)
            {
                *hint = Hint::BelongsUnder("spec");
            }
        }
        walk.objections
    }

    /// What is wrong with its spec.
    pub fn check_spec(&self, object: &Value, dialect: &Dialect) -> Vec<Objection> {
        let mut walk = Walk { dialect, objections: Vec::new() };
        let no_spec = Value::Object(Default::default());
        if let Some(shape) = self.spec {
            walk.check(shape, object.get("spec").unwrap_or(&no_spec), &Path::At("/spec"));
        }
        if dialect.admission_webhook && self.group.ends_with("istio.io") {
            self.check_dry_run(object, &mut walk);
            check_condition_keys(&object["spec"], &mut walk);
        }
        for objection in &mut walk.objections {
            objection.rule = objection.rule.or(self.rule);
        }
        walk.objections
    }

    fn check_dry_run(&self, object: &Value, walk: &mut Walk) {
        let Some(value) = object["metadata"]["annotations"].get(DRY_RUN) else { return };
        let can_be_tried =
            self.kind == "AuthorizationPolicy" && ["", "ALLOW", "DENY"].contains(&text(&object["spec"]["action"]));
        let path = Path::Key(&Path::At("/metadata/annotations"), DRY_RUN);
        if !can_be_tried {
            walk.object(&path, Judge::Webhook, "be only on an AuthorizationPolicy with the action ALLOW or DENY");
        } else if value.as_str().is_some_and(|flag| parse_boolean(flag).is_none()) {
            walk.object(&path, Judge::Webhook, "be \"true\" or \"false\"");
        }
    }
}

/// Which keys an AuthorizationPolicy's `when` may have depends on the release.
fn check_condition_keys(spec: &Value, walk: &mut Walk) {
    for (rule_index, rule) in items(&spec["rules"]).iter().enumerate() {
        for (index, when) in items(&rule["when"]).iter().enumerate() {
            if let Some(key) = when["key"].as_str().filter(|key| Attribute::named(key, walk.dialect).is_none()) {
                let demand = format!("be a condition that {} has, and is `{key}`", walk.dialect.name);
                walk.object(&Path::At(&format!("/spec/rules/{rule_index}/when/{index}/key")), Judge::Webhook, demand);
            }
        }
    }
}
