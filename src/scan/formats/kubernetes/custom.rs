//! Custom resources that name images outside a list of `containers`.

use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::text::yaml::Node;

#[derive(PartialEq, Eq, Hash)]
pub struct Known {
    group: &'static str,
    kinds: &'static [&'static str],
    /// Dotted paths from the object to a reference. `*` is each item of a list.
    fields: &'static [&'static str],
    /// Keys, at any depth, of a container or a list of them.
    pub containers: &'static [&'static str],
}

static KNOWN: [Known; 8] = [
    Known {
        group: "monitoring.coreos.com",
        kinds: &[
            "Alertmanager",
            "Prometheus",
            "PrometheusAgent",
            "ThanosRuler",
        ],
        fields: &["spec.image", "spec.thanos.image"],
        containers: &[],
    },
    Known {
        group: "postgresql.cnpg.io",
        kinds: &["Cluster", "ClusterImageCatalog", "ImageCatalog"],
        fields: &[
            "spec.imageName",
            "spec.images.*.image",
            "spec.postgresql.extensions.*.image.reference",
        ],
        containers: &[],
    },
    Known {
        group: "tekton.dev",
        kinds: &[
            "ClusterTask",
            "Pipeline",
            "PipelineRun",
            "StepAction",
            "Task",
            "TaskRun",
        ],
        fields: &["spec.image"],
        containers: &["sidecars", "stepTemplate", "steps"],
    },
    Known {
        group: "argoproj.io",
        kinds: &[
            "ClusterWorkflowTemplate",
            "CronWorkflow",
            "Workflow",
            "WorkflowTemplate",
        ],
        fields: &[],
        containers: &["container", "script", "sidecars"],
    },
    Known {
        group: "ceph.rook.io",
        kinds: &["CephCluster"],
        fields: &["spec.cephVersion.image"],
        containers: &[],
    },
    Known {
        group: "dragonflydb.io",
        kinds: &["Dragonfly"],
        fields: &["spec.image"],
        containers: &[],
    },
    Known {
        group: "gateway.envoyproxy.io",
        kinds: &["EnvoyProxy"],
        fields: &[],
        containers: &["container"],
    },
    Known {
        group: "rabbitmq.com",
        kinds: &["RabbitmqCluster"],
        fields: &["spec.image"],
        containers: &[],
    },
];

pub fn known(group: &str, kind: &str) -> Option<&'static Known> {
    KNOWN
        .iter()
        .find(|known| known.group == group && known.kinds.contains(&kind))
}

pub fn might_be_in(source: &Source) -> bool {
    source.mentions("image") && KNOWN.iter().any(|known| source.mentions(known.group))
}

impl Known {
    /// Each map of `object` that may have one of the fields, with the field's key.
    pub fn images<'d>(
        &self,
        object: Node<'d>,
        findings: &mut Findings,
    ) -> Vec<(Node<'d>, &'static str)> {
        let mut found = Vec::new();
        for (route, key) in self
            .fields
            .iter()
            .filter_map(|field| field.rsplit_once('.'))
        {
            let mut maps = vec![object];
            for step in route.split('.') {
                maps = match step {
                    "*" => maps
                        .into_iter()
                        .flat_map(|list| findings.new_items(Some(list), route))
                        .collect(),
                    _ => maps.into_iter().filter_map(|map| map.get(step)).collect(),
                };
            }
            found.extend(maps.into_iter().map(|map| (map, key)));
        }
        found
    }
}
