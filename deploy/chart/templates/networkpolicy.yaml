{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- /* A rule with an empty `from` admits everyone, so an empty list gives no rule. */}}
{{- $ingress := list }}
{{- if $policy.statusFrom }}
{{- $ingress = append $ingress (dict "from" $policy.statusFrom "ports" (list (dict "port" 8080))) }}
{{- end }}
{{- if and .Values.webhooks.enabled $policy.webhooksFrom }}
{{- $ingress = append $ingress (dict "from" $policy.webhooksFrom "ports" (list (dict "port" 8081))) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tagpin.name" . }}
  {{- include "tagpin.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tagpin.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- toYaml (dict "ingress" $ingress "egress" $policy.egress) | nindent 2 }}
{{- end }}
