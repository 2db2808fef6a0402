{{/* Generated from config/ by `make generate`. */}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: appwrapper
      control-plane: controller-manager
---
apiVersion: v1
kind: Service
metadata:
  name: appwrapper-controller-manager-metrics-service
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
  ports:
  - name: https
    port: 8443
    targetPort: 8443
    protocol: TCP
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-manager-role
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers/status
  verbs:
  - patch
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers/finalizers
  verbs:
  - update
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads/status
  verbs:
  - patch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  - resourceflavors
  - admissionchecks
  - workloadpriorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - clusterqueues
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - multikueueclusters
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - workloads.kueue.x-k8s.io
  verbs:
  - watch
- apiGroups:
  - ''
  resources:
  - nodes
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - limitranges
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ''
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - list
  - watch
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  resourceNames:
  - appwrapper-mutating-webhook-configuration
  - appwrapper-pod-gang-webhook-configuration
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  resourceNames:
  - appwrapper-validating-webhook-configuration
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ''
  resources:
  - services
  - configmaps
  - persistentvolumeclaims
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaimtemplates
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - resource.nvidia.com
  resources:
  - computedomains
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainingruntimes
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - clustertrainingruntimes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - pods
  - podtemplates
  - replicationcontrollers
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - batch.volcano.sh
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - jobset.x-k8s.io
  resources:
  - jobsets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs
  - paddlejobs
  - pytorchjobs
  - tfjobs
  - xgboostjobs
  - mpijobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - leaderworkerset.x-k8s.io
  resources:
  - leaderworkersets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  - rayjobs
  - rayservices
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - sparkoperator.k8s.io
  resources:
  - sparkapplications
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainjobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.k8s.io
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.run.ai
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.run.ai
  resources:
  - queues
  verbs:
  - get
- apiGroups:
  - scheduling.x-k8s.io
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.volcano.sh
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.volcano.sh
  resources:
  - queues
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-manager-rolebinding
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-manager-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: appwrapper-leader-election-role
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
- apiGroups:
  - ''
  resources:
  - secrets
  resourceNames:
  - appwrapper-webhook-server-cert
  verbs:
  - get
  - list
  - watch
  - update
  - patch
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - appwrapper-operator-config
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: appwrapper-leader-election-rolebinding
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: appwrapper-leader-election-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-extra-kinds-role
  labels:
    app.kubernetes.io/version: 0.3.0
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      workload.codeflare.dev/aggregate-to-operator: 'true'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-extra-kinds-rolebinding
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-extra-kinds-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-metrics-reader
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-metrics-auth-role
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-metrics-auth-rolebinding
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-metrics-auth-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-viewer-role
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers/status
  verbs:
  - get
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  - workloads
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - visibility.kueue.x-k8s.io
  resources:
  - localqueues/pendingworkloads
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-user-role
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers/status
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-editor-role
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers/status
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-quota-viewer-role
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - clusterqueues
  - cohorts
  - resourceflavors
  - workloadpriorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-team-role
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  - workloads
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - visibility.kueue.x-k8s.io
  resources:
  - localqueues/pendingworkloads
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - pods/log
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - services
  - persistentvolumeclaims
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaimtemplates
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - resource.nvidia.com
  resources:
  - computedomains
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaims
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - create
  - delete
- apiGroups:
  - ''
  resources:
  - pods/exec
  - pods/attach
  - pods/portforward
  verbs:
  - get
  - create
- apiGroups:
  - ''
  resources:
  - pods
  - podtemplates
  - replicationcontrollers
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - batch.volcano.sh
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - jobset.x-k8s.io
  resources:
  - jobsets
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs
  - paddlejobs
  - pytorchjobs
  - tfjobs
  - xgboostjobs
  - mpijobs
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - leaderworkerset.x-k8s.io
  resources:
  - leaderworkersets
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  - rayjobs
  - rayservices
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - sparkoperator.k8s.io
  resources:
  - sparkapplications
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainjobs
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - scheduling.k8s.io
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.run.ai
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.run.ai
  resources:
  - queues
  verbs:
  - get
- apiGroups:
  - scheduling.x-k8s.io
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.volcano.sh
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.volcano.sh
  resources:
  - queues
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-kueue-role
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-kueue-rolebinding
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-kueue-role
subjects:
- kind: ServiceAccount
  name: {{ .Values.kueue.serviceAccount | toJson }}
  namespace: {{ .Values.kueue.namespace | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: appwrapper-webhook-service
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
  ports:
  - port: 443
    targetPort: webhook-server
    protocol: TCP
---
apiVersion: v1
kind: Secret
metadata:
  name: appwrapper-webhook-server-cert
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-keeps-quota
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups:
      - kueue.x-k8s.io
      apiVersions:
      - v1beta2
      resources:
      - workloads/status
      operations:
      - UPDATE
  matchConditions:
  - name: kept-by-the-operator
    expression: has(object.metadata.finalizers) && 'workload.codeflare.dev/finalizer' in object.metadata.finalizers
  validations:
  - message: the quota stays reserved until the AppWrapper's pods are gone
    expression: '!has(object.status.admission) || !object.status.conditions.exists(c, c.type == ''Finished'' && c.reason == ''OwnerNotFound'')'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-keeps-quota
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: appwrapper-keeps-quota
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-limits-grace
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: workload.codeflare.dev/appwrapper
        operator: Exists
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      resources:
      - pods
      operations:
      - DELETE
  matchConditions:
  - name: unfinished-and-under-a-limit
    expression: oldObject.metadata.?annotations['workload.codeflare.dev.appwrapper/stopLimit'].hasValue() && oldObject.status.phase in ['Pending', 'Running']
  variables:
  - name: limit
    expression: oldObject.metadata.annotations['workload.codeflare.dev.appwrapper/stopLimit']
  - name: asked
    expression: 'has(request.options.gracePeriodSeconds) ? request.options.gracePeriodSeconds : oldObject.spec.terminationGracePeriodSeconds'
  validations:
  - expression: variables.asked <= int(variables.limit) || authorizer.group('').resource('pods').check('delete').allowed()
    messageExpression: '''your admin allows this pod at most --grace-period='' + variables.limit'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-limits-grace
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: appwrapper-limits-grace
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-owns-components
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - '*'
      resources:
      - pods
      operations:
      - CREATE
      - UPDATE
    - apiGroups:
      - apps
      - batch
      - jobset.x-k8s.io
      - kubeflow.org
      - leaderworkerset.x-k8s.io
      - ray.io
      - sparkoperator.k8s.io
      - trainer.kubeflow.org
      - workload.codeflare.dev
      apiVersions:
      - '*'
      resources:
      - '*'
      operations:
      - CREATE
      - UPDATE
  matchConditions:
  - name: newly-controlled-by-an-appwrapper
    expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.kind == 'AppWrapper' && owner.apiVersion.startsWith('workload.codeflare.dev/') && has(owner.controller) && owner.controller && !(oldObject != null && has(oldObject.metadata.ownerReferences) && oldObject.metadata.ownerReferences.exists(old, has(old.controller) && old.controller && old.apiVersion == owner.apiVersion && old.kind == owner.kind && old.name == owner.name)))
  validations:
  - reason: Forbidden
    message: 'only the operator may make an AppWrapper the controller of an object, because Kueue would not queue it: remove that entry of metadata.ownerReferences, or its `controller: true`'
    expression: authorizer.group('workload.codeflare.dev').resource('appwrappers').subresource('finalizers') .namespace(request.namespace).check('update').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-owns-components
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: appwrapper-owns-components
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-copies-claims
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - resource.k8s.io
      apiVersions:
      - '*'
      resources:
      - resourceclaimtemplates
      operations:
      - CREATE
  matchConditions:
  - name: named-as-a-copy
    expression: object.metadata.name.matches('-[0-9a-f]{8}[.]appwrapper$')
  validations:
  - reason: Forbidden
    message: only the operator may create an AppWrapper's copy of a template, so choose another name
    expression: authorizer.group('workload.codeflare.dev').resource('appwrappers').subresource('finalizers') .namespace(request.namespace).check('update').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-copies-claims
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: appwrapper-copies-claims
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-pins-claims
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaimTemplate
  matchConstraints:
    resourceRules:
    - apiGroups:
      - resource.k8s.io
      apiVersions:
      - v1
      resources:
      - resourceclaimtemplates
      operations:
      - CREATE
  validations:
  - reason: Forbidden
    expression: params == null || params.metadata.annotations['workload.codeflare.dev.appwrapper/copyOf'] != object.metadata.name || params.spec.spec == object.spec.spec
    messageExpression: '''AppWrapper '' + params.metadata.ownerReferences[0].name + '' is charged for the earlier '' + ''template of this name: create it as it was, choose another name, or suspend that AppWrapper'''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-pins-claims
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: appwrapper-pins-claims
  paramRef:
    selector:
      matchLabels:
        workload.codeflare.dev.appwrapper/pins: 'true'
    parameterNotFoundAction: Allow
  validationActions:
  - Deny
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
    app.kubernetes.io/version: 0.3.0
spec:
  replicas: {{ .Values.replicas | toJson }}
  selector:
    matchLabels:
      control-plane: controller-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: appwrapper
        control-plane: controller-manager
      {{- if omit .Values.config "appwrapper" }}
      annotations:
        checksum/config: {{ omit .Values.config "appwrapper" | toJson | sha256sum | toJson }}
      {{- end }}
    spec:
      serviceAccountName: appwrapper-controller-manager
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: manager
        image: {{ printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) | toJson }}
        command:
        - env
        - --block-signal=TERM
        - python
        - -m
        - kueue_appwrapper
        args:
        - run
        - --leader-elect
        - {{ printf "--webhook-bind-address=:%v" .Values.webhook.port | toJson }}
        {{- if .Values.overlays.podGangs }}
        - --controllers=appwrapper,orphans,nodes,pod-gangs
        {{- end }}
        {{- if .Values.certManager.enabled }}
        - --cert-dir=/certificate
        {{- end }}
        env:
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: webhook-server
          containerPort: {{ .Values.webhook.port | toJson }}
          protocol: TCP
        - name: metrics
          containerPort: 8443
          protocol: TCP
        - name: health
          containerPort: 8081
          protocol: TCP
        lifecycle:
          preStop:
            sleep:
              seconds: 3
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 120
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{ .Values.resources | toJson }}
        securityContext:
          runAsGroup: 65532
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: tmp
          mountPath: /tmp
        {{- if .Values.certManager.enabled }}
        - name: certificate
          mountPath: /certificate
          readOnly: true
        {{- end }}
      volumes:
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: 16Mi
      {{- if .Values.certManager.enabled }}
      - name: certificate
        secret:
          secretName: appwrapper-issued-cert
      {{- end }}
      {{- if .Values.nodeSelector }}
      nodeSelector: {{ .Values.nodeSelector | toJson }}
      {{- end }}
      {{- if .Values.tolerations }}
      tolerations: {{ .Values.tolerations | toJson }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{ .Values.affinity | toJson }}
      {{- end }}
      {{- if .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ .Values.topologySpreadConstraints | toJson }}
      {{- end }}
      {{- if .Values.priorityClassName }}
      priorityClassName: {{ .Values.priorityClassName | toJson }}
      {{- end }}
      {{- if .Values.imagePullSecrets }}
      imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
      {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: appwrapper-mutating-webhook-configuration
  labels:
    app.kubernetes.io/version: 0.3.0
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: "{{ .Release.Namespace }}/appwrapper-certificate"
  {{- end }}
webhooks:
- name: mappwrapper.kb.io
  admissionReviewVersions:
  - v1
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /mutate-workload-codeflare-dev-v1beta2-appwrapper
  rules:
  - apiGroups:
    - workload.codeflare.dev
    apiVersions:
    - v1beta2
    resources:
    - appwrappers
    operations:
    - CREATE
- name: reapply.workload.codeflare.dev
  admissionReviewVersions:
  - v1
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /mutate-workload-codeflare-dev-v1beta2-appwrapper
  rules:
  - apiGroups:
    - workload.codeflare.dev
    apiVersions:
    - v1beta2
    resources:
    - appwrappers
    operations:
    - UPDATE
  matchConditions:
  - name: applied-from-a-manifest
    expression: (has(request.options.fieldManager) && request.options.fieldManager in ['kubectl-replace', 'argocd-controller']) || [object, oldObject].exists(each, has(each.metadata.managedFields) && each.metadata.managedFields.exists(entry, entry.operation == 'Apply' || entry.manager == 'kubectl-client-side-apply'))
  - name: a-change-of-the-spec-or-the-metadata
    expression: object.?spec != oldObject.?spec || object.metadata.?labels != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations || object.metadata.?finalizers != oldObject.metadata.?finalizers
- name: workloads.workload.codeflare.dev
  admissionReviewVersions:
  - v1
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /mutate-kueue-x-k8s-io-v1beta2-workload
  rules:
  - apiGroups:
    - kueue.x-k8s.io
    apiVersions:
    - v1beta2
    resources:
    - workloads
    operations:
    - CREATE
    - UPDATE
  matchConditions:
  - name: of-an-appwrapper
    expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.kind == 'AppWrapper' && owner.apiVersion.startsWith('workload.codeflare.dev/'))
  - name: not-by-the-operator
    expression: '!request.userInfo.username.matches(''^system:serviceaccount:.+:appwrapper-controller-manager$'')'
  - name: new-pod-sets
    expression: oldObject == null || (!(has(oldObject.status) && has(oldObject.status.admission)) && has(object.spec) && has(object.spec.podSets) && object.spec.podSets != oldObject.spec.podSets)
- name: second-workloads.workload.codeflare.dev
  admissionReviewVersions:
  - v1
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /mutate-kueue-x-k8s-io-v1beta2-workload
  rules:
  - apiGroups:
    - kueue.x-k8s.io
    apiVersions:
    - v1beta2
    resources:
    - workloads
    operations:
    - CREATE
    - UPDATE
  matchConditions:
  - name: another-jobs-with-wrapped-pods-joins-a-queue
    expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.all(owner, owner.kind != 'AppWrapper') && (oldObject == null || (object.spec.?queueName != oldObject.spec.?queueName && !(has(oldObject.status) && has(oldObject.status.admission)))) && object.?spec.?podSets.orValue([]).exists(pods, pods.?template.?spec.?containers.orValue([]).exists(each, has(each.env) && each.env.exists(variable, variable.name == 'APPWRAPPER_HAS_QUOTA')))
- name: releases.workload.codeflare.dev
  admissionReviewVersions:
  - v1
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /mutate-kueue-x-k8s-io-v1beta2-workload-status
  rules:
  - apiGroups:
    - kueue.x-k8s.io
    apiVersions:
    - v1beta2
    resources:
    - workloads/status
    operations:
    - UPDATE
  matchConditions:
  - name: of-an-appwrapper
    expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.kind == 'AppWrapper' && owner.apiVersion.startsWith('workload.codeflare.dev/'))
  - name: reclaimed-pods-without-quota
    expression: has(object.status) && has(object.status.reclaimablePods) && !has(object.status.admission)
- name: gang-members.workload.codeflare.dev
  admissionReviewVersions:
  - v1
  failurePolicy: Fail
  sideEffects: None
  objectSelector:
    matchExpressions:
    - key: workload.codeflare.dev/scheduling-group
      operator: Exists
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /mutate--v1-pod-scheduling-group
  rules:
  - apiGroups:
    - ''
    apiVersions:
    - v1
    resources:
    - pods
    operations:
    - CREATE
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: appwrapper-validating-webhook-configuration
  labels:
    app.kubernetes.io/version: 0.3.0
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: "{{ .Release.Namespace }}/appwrapper-certificate"
  {{- end }}
webhooks:
- name: vappwrapper.kb.io
  admissionReviewVersions:
  - v1
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /validate-workload-codeflare-dev-v1beta2-appwrapper
  rules:
  - apiGroups:
    - workload.codeflare.dev
    apiVersions:
    - v1beta2
    resources:
    - appwrappers
    operations:
    - CREATE
    - UPDATE
  matchConditions:
  - name: not-an-update-by-the-operator
    expression: request.operation != 'UPDATE' || !request.userInfo.username.matches('^system:serviceaccount:.+:appwrapper-controller-manager$') || !authorizer.group('workload.codeflare.dev').resource('appwrappers').subresource('status') .check('patch').allowed()
- name: offers.workload.codeflare.dev
  admissionReviewVersions:
  - v1
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: "{{ .Release.Namespace }}"
      path: /validate-kueue-x-k8s-io-v1beta2-workload
  rules:
  - apiGroups:
    - kueue.x-k8s.io
    apiVersions:
    - v1beta2
    resources:
    - workloads
    operations:
    - CREATE
  matchConditions:
  - name: for-a-managers-appwrapper
    expression: object.metadata.?labels['kueue.x-k8s.io/multikueue-origin'].hasValue() && object.metadata.?annotations['workload.codeflare.dev.appwrapper/ownerName'].hasValue()
