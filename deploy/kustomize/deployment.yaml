apiVersion: apps/v1
kind: Deployment
metadata:
  name: tagpin
spec:
  replicas: 1
  strategy:
    type: Recreate
  template:
    spec:
      serviceAccountName: tagpin
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tagpin
          image: registry.example/tagpin:0.1.0 # replace it under `images` in your overlay
          args: [run, --log-format=json]
          env:
            - {name: TAGPIN_CONFIG, value: /etc/tagpin/tagpin.yaml}
          ports:
            - {name: status, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: status}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/tagpin, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: cache, mountPath: /var/cache/tagpin}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: tagpin}}
        - {name: secrets, secret: {secretName: tagpin}}
        - {name: cache, emptyDir: {sizeLimit: 2Gi}}
        - {name: tmp, emptyDir: {}}
