//! Encodes metrics whose values are already known, in the OpenMetrics format.

use std::fmt;

use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;

/// One value of a metric, with the labels that tell it from the metric's other values.
pub struct Series<'a, V = u64> {
    labels: Vec<(&'static str, &'a str)>,
    value: V,
}

impl<'a, V> Series<'a, V> {
    pub fn new(value: V) -> Self {
        let labels = Vec::new();
        Self { labels, value }
    }

    pub fn label(mut self, name: &'static str, value: &'a str) -> Self {
        self.labels.push((name, value));
        self
    }
}

/// Writes one metric at a time into a scrape's response: its name, its help text and its series.
pub struct MetricWriter<'e>(pub DescriptorEncoder<'e>);

impl MetricWriter<'_> {
    pub fn gauge(&mut self, name: &str, help: &str, series: &[Series]) -> fmt::Result {
        self.write(name, help, MetricType::Gauge, series, ConstGauge::new)
    }

    pub fn counter(&mut self, name: &str, help: &str, series: &[Series]) -> fmt::Result {
        self.write(name, help, MetricType::Counter, series, ConstCounter::new)
    }

    pub fn histogram(
        &mut self,
        name: &str,
        help: &str,
        series: &[Series<Histogram>],
    ) -> fmt::Result {
        self.write(
            name,
            help,
            MetricType::Histogram,
            series,
            std::convert::identity,
        )
    }

    fn write<V: Clone, M: EncodeMetric>(
        &mut self,
        name: &str,
        help: &str,
        metric_type: MetricType,
        series: &[Series<V>],
        to_metric: fn(V) -> M,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, metric_type)?;
        for Series { labels, value } in series {
            let encoder = family.encode_family(labels)?;
            to_metric(value.clone()).encode(encoder)?;
        }
        Ok(())
    }
}
