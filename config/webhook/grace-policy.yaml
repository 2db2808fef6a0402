# Whoever deletes a pod can name any grace period, and a kubelet never shortens the first that it
# sees. So a user could keep a pod running for as long as they like, by deleting it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-limits-grace
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: workload.codeflare.dev/appwrapper, operator: Exists}]
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [DELETE]
  matchConditions:
  - name: unfinished-and-under-a-limit
    expression: >-
      oldObject.metadata.?annotations['workload.codeflare.dev.appwrapper/stopLimit'].hasValue() &&
      oldObject.status.phase in ['Pending', 'Running']
  variables:
  - name: limit
    expression: oldObject.metadata.annotations['workload.codeflare.dev.appwrapper/stopLimit']
  - name: asked
    expression: >-
      has(request.options.gracePeriodSeconds) ?
      request.options.gracePeriodSeconds : oldObject.spec.terminationGracePeriodSeconds
  validations:
  # Admins and controllers may delete pods in every namespace.
  - expression: >-
      variables.asked <= int(variables.limit) ||
      authorizer.group('').resource('pods').check('delete').allowed()
    messageExpression: >-
      'your admin allows this pod at most --grace-period=' + variables.limit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-limits-grace
spec:
  policyName: appwrapper-limits-grace
  validationActions: [Deny]
