apiVersion: v1
kind: ServiceAccount
metadata:
  name: tagpin
automountServiceAccountToken: false
