{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tagpin.name" . }}
  {{- include "tagpin.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "tagpin.selector" . | nindent 6 }}
      app.kubernetes.io/component: status
  endpoints:
    - {port: status, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
