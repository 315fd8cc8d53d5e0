//! The APIs that a chart is told its cluster has.
//!
//! On its own, `helm template` knows the built-in groups but no kind and no custom resource. A
//! chart that asks would then leave out objects, or choose a retired API. OpenShift's groups are
//! absent on purpose: many charts take them to mean that they run on OpenShift.

/// Each group and version, with its kinds separated by spaces.
const USUAL: [(&str, &str); 23] = [
    (
        "v1",
        "ConfigMap Endpoints LimitRange Namespace PersistentVolume PersistentVolumeClaim Pod \
         ResourceQuota Secret Service ServiceAccount",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "APIService"),
    ("apps/v1", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("autoscaling/v1", "HorizontalPodAutoscaler"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("batch/v1", "CronJob Job"),
    ("certificates.k8s.io/v1", "CertificateSigningRequest"),
    ("coordination.k8s.io/v1", "Lease"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    (
        "flowcontrol.apiserver.k8s.io/v1",
        "FlowSchema PriorityLevelConfiguration",
    ),
    ("networking.k8s.io/v1", "Ingress IngressClass NetworkPolicy"),
    ("node.k8s.io/v1", "RuntimeClass"),
    ("policy/v1", "PodDisruptionBudget"),
    (
        "rbac.authorization.k8s.io/v1",
        "ClusterRole ClusterRoleBinding Role RoleBinding",
    ),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("storage.k8s.io/v1", "CSIDriver CSINode StorageClass"),
    (
        "monitoring.coreos.com/v1",
        "Alertmanager PodMonitor Probe Prometheus PrometheusRule ServiceMonitor ThanosRuler",
    ),
    (
        "monitoring.coreos.com/v1alpha1",
        "AlertmanagerConfig PrometheusAgent ScrapeConfig",
    ),
    ("cert-manager.io/v1", "Certificate ClusterIssuer Issuer"),
    (
        "gateway.networking.k8s.io/v1",
        "BackendTLSPolicy GRPCRoute Gateway GatewayClass HTTPRoute",
    ),
    (
        "gateway.networking.k8s.io/v1beta1",
        "Gateway GatewayClass HTTPRoute ReferenceGrant",
    ),
];

/// The value for `--api-versions`, as in `apps/v1,apps/v1/Deployment`.
pub fn usual() -> String {
    let mut names = Vec::new();
    for (version, kinds) in USUAL {
        names.push(version.to_owned());
        names.extend(kinds.split(' ').map(|kind| format!("{version}/{kind}")));
    }
    names.join(",")
}
