{{- $ingress := .Values.webhooks.ingress }}
{{- if $ingress.enabled }}
{{- if not .Values.webhooks.enabled }}
{{- fail "webhooks.ingress leads nowhere until webhooks.enabled is true" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "tagpin.name" . }}-webhooks
  {{- include "tagpin.metadata" . | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $ingress.host | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
    - host: {{ required "set webhooks.ingress.host to the name that senders use" $ingress.host | quote }}
      http:
        paths:
          - path: /hooks
            pathType: Prefix
            backend:
              service:
                name: {{ include "tagpin.name" . }}-webhooks
                port: {name: webhooks}
{{- end }}
