//! Admits a WasmPlugin or a TrafficExtension (V12 to V15).

use super::Admission;
use crate::Plugin;
use crate::fields::plugin::WrittenPlugin;

impl Admission<'_> {
    /// `None` for one that cannot be read, or that its schema refused. Its selector may get it refused besides.
    pub fn plugin(&mut self) -> Option<Plugin> {
        if self.is_refused() {
            return None;
        }
        let written =
            WrittenPlugin::read(self.meta).inspect_err(|mismatch| self.refuse_mismatch("V12", mismatch)).ok()?;
        if let Some(selector) = &written.targeting.selector {
            self.check_selector("/spec/selector", &selector.match_labels);
        }
        Some(written.into_plugin(self.meta, self.dialect))
    }
}
