# Kueue does not queue an object whose controller is a queued AppWrapper, and does not ask who wrote
# that reference. These are the kinds that it queues or follows. The right is the one that Kubernetes
# asks for before it lets a dependent block its owner's deletion, so any controller of AppWrappers,
# the garbage collector and a restore from backup have it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-owns-components
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: ["*"]
      resources: [pods]
      operations: [CREATE, UPDATE]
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
      apiVersions: ["*"]
      resources: ["*"]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: newly-controlled-by-an-appwrapper
    expression: >-
      has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
      owner.kind == 'AppWrapper' && owner.apiVersion.startsWith('workload.codeflare.dev/') &&
      has(owner.controller) && owner.controller &&
      !(oldObject != null && has(oldObject.metadata.ownerReferences) &&
      oldObject.metadata.ownerReferences.exists(old,
      has(old.controller) && old.controller && old.apiVersion == owner.apiVersion &&
      old.kind == owner.kind && old.name == owner.name)))
  validations:
  - reason: Forbidden
    message: >-
      only the operator may make an AppWrapper the controller of an object, because Kueue would not
      queue it: remove that entry of metadata.ownerReferences, or its `controller: true`
    expression: >-
      authorizer.group('workload.codeflare.dev').resource('appwrappers').subresource('finalizers')
      .namespace(request.namespace).check('update').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-owns-components
spec:
  policyName: appwrapper-owns-components
  validationActions: [Deny]
