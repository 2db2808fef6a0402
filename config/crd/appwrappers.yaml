# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appwrappers.workload.codeflare.dev
spec:
  group: workload.codeflare.dev
  names:
    kind: AppWrapper
    listKind: AppWrapperList
    plural: appwrappers
    singular: appwrapper
    shortNames:
    - aw
  scope: Namespaced
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .status.phase
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Quota Reserved
      type: string
      jsonPath: .status.conditions[?(@.type=="QuotaReserved")].status
    - name: Resources Deployed
      type: string
      jsonPath: .status.conditions[?(@.type=="ResourcesDeployed")].status
    - name: Unhealthy
      type: string
      jsonPath: .status.conditions[?(@.type=="Unhealthy")].status
    - name: Queue
      type: string
      jsonPath: .metadata.labels.kueue\.x-k8s\.io/queue-name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="QuotaReserved")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A bundle of resources that Kueue admits, and preempts, as one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The resources that are queued as one unit.
            properties:
              components:
                items:
                  description: One wrapped resource.
                  properties:
                    template:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The resource's manifest.
                      type: object
                      x-kubernetes-embedded-resource: true
                    annotations:
                      additionalProperties:
                        type: string
                      type: object
                    podSets:
                      items:
                        description: Pods that are made from one template.
                        properties:
                          path:
                            description: Where the pod template is, such as template.spec.template.
                            type: string
                          replicas:
                            format: int32
                            type: integer
                            description: How many pods. Absent means 1.
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                        required:
                        - path
                        type: object
                      type: array
                      description: The pods of this resource. Known kinds need none.
                    podSetInfos:
                      items:
                        description: What Kueue's admission adds to a pod template.
                        properties:
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          nodeSelector:
                            additionalProperties:
                              type: string
                            type: object
                          tolerations:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  type: string
                                value:
                                  type: string
                                effect:
                                  type: string
                                tolerationSeconds:
                                  type: integer
                                  format: int64
                              type: object
                            type: array
                          schedulingGates:
                            items:
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                        type: object
                      type: array
                      description: Set when Kueue admits it.
                  required:
                  - template
                  type: object
                type: array
              suspend:
                description: While true, no component exists.
                type: boolean
              managedBy:
                type: string
                description: The controller that runs this AppWrapper.
            required:
            - components
            type: object
            x-kubernetes-validations:
            - rule: '(has(self.managedBy) ? self.managedBy : "") == (has(oldSelf.managedBy) ? oldSelf.managedBy
                : "")'
              fieldPath: .managedBy
              message: 'this cannot change: create a new AppWrapper'
          status:
            description: What the operator has seen and done.
            properties:
              conditions:
                items:
                  description: One aspect of the current state.
                  properties:
                    type:
                      maxLength: 316
                      type: string
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                    observedGeneration:
                      minimum: 0
                      type: integer
                      format: int64
                    blockedBy:
                      items:
                        description: A fact from the condition's message, for programs to read.
                        properties:
                          code:
                            description: Such as ImagePullBackOff, GangUnbound or Finalizer.
                            type: string
                          kind:
                            type: string
                            description: The kind of the object that it is about.
                          name:
                            type: string
                        required:
                        - code
                        type: object
                      type: array
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              phase:
                type: string
              observedGeneration:
                type: integer
                format: int64
              resettingCount:
                description: Retries used so far.
                format: int32
                type: integer
              componentStatus:
                items:
                  description: The state of one component.
                  properties:
                    conditions:
                      items:
                        description: One aspect of the current state.
                        properties:
                          type:
                            maxLength: 316
                            type: string
                          status:
                            enum:
                            - 'True'
                            - 'False'
                            - Unknown
                            type: string
                          reason:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          message:
                            maxLength: 32768
                            type: string
                          lastTransitionTime:
                            format: date-time
                            type: string
                          observedGeneration:
                            minimum: 0
                            type: integer
                            format: int64
                          blockedBy:
                            items:
                              description: A fact from the condition's message, for programs to read.
                              properties:
                                code:
                                  description: Such as ImagePullBackOff, GangUnbound or Finalizer.
                                  type: string
                                kind:
                                  type: string
                                  description: The kind of the object that it is about.
                                name:
                                  type: string
                              required:
                              - code
                              type: object
                            type: array
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    name:
                      type: string
                    kind:
                      type: string
                    apiVersion:
                      type: string
                    podSets:
                      items:
                        description: Pods that are made from one template.
                        properties:
                          path:
                            description: Where the pod template is, such as template.spec.template.
                            type: string
                          replicas:
                            format: int32
                            type: integer
                            description: How many pods. Absent means 1.
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                        required:
                        - path
                        type: object
                      type: array
                    uid:
                      type: string
                    verdict:
                      description: How a component ended. It is stored because the component may then
                        delete itself.
                      properties:
                        succeeded:
                          type: boolean
                        message:
                          type: string
                        time:
                          format: date-time
                          type: string
                        retryable:
                          type: boolean
                          description: False for a failure that is not retried.
                      required:
                      - succeeded
                      type: object
                    members:
                      description: The progress of a PodTemplate component's indexed pods, or the kept
                        progress of a Job.
                      properties:
                        succeeded:
                          description: Indexes that have succeeded, such as 0-3,7.
                          type: string
                        failed:
                          type: string
                          description: A Job's indexes that have used up their retries.
                        replaced:
                          additionalProperties:
                            format: int32
                            type: integer
                          description: How often each index was replaced.
                          type: object
                      type: object
                    kept:
                      type: boolean
                      description: Its progress outlasts the end of an attempt.
                    miscounted:
                      items:
                        description: A pod that exited with 0 when it was told to stop, and that its Job
                          has counted as done.
                        properties:
                          name:
                            type: string
                          uid:
                            type: string
                          index:
                            type: string
                          disruption:
                            type: string
                        required:
                        - name
                        - uid
                        type: object
                      type: array
                      description: Up to 20, whose work runs again once the Job has ended.
                    baseline:
                      additionalProperties:
                        additionalProperties:
                          type: string
                        type: object
                      type: object
                      description: By path, the requests above its charge that it was created with.
                    overChargeSince:
                      format: date-time
                      type: string
                      description: When an edit first enlarged it.
                    extraPodsSince:
                      format: date-time
                      type: string
                      description: Since when it has too many pods.
                    fewestPods:
                      format: int32
                      type: integer
                      description: If it is elastic, the fewest pods that this attempt has had quota for.
                    stageWaitSeconds:
                      format: int32
                      type: integer
                      description: How long its next stage is awaited, since one began after its success.
                    putBackGeneration:
                      type: integer
                      description: The generation whose size the operator set back to the charged one.
                      format: int64
                  required:
                  - name
                  - kind
                  - apiVersion
                  - podSets
                  type: object
                type: array
              attempts:
                description: The last 10 attempts, oldest first.
                items:
                  description: One run of the components, from their creation to their removal or success.
                  properties:
                    number:
                      format: int32
                      type: integer
                    startedAt:
                      format: date-time
                      type: string
                    runningAt:
                      format: date-time
                      type: string
                      description: When its time limit began to count.
                    endedAt:
                      format: date-time
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    failedPod:
                      description: What went wrong with a pod.
                      properties:
                        name:
                          type: string
                        node:
                          type: string
                        container:
                          type: string
                        exitCode:
                          format: int32
                          type: integer
                        reason:
                          type: string
                        message:
                          type: string
                        log:
                          type: string
                          description: The last lines that the container wrote.
                      required:
                      - name
                      type: object
                    stoppedPod:
                      description: A pod that was stopped, for its last lines, if no failed pod has any.
                      properties:
                        name:
                          type: string
                        node:
                          type: string
                        container:
                          type: string
                        exitCode:
                          format: int32
                          type: integer
                        reason:
                          type: string
                        message:
                          type: string
                        log:
                          type: string
                          description: The last lines that the container wrote.
                      required:
                      - name
                      type: object
                    disruptedAt:
                      format: date-time
                      type: string
                      description: When a pod was last disrupted.
                    disruptedUntil:
                      format: date-time
                      type: string
                      description: When the disruption is over.
                    disruption:
                      type: string
                    disruptedPods:
                      items:
                        type: string
                      type: array
                      description: The UIDs of the first 7.
                    backOffSeconds:
                      format: int32
                      type: integer
                      description: How long the AppWrapper stayed out of its queue after this attempt.
                    warningEvents:
                      items:
                        description: A Warning Event about a component, or about an object that the component
                          created.
                        properties:
                          kind:
                            type: string
                          name:
                            type: string
                          reason:
                            type: string
                          message:
                            type: string
                          blocking:
                            type: boolean
                            description: True if this is why pods are not running.
                        required:
                        - kind
                        - name
                        - reason
                        type: object
                      type: array
                      description: The latest of each kind and reason, up to 5.
                  required:
                  - number
                  - startedAt
                  type: object
                type: array
              firstAttempt:
                format: int32
                type: integer
                description: The number of the first attempt since the last rerun.
              pods:
                description: How many pods are running, and how many should be running now.
                properties:
                  running:
                    format: int32
                    type: integer
                  expected:
                    format: int32
                    type: integer
                  ready:
                    format: int32
                    type: integer
                    description: Running pods that pass their readiness probes.
                required:
                - running
                - expected
                type: object
              podsMissingSince:
                format: date-time
                type: string
              pressureEvictions:
                description: Up to 3, in all attempts.
                items:
                  description: A pod that a kubelet evicted to relieve its node, at no cost to the job.
                  properties:
                    uid:
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - uid
                  - time
                  type: object
                type: array
              reclaimed:
                description: Quota that has been given back during this admission.
                properties:
                  pods:
                    format: int32
                    type: integer
                  podSets:
                    additionalProperties:
                      format: int32
                      type: integer
                    type: object
                    description: The pods of each PodSet.
                  resources:
                    additionalProperties:
                      type: string
                    type: object
                  message:
                    type: string
                required:
                - pods
                type: object
              podGroup:
                description: The PodGroup of the current attempt.
                properties:
                  name:
                    type: string
                  scheduler:
                    type: string
                  minMember:
                    format: int32
                    type: integer
                  loweredAt:
                    format: date-time
                    type: string
                    description: When minMember was last lowered.
                required:
                - name
                - scheduler
                - minMember
                type: object
              podTemplates:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: object
                description: Each referenced PodTemplate, as it was when this run first read it.
              sizes:
                items:
                  description: The size of an elastic component, which outlasts an attempt.
                  properties:
                    component:
                      description: Its index.
                      format: int32
                      type: integer
                    fields:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: By path, the fields that it is created with.
                      type: object
                    pods:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: By path, the pods that it queues for.
                      type: object
                  required:
                  - component
                  - fields
                  - pods
                  type: object
                type: array
              dependenciesMet:
                description: Those of after and afterAny that are met.
                items:
                  type: string
                type: array
              elementsMet:
                additionalProperties:
                  type: string
                type: object
                description: For each array that is not met yet, the deleted elements that are.
              hasArraySlot:
                type: boolean
                description: No longer used.
              secondsRun:
                format: int32
                type: integer
                description: The time limit used, without the time since clock.since.
              clock:
                description: How far the current attempt's time is counted in secondsRun.
                properties:
                  since:
                    format: date-time
                    type: string
                  pod:
                    type: string
                    description: The UID of a pod that has run since then, if any.
                required:
                - since
                type: object
              timeLimitSeconds:
                format: int32
                type: integer
                description: The time limit that applies, from its annotation and its queue.
              maxTimeLimitSeconds:
                format: int32
                type: integer
                description: The queue's maxTimeLimit that applies.
              secondsDeployed:
                format: int32
                type: integer
                description: How long components have existed under it, before deployedSince.
              deployedSince:
                format: date-time
                type: string
              priorityClass:
                type: string
                description: Its last priority class label that the admin's limits allowed.
              rerun:
                format: int32
                type: integer
                description: The rerun annotation that this run is for.
              usage:
                description: The quota that it has held, over all attempts and reruns.
                properties:
                  began:
                    format: date-time
                    type: string
                  since:
                    description: The time up to which resourceSeconds is counted.
                    format: date-time
                    type: string
                  resourceSeconds:
                    additionalProperties:
                      type: string
                    description: Each amount times its seconds.
                    type: object
                  holding:
                    additionalProperties:
                      type: string
                    description: What it has held since then.
                    type: object
                  flavors:
                    additionalProperties:
                      additionalProperties:
                        type: string
                      type: object
                    type: object
                    description: What it holds, by flavor.
                  queue:
                    type: string
                    description: The LocalQueue in which it holds that.
                  periods:
                    items:
                      description: A past time in which it held quota.
                      properties:
                        began:
                          format: date-time
                          type: string
                        ended:
                          format: date-time
                          type: string
                        queue:
                          type: string
                        resourceSeconds:
                          additionalProperties:
                            additionalProperties:
                              type: string
                            type: object
                          description: By flavor.
                          type: object
                      required:
                      - began
                      - ended
                      type: object
                    type: array
                    description: Up to 12, oldest first. Older ones are merged.
                  gpusPerUnit:
                    additionalProperties:
                      type: number
                    type: object
                    description: The resources that the admin's config counts in its own way.
                required:
                - began
                - since
                type: object
              finishedAt:
                format: date-time
                type: string
              warnings:
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-map-type: atomic
            default:
              observedGeneration: -1
        type: object
