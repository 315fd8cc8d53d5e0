apiVersion: v2
name: tagpin
description: Keeps name:tag@digest current in git, beside Flux or Argo CD
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [gitops, oci, digest, flux, argocd]
