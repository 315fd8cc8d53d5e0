apiVersion: v1
kind: Service
metadata:
  name: {{ include "tagpin.name" . }}
  {{- include "tagpin.metadata" . | nindent 2 }}
    app.kubernetes.io/component: status
spec:
  selector:
    {{- include "tagpin.selector" . | nindent 4 }}
  ports:
    - {name: status, port: 8080, targetPort: status}
{{- if .Values.webhooks.enabled }}
---
# A Service of its own, so that exposing it cannot expose the status page.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tagpin.name" . }}-webhooks
  {{- include "tagpin.metadata" . | nindent 2 }}
    app.kubernetes.io/component: webhooks
spec:
  selector:
    {{- include "tagpin.selector" . | nindent 4 }}
  ports:
    - {name: webhooks, port: 8081, targetPort: webhooks}
{{- end }}
