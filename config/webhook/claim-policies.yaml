# An AppWrapper's pods name its copy of each ResourceClaimTemplate that was charged. Whoever could
# replace that copy would get devices outside quota.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-copies-claims
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.k8s.io]
      apiVersions: ["*"]
      resources: [resourceclaimtemplates]
      operations: [CREATE]
  matchConditions:
  - name: named-as-a-copy
    expression: object.metadata.name.matches('-[0-9a-f]{8}[.]appwrapper$')
  validations:
  - reason: Forbidden
    message: only the operator may create an AppWrapper's copy of a template, so choose another name
    expression: >-
      authorizer.group('workload.codeflare.dev').resource('appwrappers').subresource('finalizers')
      .namespace(request.namespace).check('update').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-copies-claims
spec:
  policyName: appwrapper-copies-claims
  validationActions: [Deny]
---
# A TrainJob's pods name the original. While it holds quota, its copy keeps any other spec from
# taking that name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-pins-claims
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate}
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.k8s.io]
      apiVersions: [v1]
      resources: [resourceclaimtemplates]
      operations: [CREATE]
  validations:
  - reason: Forbidden
    expression: >-
      params == null ||
      params.metadata.annotations['workload.codeflare.dev.appwrapper/copyOf'] != object.metadata.name ||
      params.spec.spec == object.spec.spec
    messageExpression: >-
      'AppWrapper ' + params.metadata.ownerReferences[0].name + ' is charged for the earlier ' +
      'template of this name: create it as it was, choose another name, or suspend that AppWrapper'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-pins-claims
spec:
  policyName: appwrapper-pins-claims
  paramRef:
    selector: {matchLabels: {workload.codeflare.dev.appwrapper/pins: "true"}}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
