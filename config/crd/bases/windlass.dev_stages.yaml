---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stages.windlass.dev
spec:
  group: windlass.dev
  names:
    categories:
    - windlass
    kind: Stage
    listKind: StageList
    plural: stages
    shortNames:
    - wlstage
    singular: stage
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.windlass\.dev/run
      name: Run
      type: string
    - jsonPath: .metadata.labels.windlass\.dev/stage
      name: Stage
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.attempt
      name: Attempt
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Stage is one stage being executed. A run makes them, and one
          applied alone runs alone.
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
            description: |-
              StageSpec is a stage's workload and policy, with its expressions unrendered. Only `suspend`,
              `cancel` and `result` can be changed.
            properties:
              approval:
                description: Approval waits for a person to set the Stage's `spec.result`.
                properties:
                  groups:
                    description: Groups are those whose members may answer.
                    items:
                      type: string
                    type: array
                  prompt:
                    description: Prompt is the question. The Stage and the run show
                      it while they wait.
                    type: string
                  users:
                    description: Users may answer. With neither users nor groups,
                      anyone who may update the Stage can.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cache:
                description: Cache reuses an earlier success.
                properties:
                  key:
                    description: |-
                      Key says which successes count as the same. By default it is a hash of everything that the work
                      depends on, and a stage that depends on something which cannot be known is not cached.
                    type: string
                  maxAge:
                    description: MaxAge is how long a success is reused, `168h` by
                      default.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cancel:
                description: Cancel is `Stop`, to cancel the stages and run `finally`,
                  or `Terminate`, to cancel both.
                enum:
                - Stop
                - Terminate
                type: string
              container:
                description: 'Container runs a pod: a Kubernetes container, plus `script`.'
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              daemon:
                description: |-
                  Daemon keeps a container up, at `stages.NAME.ip`, until the other stages of its graph have
                  ended. What needs it starts once its pod is ready, and being stopped is its success.
                type: boolean
              delegate:
                description: Delegate posts the stage to an outside service, and waits
                  for its result.
                properties:
                  config:
                    description: Config is text for the service.
                    type: string
                  headers:
                    description: Headers are sent with the request.
                    items:
                      description: Header is one header of a request.
                      properties:
                        name:
                          description: Name is the header's name.
                          type: string
                        prefix:
                          description: Prefix comes before the secret, as `Bearer
                            ` does.
                          type: string
                        value:
                          description: Value is the header's value.
                          type: string
                        valueFrom:
                          description: ValueFrom takes the place of a value that is
                            a secret. A location has `secretRef` instead.
                          properties:
                            secretKeyRef:
                              description: SecretKeyRef names a key of a Secret of
                                the same namespace.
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
                          required:
                          - secretKeyRef
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  type:
                    description: Type tells the service what kind of work it is.
                    type: string
                  url:
                    description: URL gets one POST for each attempt, with the stage,
                      its workflow, its run and a callback.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              fail:
                description: Fail ends the stage as `Failed` at once, with this message.
                  With `when`, it is a check that needs no pod.
                type: string
              failFast:
                description: |-
                  FailFast cancels the rest of a loop once the stage is bound to fail. On a template with
                  `stages`, it is as on a workflow.
                type: boolean
              forEach:
                description: |-
                  ForEach is a list, or an expression that gives one. The workload runs once for each entry,
                  with `item` and `index`, and each output becomes a list in that order.
                x-kubernetes-preserve-unknown-fields: true
              http:
                description: HTTP makes a call.
                properties:
                  body:
                    description: Body is the request's body, as text.
                    type: string
                  bodyBase64:
                    description: BodyBase64 is a body that is not text.
                    type: string
                  caBundle:
                    description: CABundle holds the authorities to trust in the place
                      of the public ones, as PEM or its base64.
                    type: string
                  failureCondition:
                    description: FailureCondition fails the call if it holds, even
                      if `successCondition` holds too.
                    x-kubernetes-preserve-unknown-fields: true
                  headers:
                    description: Headers are sent with the request.
                    items:
                      description: Header is one header of a request.
                      properties:
                        name:
                          description: Name is the header's name.
                          type: string
                        prefix:
                          description: Prefix comes before the secret, as `Bearer
                            ` does.
                          type: string
                        value:
                          description: Value is the header's value.
                          type: string
                        valueFrom:
                          description: ValueFrom takes the place of a value that is
                            a secret. A location has `secretRef` instead.
                          properties:
                            secretKeyRef:
                              description: SecretKeyRef names a key of a Secret of
                                the same namespace.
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
                          required:
                          - secretKeyRef
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  idempotent:
                    description: |-
                      Idempotent says whether the call may be sent again when its outcome is unknown. By default
                      that is so for GET, HEAD, OPTIONS, TRACE, PUT and DELETE, and for a poll.
                    type: boolean
                  insecureSkipVerify:
                    description: InsecureSkipVerify accepts any certificate.
                    type: boolean
                  json:
                    description: JSON is a body of any value, with expressions in
                      its strings. It sets `Content-Type`.
                    x-kubernetes-preserve-unknown-fields: true
                  method:
                    description: Method is `GET` by default.
                    type: string
                  pollInterval:
                    description: PollInterval has the request sent again after so
                      long, until one of the conditions holds.
                    type: string
                  query:
                    description: Query is added to the URL's. A list repeats its name,
                      and null leaves it out.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  successCondition:
                    description: SuccessCondition judges `response`. By default any
                      2xx status is a success.
                    x-kubernetes-preserve-unknown-fields: true
                  url:
                    description: |-
                      URL is an `http` or `https` address. A value placed after the host is percent-escaped,
                      unless it is wrapped in `raw()`.
                    type: string
                  urlFrom:
                    description: URLFrom takes the place of a URL that is itself a
                      secret.
                    properties:
                      secretKeyRef:
                        description: SecretKeyRef names a key of a Secret of the same
                          namespace.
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
                    required:
                    - secretKeyRef
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              inputs:
                description: Inputs are files for a `container` or `steps`.
                x-kubernetes-preserve-unknown-fields: true
              locks:
                description: Locks are taken, all together, for each attempt.
                items:
                  description: Lock is a semaphore that all runs of a namespace share.
                    Waiters get it by priority, then by age.
                  properties:
                    limit:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
                        Where limits differ, the lowest holds.
                      x-kubernetes-int-or-string: true
                    limitFrom:
                      description: LimitFrom reads the limit from a ConfigMap, where
                        0 closes the lock.
                      properties:
                        configMapKeyRef:
                          description: ConfigMapKeyRef names a key of a ConfigMap
                            in the run's namespace.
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
                      required:
                      - configMapKeyRef
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is any text of up to 253 bytes, and may hold
                        expressions.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              matrix:
                description: |-
                  Matrix is a map of lists, or an expression that gives one. It is `forEach` over their
                  product, with the keys sorted and the last varying fastest, and `item.KEY` for each key.
                x-kubernetes-preserve-unknown-fields: true
              maxFailures:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxFailures is how many items may fail, with null outputs, in a loop that still succeeds.
                  It is 0 by default.
                x-kubernetes-int-or-string: true
              origin:
                description: Origin is set by the manager on a Stage that it makes.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              outputs:
                description: Outputs are the values that the stage produces.
                items:
                  description: |-
                    Output declares a value that a stage produces. It has at most one source: `path`, `stdout` or
                    `value`. With none, a container's output is the file `$OUTPUTS/NAME`.
                  properties:
                    default:
                      description: Default is used when the source gives nothing,
                        and when the stage did not run.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is an identifier. Expressions read the value
                        as `stages.STAGE.outputs.NAME`.
                      type: string
                    optional:
                      description: Optional lets the stage succeed without this output.
                      type: boolean
                    path:
                      description: |-
                        Path is the file, or an artifact's file or folder, to read once the command has ended. One
                        trailing newline is dropped from text.
                      type: string
                    retain:
                      description: Retain keeps an artifact after its run has been
                        deleted.
                      type: boolean
                    stdout:
                      description: Stdout takes the command's standard output, or
                        the last step's. One trailing newline is dropped.
                      type: boolean
                    to:
                      description: To is a location that gets a copy of an artifact,
                        if the command succeeds.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      description: |-
                        Type is `string` by default for a file or standard output, whose text is otherwise parsed as
                        JSON. An output with a `value` has the type of that expression by default.
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                      - artifact
                      type: string
                    value:
                      description: |-
                        Value is any value, with expressions in its strings. In an `http` stage they may read
                        `request` and `response`, and in a `resource` stage `resource`.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              parallelism:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  Parallelism is the most items of a loop that run at once, or an expression that gives it.
                  On a template with `stages`, it is as on a workflow.
                x-kubernetes-int-or-string: true
              plugin:
                description: 'Plugin is `{NAME: any}`, a task for the executor plugin
                  of that name. Its strings may hold expressions.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pod:
                description: Pod sets where and as whom a container runs.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              resource:
                description: Resource creates, applies, patches, deletes or gets a
                  Kubernetes object.
                properties:
                  action:
                    description: Action is `create`, `apply`, `patch`, `delete` or
                      `get`.
                    type: string
                  failureCondition:
                    description: FailureCondition fails the stage once it holds, even
                      if `successCondition` holds too.
                    x-kubernetes-preserve-unknown-fields: true
                  manifest:
                    description: |-
                      Manifest is one object, or its YAML text, with expressions in its strings. For `patch` it is the
                      patch. Without a `target`, it also names the object to patch, delete or get.
                    x-kubernetes-preserve-unknown-fields: true
                  owned:
                    description: Owned has what is created or applied deleted with
                      the run, or with a Stage that stands alone.
                    type: boolean
                  patchType:
                    description: |-
                      PatchType is `strategic`, `merge` or `json`. By default it is `strategic` for a built-in kind,
                      and `merge` for a custom one.
                    type: string
                  successCondition:
                    description: SuccessCondition is waited for. It does not hold
                      while it reads a field that is absent.
                    x-kubernetes-preserve-unknown-fields: true
                  target:
                    description: Target names what to patch, delete or get.
                    properties:
                      apiVersion:
                        description: APIVersion is as in a manifest, such as `v1`
                          or `batch/v1`.
                        type: string
                      kind:
                        description: Kind is as in a manifest, such as `Job`.
                        type: string
                      name:
                        description: Name is that of one object.
                        type: string
                      namespace:
                        description: Namespace is the stage's by default.
                        type: string
                      selector:
                        description: Selector is a label selector, such as `app=web,tier!=test`.
                          The objects are then `resource.items`.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              result:
                description: Result answers an approval, or ends the wait for a delegate.
                properties:
                  attempt:
                    description: Attempt is the one that a delegate's result is for.
                      Admission fills it in, and refuses another than the current.
                    format: int32
                    type: integer
                  completedBy:
                    description: |-
                      CompletedBy is the user who answered. Admission fills it in, and expressions read it as
                      `stages.NAME.completedBy`.
                    type: string
                  message:
                    description: Message says why.
                    type: string
                  outputs:
                    description: Outputs gives the stage's declared outputs their
                      values.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  phase:
                    description: Phase is `Succeeded` or `Failed`, which approve and
                      reject.
                    type: string
                required:
                - phase
                type: object
                x-kubernetes-preserve-unknown-fields: true
              retry:
                description: Retry tries the stage, or an item of it, again when it
                  does not succeed.
                properties:
                  backoff:
                    description: Backoff sets the pauses between attempts.
                    properties:
                      factor:
                        description: Factor multiplies each pause to give the next.
                          It is at least 1, and 2 by default.
                        type: number
                      initial:
                        description: Initial is the first pause, 1s by default.
                        type: string
                      max:
                        description: Max is the longest pause, 5m by default.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  limit:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Limit is the number of further attempts, or an expression that gives it; -1 means no limit.
                      It may be left out, for no limit, only when `maxDuration` is set.
                    x-kubernetes-int-or-string: true
                  maxDuration:
                    description: |-
                      MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
                      Waiting for a lock or a slot does not count.
                    type: string
                  when:
                    description: |-
                      When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                      retried, except `OutcomeUnknown`.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              scope:
                description: Scope holds the values that the expressions read.
                properties:
                  index:
                    description: Index is read as `index`.
                    format: int32
                    type: integer
                  item:
                    description: Item is read as `item`, if `index` is set.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  params:
                    additionalProperties:
                      description: 'TypedValue is a value with its declared type,
                        which JSON alone does not keep: 1.0 comes back as 1.'
                      properties:
                        type:
                          description: Type is the declared type. Without one, the
                            type is that of the JSON.
                          enum:
                          - string
                          - integer
                          - number
                          - boolean
                          - array
                          - object
                          - artifact
                          type: string
                        value:
                          description: Value is left out when the value is absent.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Params is read as `params`.
                    type: object
                  run:
                    description: Run is read as `run`.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      createdAt:
                        format: date-time
                        type: string
                      ending:
                        description: Ending is set for the stages of `finally`.
                        properties:
                          duration:
                            description: Duration is the time that the stages took.
                            type: string
                          failures:
                            description: Failures lists up to 100 of the stages that
                              are `Failed` or `Error`, allowed failures aside.
                            items:
                              description: Failure is a stage that did not succeed.
                              properties:
                                message:
                                  type: string
                                phase:
                                  description: Phase is where a run, a stage or a
                                    call stands.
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
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        type: string
                      namespace:
                        type: string
                      priority:
                        format: int32
                        type: integer
                      scheduledAt:
                        format: date-time
                        type: string
                      serviceAccountName:
                        type: string
                      timeZone:
                        type: string
                      uid:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  stages:
                    additionalProperties:
                      description: StageFacts is what expressions know of a stage
                        that has ended.
                      properties:
                        completedBy:
                          description: CompletedBy is the user who answered an approval.
                          type: string
                        exitCode:
                          description: ExitCode is the main container's, if it ran
                            to an end.
                          format: int32
                          type: integer
                        finishedAt:
                          description: FinishedAt is when it ended.
                          format: date-time
                          type: string
                        ip:
                          description: IP is the address of a daemon.
                          type: string
                        items:
                          description: Items lists the items of a loop, each with
                            its phase and outputs.
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Message says the same in a sentence.
                          type: string
                        outputs:
                          additionalProperties:
                            description: 'TypedValue is a value with its declared
                              type, which JSON alone does not keep: 1.0 comes back
                              as 1.'
                            properties:
                              type:
                                description: Type is the declared type. Without one,
                                  the type is that of the JSON.
                                enum:
                                - string
                                - integer
                                - number
                                - boolean
                                - array
                                - object
                                - artifact
                                type: string
                              value:
                                description: Value is left out when the value is absent.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: Outputs are the stage's outputs.
                          type: object
                        phase:
                          description: Phase is where the work stands.
                          type: string
                        reason:
                          description: Reason is one word for why it failed, or for
                            what it waits for.
                          type: string
                        startedAt:
                          description: StartedAt is when the stage began, if it ran.
                          format: date-time
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Stages is read as `stages`.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              serviceAccountName:
                description: ServiceAccountName is the account of the stage's pods,
                  `default` by default.
                type: string
              sleep:
                description: Sleep waits so long.
                type: string
              steps:
                description: |-
                  Steps runs named containers, each with an optional `script`, in order in one pod. They share
                  the folders `$WORKSPACE` and `$OUTPUTS`, and the first to fail ends the attempt.
                x-kubernetes-preserve-unknown-fields: true
              suspend:
                description: Suspend starts nothing new while it is true. What is
                  running goes on.
                type: boolean
              timeout:
                description: |-
                  Timeout limits each attempt, from when its pod exists or its call begins. That of an `http`
                  call is 30s by default, unless it polls; other workloads have none.
                type: string
              uses:
                description: Uses runs a template or a whole Workflow, and has its
                  outputs.
                properties:
                  template:
                    description: Template is a template's name.
                    type: string
                  workflow:
                    description: Workflow is a Workflow's name.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              when:
                description: |-
                  When skips the stage if it is false. In a loop, one that reads `item` or `index` is
                  evaluated for each item.
                x-kubernetes-preserve-unknown-fields: true
              with:
                description: With gives the params of what the stage uses. Its strings
                  may hold expressions.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: StageStatus is the record of a stage's execution.
            properties:
              attempt:
                description: Attempt is the number of the current or last attempt,
                  from 1.
                format: int32
                type: integer
              attempts:
                description: |-
                  Attempts holds the outcomes of the earlier attempts, oldest first, up to the latest 20, or 5 for
                  an item of a loop.
                items:
                  description: Outcome is how an attempt or a stage ended.
                  properties:
                    exitCode:
                      description: ExitCode is the main container's, if it ran to
                        an end.
                      format: int32
                      type: integer
                    message:
                      description: Message says the same in a sentence.
                      type: string
                    phase:
                      description: Phase is where the work stands.
                      type: string
                    reason:
                      description: Reason is one word for why it failed, or for what
                        it waits for.
                      type: string
                  type: object
                type: array
              cache:
                description: Cache records the lookup of a stage that has `cache`.
                  Its field `notCached` says why the cache was not used.
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
              exitCode:
                description: ExitCode is the main container's, if it ran to an end.
                format: int32
                type: integer
              finishedAt:
                description: FinishedAt is when its last attempt ended.
                format: date-time
                type: string
              items:
                description: |-
                  Items holds the records of the items that have begun, in order. A loop of more than 200 items
                  keeps them in shard Stages.
                x-kubernetes-preserve-unknown-fields: true
              launch:
                description: Launch is the current or last pod, call, wait or nested
                  run.
                properties:
                  batch:
                    description: Batch names the TaskSet that is to have the call
                      of a loop's item. It is written down before that is made.
                    type: string
                  deadline:
                    description: Deadline is when the attempt times out.
                    format: date-time
                    type: string
                  holds:
                    description: Holds are its locks and slots. They are written down
                      before the launch is made.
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
                  ip:
                    description: IP is the address of a daemon's pod, once that has
                      been ready.
                    type: string
                  name:
                    description: Name is the name of the pod, the TaskSet or the run,
                      once that is known to have been created.
                    type: string
                  notBefore:
                    description: NotBefore is the end of the pause before this launch.
                    format: date-time
                    type: string
                  number:
                    description: |-
                      Number counts the earlier launches, and never resets. It runs ahead of the attempts when a
                      pod that never started is replaced.
                    format: int32
                    type: integer
                  queued:
                    description: Queued is true of a nested run while none of its
                      stages is at work.
                    type: boolean
                  started:
                    description: Started is true once the container or the call has
                      been seen to run.
                    type: boolean
                  stop:
                    description: Stop is set once the launch is being stopped.
                    properties:
                      at:
                        description: At is when that was decided.
                        format: date-time
                        type: string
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
                    required:
                    - at
                    type: object
                  stuckSince:
                    description: StuckSince is when the launch met an obstacle that
                      it will wait ten minutes for.
                    format: date-time
                    type: string
                  waitingSince:
                    description: WaitingSince is when a sleep or an approval began.
                    format: date-time
                    type: string
                type: object
              loop:
                description: Loop counts the items of a loop.
                properties:
                  active:
                    description: Active counts the items at work.
                    format: int32
                    type: integer
                  batches:
                    description: Batches counts the TaskSets that calls have been
                      assigned to.
                    format: int32
                    type: integer
                  cancelled:
                    description: Cancelled counts those that were cancelled.
                    format: int32
                    type: integer
                  failed:
                    description: Failed counts those that are `Failed` or `Error`.
                    format: int32
                    type: integer
                  items:
                    description: Items is `stages.NAME.items`, once the loop has ended,
                      if anything reads that.
                    x-kubernetes-preserve-unknown-fields: true
                  outputBytes:
                    description: OutputBytes is the size so far of the outputs that
                      are collected.
                    format: int64
                    type: integer
                  parallelism:
                    description: Parallelism is the loop's, rendered.
                    format: int32
                    type: integer
                  queued:
                    description: Queued counts those of them whose retry or nested
                      run has yet to get a pod or a call going.
                    format: int32
                    type: integer
                  shards:
                    description: Shards is the number of shard Stages that are due
                      so far.
                    format: int32
                    type: integer
                  shardsSeen:
                    description: ShardsSeen is how many of them are known to have
                      been made.
                    format: int32
                    type: integer
                  skipped:
                    description: Skipped counts those that `when` filtered out.
                    format: int32
                    type: integer
                  succeeded:
                    description: Succeeded counts those that succeeded.
                    format: int32
                    type: integer
                  total:
                    description: Total is the number of items.
                    format: int32
                    type: integer
                required:
                - total
                type: object
              message:
                description: Message says the same in a sentence.
                type: string
              outputs:
                description: Outputs holds the outputs, once the last attempt has
                  ended.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              periods:
                description: |-
                  Periods says when the execution worked, and when it waited and for what. It holds the latest 32 periods.
                  Until the first one, the execution waited for its work to start.
                x-kubernetes-preserve-unknown-fields: true
              phase:
                description: Phase is where the work stands.
                type: string
              reason:
                description: Reason is one word for why it failed, or for what it
                  waits for.
                type: string
              retryWindowStart:
                description: |-
                  RetryWindowStart is the time from which `retry.maxDuration` counts. It is the start of the first attempt,
                  moved later by the time that further attempts have waited for locks and slots.
                format: date-time
                type: string
              startedAt:
                description: StartedAt is when the execution began.
                format: date-time
                type: string
              worked:
                description: |-
                  Worked holds when each of the latest attempts was at work. The rest of the time was spent waiting.
                  The items of a loop have only `periods`.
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
