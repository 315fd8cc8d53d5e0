# Demands a digest of each image that is new to its object, so an old workload can still be labelled, scaled and
# restarted. It needs Kubernetes 1.30, and only warns until `validationActions` is [Deny].
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tagpin-require-digests
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers, replicationcontrollers]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
  matchConditions:
    # These only copy a template that was judged when it was written. Were they judged too, an old workload could not
    # replace a Pod. They are known by who they are, since anyone can write `ownerReferences`.
    - name: not-a-workload-controller
      expression: >-
        request.userInfo.username != 'system:kube-controller-manager' &&
        !['cronjob', 'daemon-set', 'deployment', 'job', 'replicaset', 'replication', 'statefulset'].exists(name,
          request.userInfo.username == 'system:serviceaccount:kube-system:' + name + '-controller')
    # A kubelet only reports a static Pod, which runs already.
    - name: not-a-kubelet
      expression: "!('system:nodes' in request.userInfo.?groups.orValue([]))"
  variables:
    - name: specs # the new Pod spec, then the old one if there is one
      expression: >-
        [object, oldObject].filter(it, it != null).map(it,
          request.kind.kind == 'Pod' ? dyn(it).spec :
          request.kind.kind == 'CronJob' ? dyn(it).spec.jobTemplate.spec.template.spec : dyn(it).spec.template.spec)
    - name: images
      expression: >-
        variables.specs.map(spec,
          (spec.containers + spec.?initContainers.orValue([]) + spec.?ephemeralContainers.orValue([])).map(it, it.image) +
          spec.?volumes.orValue([]).filter(it, has(it.image) && has(it.image.reference)).map(it, it.image.reference))
    - name: unpinned
      expression: >-
        variables.images[0].filter(image,
          !image.matches('@(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$') &&
          !(size(variables.images) > 1 && image in variables.images[1]))
  validations:
    - expression: size(variables.unpinned) == 0
      messageExpression: >-
        'no digest on ' + variables.unpinned.join(', ') + '; write name:tag@digest, as `tagpin resolve` prints it'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tagpin-require-digests
spec:
  policyName: tagpin-require-digests
  validationActions: [Warn, Audit]
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
