{{- if .Values.prometheusRule.enabled }}
{{- /* The labels that the ServiceMonitor gives each series. */}}
{{- $ours := printf "namespace=%q, job=%q" .Release.Namespace (include "tagpin.name" .) }}
{{- $for := .Values.prometheusRule.for }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "tagpin.name" . }}
  {{- include "tagpin.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: tagpin
      rules:
        - alert: TagpinHasNoLeader
          expr: absent(tagpin_leader{ {{- $ours -}} } == 1)
          for: {{ $for }}
          labels: {severity: critical, namespace: {{ .Release.Namespace | quote }}}
          annotations:
            summary: No replica of tagpin makes passes, so no image is updated.
            description: Check that its Pods run and are scraped, and look in their logs for errors about the Lease.
        - alert: TagpinPassOverdue
          expr: time() - max by (namespace, job, repository) (tagpin_next_pass_timestamp_seconds{ {{- $ours -}} } > 0) > 300
          for: {{ $for }}
          labels: {severity: warning}
          annotations:
            summary: A pass over {{ "{{ $labels.repository }}" }} is overdue.
            description: Look in the leader's log for a slow registry or remote.
        - alert: TagpinRepositoryHasProblems
          expr: max by (namespace, job, repository) (tagpin_problems{ {{- $ours -}} }) > 0
          for: {{ $for }}
          labels: {severity: warning}
          annotations:
            summary: tagpin cannot fetch, read or push all of {{ "{{ $labels.repository }}" }}.
            description: The status page gives each problem's cause.
        - alert: TagpinSitesFail
          expr: max by (namespace, job, repository) (tagpin_sites{ {{- $ours }}, outcome="failed"}) > 0
          for: {{ $for }}
          labels: {severity: warning}
          annotations:
            summary: Images in {{ "{{ $labels.repository }}" }} cannot be pinned or updated.
            description: The status page lists them first, with the reason.
        - alert: TagpinConfigInvalid
          expr: min by (namespace, job) (tagpin_config_valid{ {{- $ours -}} }) == 0
          for: {{ $for }}
          labels: {severity: warning}
          annotations:
            summary: tagpin's new config is invalid. The old one is in force, and a new Pod would not start.
            description: The log names each mistake with its line.
        - alert: TagpinNotificationsFail
          expr: sum by (namespace, job, receiver) (increase(tagpin_notifications_total{ {{- $ours }}, result!="sent"}[1h])) > 0
          for: {{ $for }}
          labels: {severity: warning}
          annotations:
            summary: Notifications to {{ "{{ $labels.receiver }}" }} were lost in the last hour.
            description: Commits are not affected. The log gives the receiver's answer.
        - alert: TagpinDockerHubPullsLow
          expr: min by (namespace, job) (tagpin_docker_hub_pulls_remaining{ {{- $ours -}} }) < 10
          for: {{ $for }}
          labels: {severity: warning}
          annotations:
            summary: tagpin has nearly spent its Docker Hub pulls.
            description: "Log in to Docker Hub, use a mirror, or set `verify: digest`."
{{- end }}
