{{- if not .Values.config.repositories }}
{{- fail "set config.repositories to at least one entry with a name and a url" }}
{{- end }}
{{- $config := merge (dict "version" 1 "stateDir" "/var/cache/tagpin" "listen" (printf "%s:8080" .Values.listenAddress)) .Values.config }}
{{- if .Values.webhooks.enabled }}
{{- $_ := set $config "webhooks" (dict "listen" (printf "%s:8081" .Values.listenAddress) "secret" (dict "file" "/webhooks/secret")) }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
{{- $_ := set $config "leaderElection" (dict "lease" (include "tagpin.name" .) "leaseDuration" .Values.leaderElection.leaseDuration) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tagpin.name" . }}
  {{- include "tagpin.metadata" . | nindent 2 }}
data:
  tagpin.yaml: |
    {{- toYaml $config | nindent 4 }}
