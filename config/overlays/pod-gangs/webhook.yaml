apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: appwrapper-pod-gang-webhook-configuration
webhooks:
- name: pod-gangs.workload.codeflare.dev
  admissionReviewVersions: [v1]
  # A pod that slipped past would be bound alone. The selector keeps all other pods out of it.
  failurePolicy: Fail
  # Kueue's webhook comes after this one, and may put the pod into a default queue.
  reinvocationPolicy: IfNeeded
  sideEffects: None
  objectSelector:
    matchExpressions:
    - key: workload.codeflare.dev.appwrapper/podGroup
      operator: Exists
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate--v1-pod
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
