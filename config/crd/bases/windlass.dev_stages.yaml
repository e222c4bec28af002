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
        description: |-
          Stage is one stage being executed. A run creates a Stage for each of its stages that starts.
          A Stage that a user creates is a standalone Stage, and runs by itself.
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
              StageSpec holds a stage's workload and policy. Its expressions are evaluated anew for each attempt.
              After the Stage is created, only `suspend`, `cancel` and `result` can be changed.
            properties:
              approval:
                description: Approval waits until a person approves or rejects the
                  stage by setting the Stage's `spec.result`.
                properties:
                  groups:
                    description: Groups lists the groups whose members may answer.
                    items:
                      type: string
                    type: array
                  prompt:
                    description: Prompt is the question to ask. The Stage and its
                      run show it while they wait.
                    type: string
                  users:
                    description: |-
                      Users lists the users who may answer.
                      If neither `users` nor `groups` is set, anyone who may update the Stage can answer.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cache:
                description: Cache reuses the outputs of an earlier success instead
                  of running the stage.
                properties:
                  key:
                    description: |-
                      Key identifies the work: a success is reused only by a stage with the same key.
                      The default is a hash of everything that the work depends on.
                      With the default key, a stage is not cached if it depends on something that Windlass cannot know.
                    type: string
                  maxAge:
                    description: MaxAge is how long after a success its outputs may
                      be reused. The default is `168h`.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              cancel:
                description: Cancel cancels the work. `Stop` cancels the stages and
                  then runs `finally`. `Terminate` cancels `finally` too.
                enum:
                - Stop
                - Terminate
                type: string
              checkpoint:
                description: |-
                  Checkpoint gives a `container` or `steps` the folder `$CHECKPOINT`. It is saved when an attempt fails or is told
                  to stop, and is there again for the next attempt, also after a rerun.
                  It is `true`, or a map such as `{every: 10m}`.
                x-kubernetes-preserve-unknown-fields: true
              container:
                description: Container runs one container in a pod. It has the fields
                  of a Kubernetes container, and also `script`.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              daemon:
                description: |-
                  Daemon keeps the container running until the other stages of its graph have ended. They reach it at
                  `stages.NAME.ip`. A stage that needs a daemon starts once the daemon's pod is ready.
                  A daemon succeeds by running until it is stopped.
                type: boolean
              delegate:
                description: Delegate posts the stage to a service outside Windlass,
                  and waits until that service reports a result.
                properties:
                  config:
                    description: Config is any text that the service needs. Windlass
                      passes it on unread.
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
                          description: Prefix is text to put before the value from
                            the Secret, such as `Bearer `.
                          type: string
                        value:
                          description: Value is the header's value.
                          type: string
                        valueFrom:
                          description: ValueFrom reads the value from a Secret. The
                            headers of a location cannot have it, and use `secretRef`.
                          properties:
                            secretKeyRef:
                              description: SecretKeyRef names a key of a Secret in
                                the same namespace.
                              properties:
                                key:
                                  description: Key is the key within it.
                                  type: string
                                name:
                                  description: Name is the name of the ConfigMap or
                                    the Secret.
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
                    description: Type tells the service what kind of work this is.
                      Windlass passes it on unread.
                    type: string
                  url:
                    description: |-
                      URL receives one POST for each attempt.
                      The body describes the stage, its workflow and its run, and says where to report the result.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              fail:
                description: Fail ends the stage as `Failed` at once, with this message.
                  Together with `when`, it is a check without a pod.
                type: string
              failFast:
                description: |-
                  FailFast cancels the other items of a loop as soon as the stage is certain to fail.
                  On a template with `stages`, it means what `failFast` means on a workflow.
                type: boolean
              forEach:
                description: |-
                  ForEach makes the stage a loop. It is a list, or an expression that gives one.
                  The workload runs once for each entry, which it reads as `item`, with its position as `index`.
                  Each output of the stage becomes a list, in the order of the entries.
                x-kubernetes-preserve-unknown-fields: true
              http:
                description: HTTP sends an HTTP request, without a pod of its own.
                properties:
                  body:
                    description: Body is the request's body, as text.
                    type: string
                  bodyBase64:
                    description: BodyBase64 is the request's body, encoded as base64.
                      Use it for a body that is not text.
                    type: string
                  caBundle:
                    description: CABundle holds the certificate authorities to trust
                      instead of the public ones, as PEM or as base64 of PEM.
                    type: string
                  failureCondition:
                    description: FailureCondition fails the call if it is true, even
                      if `successCondition` is true too.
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
                          description: Prefix is text to put before the value from
                            the Secret, such as `Bearer `.
                          type: string
                        value:
                          description: Value is the header's value.
                          type: string
                        valueFrom:
                          description: ValueFrom reads the value from a Secret. The
                            headers of a location cannot have it, and use `secretRef`.
                          properties:
                            secretKeyRef:
                              description: SecretKeyRef names a key of a Secret in
                                the same namespace.
                              properties:
                                key:
                                  description: Key is the key within it.
                                  type: string
                                name:
                                  description: Name is the name of the ConfigMap or
                                    the Secret.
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
                      Idempotent says whether the request may be sent again when its outcome is unknown, as after a crash.
                      The default is true for GET, HEAD, OPTIONS, TRACE, PUT and DELETE, and for any request with `pollInterval`.
                    type: boolean
                  insecureSkipVerify:
                    description: InsecureSkipVerify accepts any certificate.
                    type: boolean
                  json:
                    description: JSON is any value to send as a JSON body. Its strings
                      may hold expressions. It also sets `Content-Type`.
                    x-kubernetes-preserve-unknown-fields: true
                  method:
                    description: Method is the HTTP method. The default is `GET`.
                    type: string
                  pollInterval:
                    description: PollInterval repeats the request at this interval
                      until one of the two conditions is true.
                    type: string
                  query:
                    description: Query holds parameters to add to the URL. A list
                      gives one parameter for each entry, and null gives none.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  successCondition:
                    description: SuccessCondition says, from `response`, whether the
                      call succeeded. By default any 2xx status is a success.
                    x-kubernetes-preserve-unknown-fields: true
                  url:
                    description: |-
                      URL is an `http` or `https` address.
                      The value of an expression after the host is percent-escaped, unless it is wrapped in `raw()`.
                    type: string
                  urlFrom:
                    description: URLFrom reads the URL from a Secret. Use it instead
                      of `url` when the URL itself is a secret.
                    properties:
                      secretKeyRef:
                        description: SecretKeyRef names a key of a Secret in the same
                          namespace.
                        properties:
                          key:
                            description: Key is the key within it.
                            type: string
                          name:
                            description: Name is the name of the ConfigMap or the
                              Secret.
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
                description: Inputs lists files and folders to put in place for a
                  `container` or for `steps`, or values for a `plugin`.
                x-kubernetes-preserve-unknown-fields: true
              locks:
                description: Locks lists the locks that each attempt must hold. The
                  attempt takes all of them at once.
                items:
                  description: |-
                    Lock is a semaphore that all runs in a namespace share.
                    Those that wait for it are served by priority, and then oldest first.
                  properties:
                    limit:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        Limit is the number of holders that the lock may have at once. It may be an expression. The default is 1.
                        If those that use a lock give different limits, the lowest applies.
                      x-kubernetes-int-or-string: true
                    limitFrom:
                      description: LimitFrom reads the limit from a ConfigMap. A limit
                        of 0 there lets nobody take the lock.
                      properties:
                        configMapKeyRef:
                          description: ConfigMapKeyRef names a key of a ConfigMap
                            in the run's namespace or, for a policy, in Windlass's
                            own.
                          properties:
                            key:
                              description: Key is the key within it.
                              type: string
                            name:
                              description: Name is the name of the ConfigMap or the
                                Secret.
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
                      description: Name identifies the lock. It is any text of up
                        to 253 bytes, and may hold expressions.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              matrix:
                description: |-
                  Matrix makes the stage a loop over every combination of some lists. It is a map of lists, or an expression that
                  gives one. The workload reads its combination as `item.KEY`.
                  The keys are sorted, and the values of the last key vary fastest.
                x-kubernetes-preserve-unknown-fields: true
              maxFailures:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxFailures is the number of items that may fail without failing the loop. The default is 0.
                  It may be a percentage of all the items, such as `5%`, which is rounded down.
                  The outputs of a failed item are null.
                x-kubernetes-int-or-string: true
              origin:
                description: Origin is set by the manager on a Stage that it creates.
                  Users cannot set it.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              outputs:
                description: |-
                  Outputs are the values that the stage produces.
                  A stage that has no workload computes them from their `value`, without a pod.
                items:
                  description: |-
                    Output declares a value that a stage produces. It has at most one source: `path`, `stdout` or `value`.
                    If it has none, a container's output is read from the file `$OUTPUTS/NAME`.
                  properties:
                    default:
                      description: Default is used when the source gives nothing,
                        and when the stage did not run.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name identifies the output. Expressions read the
                        value as `stages.STAGE.outputs.NAME`.
                      type: string
                    optional:
                      description: Optional lets the stage succeed without this output.
                      type: boolean
                    path:
                      description: |-
                        Path is the file to read once the command has ended. For an artifact it may be a folder.
                        One trailing newline is dropped from text.
                      type: string
                    retain:
                      description: Retain keeps an artifact after its run has been
                        deleted.
                      type: boolean
                    stdout:
                      description: Stdout reads the standard output of the command,
                        or of the last step. One trailing newline is dropped.
                      type: boolean
                    to:
                      description: To is a location to which an artifact is copied
                        if the command succeeds.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      description: |-
                        Type is the type of the value. For a file or standard output the default is `string`, and for any other type
                        the text is parsed as JSON. For an output with a `value`, the default is the type of that expression.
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
                        Value is any value, and its strings may hold expressions.
                        In an `http` stage they may read `request` and `response`. In a `resource` stage they may read `resource`.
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
                  Parallelism is the highest number of a loop's items that run at once. It may be an expression.
                  On a template with `stages`, it means what `parallelism` means on a workflow.
                x-kubernetes-int-or-string: true
              plugin:
                description: 'Plugin is a task for an executor plugin, written as
                  `{PLUGIN_NAME: ANY_VALUE}`. Its strings may hold expressions.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pod:
                description: Pod holds settings for the stage's pod, such as its node,
                  its service account and its sidecars.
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
                    description: FailureCondition fails the stage as soon as it is
                      true, even if `successCondition` is true too.
                    x-kubernetes-preserve-unknown-fields: true
                  manifest:
                    description: |-
                      Manifest is one object, or its YAML text, and its strings may hold expressions. For `patch` it is the patch.
                      If there is no `target`, the manifest also names the object to patch, delete or get.
                    x-kubernetes-preserve-unknown-fields: true
                  owned:
                    description: |-
                      Owned makes the run the owner of the object that is created or applied, so that it is deleted with the run.
                      For a standalone Stage, the owner is the Stage.
                    type: boolean
                  patchType:
                    description: |-
                      PatchType is `strategic`, `merge` or `json`.
                      The default is `strategic` for a built-in kind, and `merge` for a custom resource.
                    type: string
                  successCondition:
                    description: SuccessCondition makes the stage wait until it is
                      true. It is false while a field that it reads is absent.
                    x-kubernetes-preserve-unknown-fields: true
                  target:
                    description: Target names what to patch, delete or get.
                    properties:
                      apiVersion:
                        description: APIVersion is the API version of the object,
                          such as `v1` or `batch/v1`.
                        type: string
                      kind:
                        description: Kind is the kind of the object, such as `Job`.
                        type: string
                      name:
                        description: Name is the name of one object. Set this or `selector`.
                        type: string
                      namespace:
                        description: Namespace is the namespace of the object. The
                          default is the stage's namespace.
                        type: string
                      selector:
                        description: Selector is a label selector, such as `app=web,tier!=test`.
                          Expressions read the objects as `resource.items`.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              result:
                description: Result answers an approval, or ends the wait for a delegate.
                properties:
                  attempt:
                    description: |-
                      Attempt is the number of the attempt that a delegate's result is for.
                      Admission fills it in, and refuses a result for any attempt but the current one.
                    format: int32
                    type: integer
                  completedBy:
                    description: |-
                      CompletedBy is the user who answered. Admission fills it in, and expressions read it as
                      `stages.NAME.completedBy`.
                    type: string
                  message:
                    description: Message explains the result.
                    type: string
                  outputs:
                    description: Outputs gives values to the outputs that the stage
                      declares.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  phase:
                    description: Phase is `Succeeded` to approve or to report success,
                      and `Failed` to reject or to report a failure.
                    type: string
                required:
                - phase
                type: object
                x-kubernetes-preserve-unknown-fields: true
              retry:
                description: Retry runs the stage, or an item of its loop, again when
                  it does not succeed.
                properties:
                  backoff:
                    description: Backoff sets the pauses between attempts.
                    properties:
                      factor:
                        description: Factor multiplies each pause to give the next.
                          It is at least 1, and the default is 2.
                        type: number
                      initial:
                        description: Initial is the first pause. The default is `1s`.
                        type: string
                      max:
                        description: Max is the longest pause. The default is `5m`.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  disruptions:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Disruptions is the number of further attempts after `PodLost` that do not count against `limit`, and that `when`
                      is not asked about. It may be an expression. The default is 0.
                    x-kubernetes-int-or-string: true
                  limit:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Limit is the number of attempts after the first. It may be an expression, and -1 means no limit.
                      If it is left out, there is no limit with `maxDuration`, and otherwise only `disruptions` are retried.
                    x-kubernetes-int-or-string: true
                  maxDuration:
                    description: |-
                      MaxDuration is the time after which no further attempt starts, counted from the start of the first attempt.
                      Time spent waiting for a lock or a `parallelism` limit does not count.
                    type: string
                  when:
                    description: |-
                      When says whether to try again. It reads the attempt that has just ended as `last`.
                      By default any `Failed` or `Error` is retried, except for the reason `OutcomeUnknown`.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              scope:
                description: Scope holds the values that the expressions read.
                properties:
                  index:
                    description: Index holds the value of the variable `index`.
                    format: int32
                    type: integer
                  item:
                    description: Item holds the value of the variable `item`. It counts
                      only if `index` is set.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  params:
                    additionalProperties:
                      description: 'TypedValue is a value with its declared type.
                        JSON alone would lose the type: the number 1.0 comes back
                        as 1.'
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
                    description: Params holds the value of the variable `params`.
                    type: object
                  run:
                    description: Run holds the value of the variable `run`.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      createdAt:
                        format: date-time
                        type: string
                      ending:
                        description: Ending says how the run's `stages` ended. It
                          is set only for the stages of `finally`.
                        properties:
                          duration:
                            description: Duration is the time that the stages took.
                            type: string
                          failures:
                            description: Failures lists up to 100 stages that ended
                              as `Failed` or `Error`. It leaves out those with `allowFailure`.
                            items:
                              description: StageFailure is a stage that did not succeed.
                              properties:
                                message:
                                  type: string
                                phase:
                                  description: Phase is the state of a run, a stage
                                    or a call.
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
                      description: StageVariables is what expressions read as `stages.NAME`,
                        for a stage that has ended.
                      properties:
                        completedBy:
                          description: CompletedBy is the user who answered an approval.
                          type: string
                        exitCode:
                          description: ExitCode is the exit code of the main container,
                            if that has exited.
                          format: int32
                          type: integer
                        finishedAt:
                          description: FinishedAt is when the stage ended.
                          format: date-time
                          type: string
                        ip:
                          description: IP is the address of a daemon.
                          type: string
                        items:
                          description: Items lists the items of a loop, each with
                            its phase, message and outputs.
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Message explains the reason in a sentence.
                          type: string
                        outputs:
                          additionalProperties:
                            description: 'TypedValue is a value with its declared
                              type. JSON alone would lose the type: the number 1.0
                              comes back as 1.'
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
                          description: Phase is the state of the work.
                          type: string
                        reason:
                          description: Reason is one word that says why the work failed,
                            or what it waits for.
                          type: string
                        startedAt:
                          description: StartedAt is when the stage began, if it ran.
                          format: date-time
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Stages holds the value of the variable `stages`.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              serviceAccountName:
                description: ServiceAccountName is the service account of the stage's
                  pods. The default is `default`.
                type: string
              sleep:
                description: Sleep waits for this long, without a pod.
                type: string
              steps:
                description: |-
                  Steps runs several named containers one after another in one pod. Each may have a `script`.
                  They share the folders `$WORKSPACE` and `$OUTPUTS`. The first step that fails ends the attempt.
                x-kubernetes-preserve-unknown-fields: true
              suspend:
                description: Suspend keeps new work from starting while it is true.
                  Work that is already running continues.
                type: boolean
              timeout:
                description: |-
                  Timeout limits each attempt, counted from when its pod is created or its call begins.
                  The default is `30s` for an `http` call that does not poll. Other workloads have no default.
                type: string
              uses:
                description: Uses runs a template or a whole Workflow. The outputs
                  of that become the outputs of the stage.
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
                  When skips the stage if it is false.
                  In a loop, a condition that reads `item` or `index` is evaluated for each item, and skips only that item.
                x-kubernetes-preserve-unknown-fields: true
              with:
                description: With gives values to the params of the template or the
                  Workflow in `uses`. Its strings may hold expressions.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: StageStatus says how far a stage has come, and how it ended.
            properties:
              attempt:
                description: Attempt is the number of the current or last attempt,
                  from 1.
                format: int32
                type: integer
              attempts:
                description: |-
                  Attempts holds the outcomes of the earlier attempts, oldest first.
                  It keeps the latest 20 for a stage, and the latest 5 for an item of a loop.
                items:
                  description: Outcome is how an attempt or a stage ended.
                  properties:
                    exitCode:
                      description: ExitCode is the exit code of the main container,
                        if that has exited.
                      format: int32
                      type: integer
                    message:
                      description: Message explains the reason in a sentence.
                      type: string
                    phase:
                      description: Phase is the state of the work.
                      type: string
                    reason:
                      description: Reason is one word that says why the work failed,
                        or what it waits for.
                      type: string
                  type: object
                type: array
              cache:
                description: Cache is the result of looking the stage up in the cache.
                  Its field `notCached` says why the cache was not used.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: Conditions holds `Completed` and `Succeeded`. On a standalone
                  Stage it can also hold `Reconciling` or `Stalled`.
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
              disruptions:
                description: Disruptions is the number of lost attempts that `retry.disruptions`
                  has allowed for.
                format: int32
                type: integer
              exitCode:
                description: ExitCode is the exit code of the main container, if that
                  has exited.
                format: int32
                type: integer
              finishedAt:
                description: FinishedAt is when its last attempt ended.
                format: date-time
                type: string
              frozenPolicies:
                description: FrozenPolicies holds the copies of their defaults that
                  the Stage took then.
                x-kubernetes-preserve-unknown-fields: true
              items:
                description: |-
                  Items holds the status of each item that has begun, in order.
                  A loop of more than 200 items keeps these in its shard Stages instead.
                x-kubernetes-preserve-unknown-fields: true
              launch:
                description: Launch describes the pod, call, wait or nested run of
                  the current attempt, or of the last one.
                properties:
                  batch:
                    description: |-
                      Batch is the name of the TaskSet that will hold the call of a loop's item.
                      It is stored before the TaskSet is created, so that a restarted manager cannot put the call in another.
                    type: string
                  deadline:
                    description: Deadline is when the attempt times out.
                    format: date-time
                    type: string
                  holds:
                    description: Holds lists the launch's permits of locks and `parallelism`
                      limits. They are stored before the work starts.
                    items:
                      description: Permit is one unit of a lock or of a `parallelism`
                        limit. A lock with a limit of 3 has three permits.
                      properties:
                        lender:
                          description: |-
                            Lender is set if the permit is borrowed from an enclosing run or attempt that already holds the lock.
                            It identifies that holder.
                          type: string
                        limit:
                          description: Limit is the number of permits that the lock
                            or the limit has.
                          format: int32
                          type: integer
                        name:
                          description: |-
                            Name is the name of the lock. For a `parallelism` limit, it is the UID of the run or the loop that has the
                            limit. For the limit on a namespace's active runs, it is `runs`.
                          type: string
                        slot:
                          description: Slot is true if the permit belongs to a limit,
                            and false if it belongs to a lock.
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
                    description: NotBefore is the time at which the retry backoff
                      before this launch ends.
                    format: date-time
                    type: string
                  number:
                    description: Number is the number of earlier launches. It never
                      resets, so it gives each launch a name of its own.
                    format: int32
                    type: integer
                  pod:
                    description: |-
                      Pod is the name of the shared pod that the attempt is claimed for, under `pod.reuse`. It is stored before the
                      attempt is sent there. The attempt's log goes by `name`, which is set once the attempt has started.
                    type: string
                  queued:
                    description: Queued is true for a nested run while none of its
                      stages is running.
                    type: boolean
                  started:
                    description: Started is true once the container or the call has
                      been seen to run.
                    type: boolean
                  stop:
                    description: Stop is set once the launch is being stopped.
                    properties:
                      at:
                        description: At is when the manager decided to stop the launch.
                        format: date-time
                        type: string
                      message:
                        description: Message explains the reason in a sentence.
                        type: string
                      phase:
                        description: Phase is the state of the work.
                        type: string
                      reason:
                        description: Reason is one word that says why the work failed,
                          or what it waits for.
                        type: string
                    required:
                    - at
                    type: object
                  stuckSince:
                    description: |-
                      StuckSince is when the launch met a problem that may clear, such as a failed image pull.
                      The attempt ends if the problem lasts for ten minutes.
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
                    description: Active is the number of items that are running.
                    format: int32
                    type: integer
                  batches:
                    description: Batches is the number of TaskSets that the loop's
                      calls have been assigned to.
                    format: int32
                    type: integer
                  cancelled:
                    description: Cancelled is the number of items that were cancelled.
                    format: int32
                    type: integer
                  failed:
                    description: Failed is the number of items that ended as `Failed`
                      or `Error`.
                    format: int32
                    type: integer
                  firstFailedShard:
                    description: FirstFailedShard is the number of the first shard
                      that has a failed item, if any has.
                    format: int32
                    type: integer
                  firstOpenShard:
                    description: FirstOpenShard is the number, from 0, of the first
                      shard that has not ended.
                    format: int32
                    type: integer
                  items:
                    description: Items is the value of `stages.NAME.items`. It is
                      set when the loop ends, if any expression reads it.
                    x-kubernetes-preserve-unknown-fields: true
                  outputBytes:
                    description: OutputBytes is the size of the outputs that have
                      been collected from the items so far.
                    format: int64
                    type: integer
                  parallelism:
                    description: Parallelism is the value of the loop's `parallelism`.
                    format: int32
                    type: integer
                  queued:
                    description: Queued is the number of active items whose retry
                      or nested run has not yet started a pod or a call.
                    format: int32
                    type: integer
                  shards:
                    description: Shards is the number of shard Stages that the loop
                      has decided to create so far.
                    format: int32
                    type: integer
                  shardsSeen:
                    description: ShardsSeen is the number of those that are known
                      to have been created.
                    format: int32
                    type: integer
                  skipped:
                    description: Skipped is the number of items for which `when` was
                      false.
                    format: int32
                    type: integer
                  succeeded:
                    description: Succeeded is the number of items that succeeded.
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
                description: Message explains the reason in a sentence.
                type: string
              observedGeneration:
                description: |-
                  ObservedGeneration is the generation of the spec that this status is for. It is -1 until the first status.
                  It is absent once the Stage has ended, because no change of the spec can alter the outcome.
                format: int64
                type: integer
              outputs:
                description: Outputs holds the outputs, once the last attempt has
                  ended.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              periods:
                description: |-
                  Periods says when the stage or the item worked, and when it waited and for what. It holds the latest 32.
                  The time before the first period was spent waiting for the work to start.
                x-kubernetes-preserve-unknown-fields: true
              phase:
                description: Phase is the state of the work.
                type: string
              policies:
                description: Policies names the WorkflowPolicies that applied when
                  a standalone Stage started, from the one that wins.
                items:
                  type: string
                type: array
              reason:
                description: Reason is one word that says why the work failed, or
                  what it waits for.
                type: string
              retryWindowStart:
                description: |-
                  RetryWindowStart is the time from which `retry.maxDuration` counts. It is the start of the first attempt,
                  moved later by the time that further attempts have waited for locks and `parallelism` limits.
                format: date-time
                type: string
              startedAt:
                description: StartedAt is when the stage or the item began.
                format: date-time
                type: string
              worked:
                description: |-
                  Worked says when each of the latest attempts was running. The rest of the time was spent waiting.
                  It is not set for the items of a loop, which have only `periods`.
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
