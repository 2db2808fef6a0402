apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: appwrapper-mutating-webhook-configuration
webhooks:
- name: mappwrapper.kb.io
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate-workload-codeflare-dev-v1beta2-appwrapper
  rules:
  - apiGroups: [workload.codeflare.dev]
    apiVersions: [v1beta2]
    resources: [appwrappers]
    operations: [CREATE]
# Lets an unchanged manifest be applied again. It sees the operator's own updates too, which must
# go through while no replica answers. The validating webhook refuses all others then.
- name: reapply.workload.codeflare.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate-workload-codeflare-dev-v1beta2-appwrapper
  rules:
  - apiGroups: [workload.codeflare.dev]
    apiVersions: [v1beta2]
    resources: [appwrappers]
    operations: [UPDATE]
  matchConditions:
  - name: applied-from-a-manifest
    # An applier that owns only the spec loses its whole entry to the admission's write.
    expression: >-
      (has(request.options.fieldManager) &&
      request.options.fieldManager in ['kubectl-replace', 'argocd-controller']) ||
      [object, oldObject].exists(each, has(each.metadata.managedFields) &&
      each.metadata.managedFields.exists(entry,
      entry.operation == 'Apply' || entry.manager == 'kubectl-client-side-apply'))
  - name: a-change-of-the-spec-or-the-metadata
    expression: >-
      object.?spec != oldObject.?spec ||
      object.metadata.?labels != oldObject.metadata.?labels ||
      object.metadata.?annotations != oldObject.metadata.?annotations ||
      object.metadata.?finalizers != oldObject.metadata.?finalizers
# Amends the Workloads that Kueue's own integration makes. It sees no other kind's Workload, so
# no other job waits while the operator is down.
- name: workloads.workload.codeflare.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate-kueue-x-k8s-io-v1beta2-workload
  rules:
  - apiGroups: [kueue.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [workloads]
    operations: [CREATE, UPDATE]
  matchConditions:
  - name: of-an-appwrapper
    expression: >-
      has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
      owner.kind == 'AppWrapper' && owner.apiVersion.startsWith('workload.codeflare.dev/'))
  - name: not-by-the-operator
    expression: >-
      !request.userInfo.username.matches('^system:serviceaccount:.+:appwrapper-controller-manager$')
  - name: new-pod-sets
    expression: >-
      oldObject == null || (!(has(oldObject.status) && has(oldObject.status.admission)) &&
      has(object.spec) && has(object.spec.podSets) && object.spec.podSets != oldObject.spec.podSets)
# Keeps Kueue from admitting wrapped pods a second time, as it would once a default queue exists.
# Only the pods of kinds that Kueue cannot follow get the variable, so no other job waits for us.
- name: second-workloads.workload.codeflare.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate-kueue-x-k8s-io-v1beta2-workload
  rules:
  - apiGroups: [kueue.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [workloads]
    operations: [CREATE, UPDATE]
  matchConditions:
  - name: another-jobs-with-wrapped-pods-joins-a-queue
    expression: >-
      has(object.metadata.ownerReferences) &&
      object.metadata.ownerReferences.all(owner, owner.kind != 'AppWrapper') &&
      (oldObject == null || (object.spec.?queueName != oldObject.spec.?queueName &&
      !(has(oldObject.status) && has(oldObject.status.admission)))) &&
      object.?spec.?podSets.orValue([]).exists(pods,
      pods.?template.?spec.?containers.orValue([]).exists(each,
      has(each.env) && each.env.exists(variable, variable.name == 'APPWRAPPER_HAS_QUOTA')))
# Kueue's own integration would keep `reclaimablePods` when it releases the quota. The release must
# not wait for us: a Workload that this misses is corrected before it starts.
- name: releases.workload.codeflare.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate-kueue-x-k8s-io-v1beta2-workload-status
  rules:
  - apiGroups: [kueue.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [workloads/status]
    operations: [UPDATE]
  matchConditions:
  - name: of-an-appwrapper
    expression: >-
      has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
      owner.kind == 'AppWrapper' && owner.apiVersion.startsWith('workload.codeflare.dev/'))
  - name: reclaimed-pods-without-quota
    expression: has(object.status) && has(object.status.reclaimablePods) && !has(object.status.admission)
# Has the pods of a kind with a CRD join a gang of Kubernetes' own, as most CRDs drop that field.
# A pod that slipped past could never join. The selector keeps all other pods out of it.
- name: gang-members.workload.codeflare.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  objectSelector:
    matchExpressions:
    - key: workload.codeflare.dev/scheduling-group
      operator: Exists
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate--v1-pod-scheduling-group
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: appwrapper-validating-webhook-configuration
webhooks:
- name: vappwrapper.kb.io
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /validate-workload-codeflare-dev-v1beta2-appwrapper
  rules:
  - apiGroups: [workload.codeflare.dev]
    apiVersions: [v1beta2]
    resources: [appwrappers]
    operations: [CREATE, UPDATE]
  # The operator's own updates must not wait for the operator. It may be in any namespace, and a
  # user's account of the same name lacks its cluster-wide right.
  matchConditions:
  - name: not-an-update-by-the-operator
    expression: >-
      request.operation != 'UPDATE' ||
      !request.userInfo.username.matches('^system:serviceaccount:.+:appwrapper-controller-manager$')
      || !authorizer.group('workload.codeflare.dev').resource('appwrappers').subresource('status')
      .check('patch').allowed()
# On a MultiKueue worker, keeps a manager from taking a namesake for its AppWrapper's copy.
- name: offers.workload.codeflare.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /validate-kueue-x-k8s-io-v1beta2-workload
  rules:
  - apiGroups: [kueue.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [workloads]
    operations: [CREATE]
  matchConditions:
  - name: for-a-managers-appwrapper
    expression: >-
      object.metadata.?labels['kueue.x-k8s.io/multikueue-origin'].hasValue() &&
      object.metadata.?annotations['workload.codeflare.dev.appwrapper/ownerName'].hasValue()
