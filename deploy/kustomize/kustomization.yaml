# One replica with no access to the cluster. An overlay gives it an image, a config and the Secret `tagpin`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - serviceaccount.yaml
configMapGenerator:
  - name: tagpin
    files: [tagpin.yaml]
    options:
      disableNameSuffixHash: true # tagpin reloads its config, so no restart is needed
labels:
  - pairs: {app.kubernetes.io/name: tagpin}
    includeSelectors: true
