//! A filter's metrics. Envoy's own statistics are switched off, so the host keeps the values for the filter to read.

use std::sync::Mutex;

use crate::lock;

const COUNTER: u32 = 0;
const GAUGE: u32 = 1;
const HISTOGRAM: u32 = 2;

struct Metric {
    kind: u32,
    name: Vec<u8>,
    value: u64,
}

/// An id is an index. As in Envoy, configs that define the same name share its value.
static METRICS: Mutex<Vec<Metric>> = Mutex::new(Vec::new());

pub fn define(kind: u32, name: &[u8]) -> Option<u32> {
    if kind > HISTOGRAM {
        return None;
    }
    let mut metrics = lock(&METRICS);
    let index = metrics.iter().position(|metric| metric.kind == kind && metric.name == name).unwrap_or_else(|| {
        metrics.push(Metric { kind, name: name.into(), value: 0 });
        metrics.len() - 1
    });
    index.try_into().ok()
}

pub fn get(id: u32) -> u64 {
    lock(&METRICS).get(id as usize).map_or(0, |metric| metric.value)
}

pub fn increment(id: u32, offset: i64) {
    if let Some(metric) = lock(&METRICS).get_mut(id as usize)
        && (metric.kind == GAUGE || (metric.kind == COUNTER && offset > 0))
    {
        metric.value = metric.value.wrapping_add_signed(offset);
    }
}

pub fn record(id: u32, value: u64) {
    match lock(&METRICS).get_mut(id as usize) {
        Some(metric) if metric.kind == COUNTER => metric.value = metric.value.wrapping_add(value),
        Some(metric) if metric.kind == GAUGE => metric.value = value,
        _ => {}
    }
}
