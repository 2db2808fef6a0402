# With the gate FinishOrphanedWorkloads, which is on from Kueue 0.18, Kueue's own integration
# finishes a Workload as soon as its AppWrapper's deletion begins. That would free the quota while
# the pods run. The operator deletes the Workload once they are gone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: appwrapper-keeps-quota
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups: [kueue.x-k8s.io]
      apiVersions: [v1beta2]
      resources: [workloads/status]
      operations: [UPDATE]
  matchConditions:
  - name: kept-by-the-operator
    expression: >-
      has(object.metadata.finalizers) && 'workload.codeflare.dev/finalizer' in object.metadata.finalizers
  validations:
  - message: the quota stays reserved until the AppWrapper's pods are gone
    expression: >-
      !has(object.status.admission) ||
      !object.status.conditions.exists(c, c.type == 'Finished' && c.reason == 'OwnerNotFound')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: appwrapper-keeps-quota
spec:
  policyName: appwrapper-keeps-quota
  validationActions: [Deny]
