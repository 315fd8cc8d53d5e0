# Installs the chart with Flux. registry.example stands for the registry that you pushed the image and the chart to.
# The Secret `tagpin-git`, with the key `token`, must exist in the namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: tagpin
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: tagpin
  namespace: tagpin
spec:
  interval: 1h
  url: oci://registry.example/charts/tagpin
  ref: {tag: 0.1.0}
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: tagpin
  namespace: tagpin
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: tagpin}
  values:
    image:
      repository: registry.example/tagpin
    secrets: [tagpin-git]
    config:
      repositories:
        - name: fleet
          url: https://git.example/acme/fleet.git
          auth: {token: {file: /secrets/tagpin-git/token}}
      policies:
        - name: all
