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
  # The operator's own updates must not wait for the operator.
  matchConditions:
  - name: not-an-update-by-the-operator
    expression: >-
      request.operation != 'UPDATE' || request.userInfo.username !=
      'system:serviceaccount:appwrapper-system:appwrapper-controller-manager'
