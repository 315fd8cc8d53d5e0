# One pass every ten minutes, with no daemon. The Secret `tagpin`, with the key `git-token`, must exist.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tagpin-once
data:
  tagpin.yaml: |
    version: 1
    stateDir: /var/cache/tagpin
    repositories:
      - name: fleet
        url: https://git.example/acme/fleet.git
        auth: {token: {file: /secrets/git-token}}
    policies:
      - name: all
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tagpin
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # exit 1 means that all else was done, and the next run tries again
      activeDeadlineSeconds: 1800
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: tagpin
              image: registry.example/tagpin:0.1.0 # replace it with the image that you pushed
              args: [run, --once, --config=/etc/tagpin/tagpin.yaml]
              resources:
                requests: {cpu: 50m, memory: 128Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/tagpin, readOnly: true}
                - {name: secrets, mountPath: /secrets, readOnly: true}
                - {name: cache, mountPath: /var/cache/tagpin}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: config, configMap: {name: tagpin-once}}
            - {name: secrets, secret: {secretName: tagpin}}
            - {name: cache, emptyDir: {sizeLimit: 2Gi}}
            - {name: tmp, emptyDir: {}}
