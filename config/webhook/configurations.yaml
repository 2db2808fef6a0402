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
      [object, oldObject].exists(each, has(each.metadata.managedFields) &&
      each.metadata.managedFields.exists(entry,
      entry.operation == 'Apply' || entry.manager == 'kubectl-client-side-apply'))
  - name: a-change-of-the-spec
    expression: has(object.spec) && has(oldObject.spec) && object.spec != oldObject.spec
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
