---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workflowruns.windlass.dev
spec:
  group: windlass.dev
  names:
    categories:
    - windlass
    kind: WorkflowRun
    listKind: WorkflowRunList
    plural: workflowruns
    shortNames:
    - wlrun
    singular: workflowrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workflowRef.name
      name: Workflow
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WorkflowRun is one execution of a workflow. It owns a Stage for
          each stage that starts.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: WorkflowRunSpec says what to run. Only `suspend`, `cancel`
              and `rerun` can be changed.
            properties:
              cancel:
                description: Cancel is `Stop`, to cancel the stages and run `finally`,
                  or `Terminate`, to cancel both.
                enum:
                - Stop
                - Terminate
                type: string
              definitions:
                description: |-
                  Definitions holds specs that this run uses in the place of the namespace's Workflows of the same
                  names, whether `workflowRef` or a `uses` names them. It is how an edit is tried without applying it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              execution:
                description: Execution runs the pods in another namespace or cluster.
                properties:
                  kubeconfigSecretRef:
                    description: |-
                      KubeconfigSecretRef is a key of a Secret in the run's namespace, with a kubeconfig for another
                      cluster. Its credentials must be inline.
                    properties:
                      key:
                        description: Key is the key.
                        type: string
                      name:
                        description: Name is the object's name.
                        type: string
                    required:
                    - key
                    - name
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  namespace:
                    description: |-
                      Namespace is that of the pods, by default the run's own. In this cluster, whoever submits the
                      run must be allowed to create pods there.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nesting:
                description: Nesting is set by the manager on a run that it makes
                  for a stage.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              params:
                description: |-
                  Params gives the workflow's params their values. A string that parses exactly is accepted
                  for any type.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: 'Priority orders the waits for locks and slots: higher
                  goes first.'
                format: int32
                type: integer
              rerun:
                description: Rerun runs parts of a finished run again.
                properties:
                  count:
                    description: Count is raised to ask for a rerun.
                    format: int32
                    type: integer
                  stages:
                    description: Stages also run again, in full, though they succeeded.
                    items:
                      type: string
                    type: array
                required:
                - count
                type: object
                x-kubernetes-preserve-unknown-fields: true
              scheduledAt:
                description: |-
                  ScheduledAt is the time that the run is for, by default its creation. Expressions read it as
                  `run.scheduledAt`; it does not delay the run.
                format: date-time
                type: string
              serviceAccountName:
                description: ServiceAccountName is the account of the run's pods,
                  `default` by default.
                type: string
              suspend:
                description: Suspend starts nothing new while it is true. What is
                  running goes on.
                type: boolean
              targets:
                description: Targets runs only these stages, what they need, and `finally`.
                items:
                  type: string
                type: array
              timeZone:
                description: |-
                  TimeZone is the zone in which `strftime` writes times, such as `Europe/Paris`. It is `UTC` by default.
                  A run that a schedule starts has the schedule's zone.
                type: string
              workflow:
                description: Workflow is a Workflow's spec, inline.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              workflowRef:
                description: |-
                  WorkflowRef names a Workflow of this namespace, which is frozen when the run starts. The run
                  waits up to five minutes for it to exist. Set this or `workflow`.
                properties:
                  name:
                    description: Name is the Workflow's name.
                    type: string
                required:
                - name
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: WorkflowRunStatus is a summary of a run. The Stages hold
              the detail.
            properties:
              conditions:
                description: Conditions holds `Completed` and `Succeeded`.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              finishedAt:
                description: FinishedAt is when the run ended.
                format: date-time
                type: string
              frozen:
                description: Frozen is what the run fixed when it started.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations holds those of the run's annotations
                      that expressions read.
                    type: object
                  archiveLogs:
                    description: ArchiveLogs is the workflow's.
                    type: boolean
                  fault:
                    description: |-
                      Fault says why the workflow's `stages` could not be run. The definitions are then cut down to what
                      `finally` needs, and a rerun reads them again.
                    properties:
                      message:
                        description: Message says the same in a sentence.
                        type: string
                      phase:
                        description: Phase is where the work stands.
                        type: string
                      reason:
                        description: Reason is one word for why it failed, or for
                          what it waits for.
                        type: string
                    type: object
                  hash:
                    description: Hash identifies the definition.
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels holds those of the run's labels that expressions
                      read.
                    type: object
                  lookups:
                    additionalProperties:
                      type: string
                    description: Lookups holds what params read from ConfigMaps, by
                      `NAME/KEY`.
                    type: object
                  podGC:
                    description: PodGC is the workflow's.
                    enum:
                    - Never
                    - OnPodCompletion
                    - OnPodSuccess
                    - OnRunCompletion
                    - OnRunSuccess
                    type: string
                  repository:
                    description: Repository is the workflow's.
                    type: string
                  revision:
                    description: Revision names the ControllerRevision that holds
                      large definitions.
                    type: string
                  ttl:
                    description: TTL is the workflow's, with its expressions rendered.
                    properties:
                      failed:
                        description: Failed is for any other.
                        type: string
                      succeeded:
                        description: Succeeded is for a run that succeeded.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  used:
                    description: Used holds likewise the specs of the Workflows that
                      it uses, by name.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  workflow:
                    description: Workflow is a copy of the spec of the Workflow that
                      the run names, if the definitions are small.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - hash
                type: object
              message:
                description: Message says the same in a sentence.
                type: string
              outputRefs:
                additionalProperties:
                  description: |-
                    ValueRef stands for a value that is too large to be stored in an object. Its blob holds a string
                    as it is, and any other value as JSON.
                  properties:
                    artifacts:
                      description: Artifacts is true if there are artifacts within
                        the value.
                      type: boolean
                    key:
                      description: Key is the place in the repository.
                      type: string
                    repository:
                      description: Repository names the gateway's repository.
                      type: string
                    sha256:
                      description: SHA256 is their checksum, in hexadecimal.
                      type: string
                    size:
                      description: Size is the number of bytes.
                      format: int64
                      type: integer
                    type:
                      description: Type is the value's.
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                      - artifact
                      type: string
                  required:
                  - key
                  - repository
                  - sha256
                  - size
                  - type
                  type: object
                description: OutputRefs holds the outputs over 64 KiB, and those that
                  take the outputs together over 128 KiB.
                type: object
              outputs:
                description: Outputs holds the workflow's outputs. A run that did
                  not succeed has those that can be computed.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              params:
                description: |-
                  Params holds the values that an outermost run's params have, whether they were given, read from a
                  ConfigMap or computed from a default. It holds the smallest, up to 8 KiB together. `windlass get`
                  also shows the others, which follow from the spec and from `frozen`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              phase:
                description: Phase is where the work stands.
                type: string
              progress:
                description: Progress counts the stages that have ended, as in `3/7`.
                type: string
              reason:
                description: Reason is one word for why it failed, or for what it
                  waits for.
                type: string
              round:
                description: Round is the course of the run, or of its latest rerun.
                properties:
                  beganAt:
                    description: BeganAt is `startedAt`, to the microsecond.
                    format: date-time
                    type: string
                  claims:
                    additionalProperties:
                      type: string
                    description: Claims maps each volume claim that is kept from an
                      earlier round to its PersistentVolumeClaim.
                    type: object
                  deadline:
                    description: Deadline is when the run times out.
                    format: date-time
                    type: string
                  ending:
                    description: Ending is what `finally` is told, once the stages
                      have ended.
                    properties:
                      duration:
                        description: Duration is the time that the stages took.
                        type: string
                      failures:
                        description: Failures lists up to 100 of the stages that are
                          `Failed` or `Error`, allowed failures aside.
                        items:
                          description: Failure is a stage that did not succeed.
                          properties:
                            message:
                              type: string
                            phase:
                              description: Phase is where a run, a stage or a call
                                stands.
                              type: string
                            stage:
                              type: string
                          required:
                          - phase
                          - stage
                          type: object
                        type: array
                      phase:
                        description: Phase is the outcome before `finally`.
                        type: string
                    required:
                    - duration
                    - phase
                    type: object
                  holds:
                    description: Holds are the run's own locks.
                    items:
                      description: Hold is one place in a lock, or one of the slots
                        that a `parallelism` allows.
                      properties:
                        lender:
                          description: Lender is the enclosing holder whose place
                            in the lock is borrowed.
                          type: string
                        limit:
                          description: Limit is the number of places.
                          format: int32
                          type: integer
                        name:
                          description: |-
                            Name is the lock's. For a slot it is the UID of the run or the loop that has the limit, or `runs` for
                            the limit of a namespace's active runs.
                          type: string
                        slot:
                          description: Slot is true for a slot.
                          type: boolean
                      required:
                      - limit
                      - name
                      type: object
                    type: array
                  interruption:
                    description: Interruption is set once the stages are being cancelled,
                      and says why.
                    properties:
                      message:
                        description: Message says the same in a sentence.
                        type: string
                      phase:
                        description: Phase is where the work stands.
                        type: string
                      reason:
                        description: Reason is one word for why it failed, or for
                          what it waits for.
                        type: string
                    type: object
                  kept:
                    additionalProperties:
                      type: string
                    description: Kept maps each stage that is not run again to its
                      earlier Stage.
                    type: object
                  number:
                    description: Number is the `rerun.count` that this round answers.
                    format: int32
                    type: integer
                  queuedAt:
                    description: QueuedAt is when the round first asked for the run's
                      locks.
                    format: date-time
                    type: string
                  resumed:
                    additionalProperties:
                      type: string
                    description: Resumed maps each loop or nested graph that keeps
                      its successful parts to its earlier Stage.
                    type: object
                  waits:
                    description: Waits holds the latest 20 times when the run waited
                      to begin, or was suspended.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              stagePhases:
                description: |-
                  StagePhases is set past 200 stages, where `stages` cannot list them all. It has one letter for each
                  stage, in the order declared: `.` Pending, `r` Running, `w` Waiting, `S` Succeeded, `F` Failed, `E` Error,
                  `R` Refused, `D` Deleted, `C` Cancelled, `K` Skipped, and for Omitted `N` NeedNotMet, `T` NotTargeted or `X` RunEnded.
                type: string
              stages:
                description: Stages lists the stages. Past 200, it keeps up to 200
                  of those that failed or are active.
                x-kubernetes-preserve-unknown-fields: true
              startedAt:
                description: StartedAt is when the run, or its latest rerun, had its
                  definition and its locks.
                format: date-time
                type: string
              ttl:
                description: TTL is the workflow's, on a run that ended before it
                  began and so has no `frozen.ttl`.
                properties:
                  failed:
                    description: Failed is for any other.
                    type: string
                  succeeded:
                    description: Succeeded is for a run that succeeded.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
