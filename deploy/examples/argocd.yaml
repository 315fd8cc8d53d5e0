# Installs the chart with Argo CD. registry.example stands for the registry that you pushed the image and the chart to.
# The Secret `tagpin-git`, with the key `token`, must exist in the namespace `tagpin`.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: tagpin
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: tagpin
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true]
    managedNamespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: restricted}
  source:
    repoURL: registry.example/charts
    chart: tagpin
    targetRevision: 0.1.0
    helm:
      valuesObject:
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
