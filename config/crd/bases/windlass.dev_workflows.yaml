---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workflows.windlass.dev
spec:
  group: windlass.dev
  names:
    categories:
    - windlass
    kind: Workflow
    listKind: WorkflowList
    plural: workflows
    shortNames:
    - wlwf
    singular: workflow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.stageCount
      name: Stages
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Workflow is a reusable definition of a pipeline. A WorkflowRun
          or one of its own triggers runs it.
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
              WorkflowSpec is a graph of stages, with its params and outputs.
              A spec that has only templates is a library for other workflows to use.
            properties:
              archiveLogs:
                description: |-
                  ArchiveLogs says whether the logs of the run's pods are copied to its repository. By default they are.
                  If it is `false`, a log is lost when its pod is deleted.
                type: boolean
              defaults:
                description: Defaults holds settings for every stage that runs a pod
                  or makes a call, including the stages of templates.
                properties:
                  pod:
                    description: Pod holds settings for every pod. A stage's own `pod`
                      overrides them field by field.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retry:
                    description: Retry is the `retry` of each stage that has none.
                    properties:
                      backoff:
                        description: Backoff sets the pauses between attempts.
                        properties:
                          factor:
                            description: Factor multiplies each pause to give the
                              next. It is at least 1, and the default is 2.
                            type: number
                          initial:
                            description: Initial is the first pause. The default is
                              `1s`.
                            type: string
                          max:
                            description: Max is the longest pause. The default is
                              `5m`.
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
                  timeout:
                    description: Timeout is the `timeout` of each stage that has none.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              failFast:
                description: FailFast cancels the other stages as soon as one fails.
                type: boolean
              finally:
                description: |-
                  Finally lists stages that run after `stages` have ended, however they ended. They may also read `run.phase`,
                  `run.duration` and `run.failures`. If one of them fails, the run fails even if `stages` succeeded.
                items:
                  description: StageDefinition is one stage of a graph.
                  properties:
                    allowFailure:
                      description: |-
                        AllowFailure lets this stage end as `Failed` or `Error` without failing the run.
                        The stages that need it still start.
                      type: boolean
                    always:
                      description: Always starts the stage once the stages that it
                        needs have ended, however they ended.
                      type: boolean
                    approval:
                      description: Approval waits until a person approves or rejects
                        the stage by setting the Stage's `spec.result`.
                      properties:
                        groups:
                          description: Groups lists the groups whose members may answer.
                          items:
                            type: string
                          type: array
                        prompt:
                          description: Prompt is the question to ask. The Stage and
                            its run show it while they wait.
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
                      description: Cache reuses the outputs of an earlier success
                        instead of running the stage.
                      properties:
                        key:
                          description: |-
                            Key identifies the work: a success is reused only by a stage with the same key.
                            The default is a hash of everything that the work depends on.
                            With the default key, a stage is not cached if it depends on something that Windlass cannot know.
                          type: string
                        maxAge:
                          description: MaxAge is how long after a success its outputs
                            may be reused. The default is `168h`.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    checkpoint:
                      description: |-
                        Checkpoint gives a `container` or `steps` the folder `$CHECKPOINT`. It is saved when an attempt fails or is told
                        to stop, and is there again for the next attempt, also after a rerun.
                        It is `true`, or a map such as `{every: 10m}`.
                      x-kubernetes-preserve-unknown-fields: true
                    container:
                      description: Container runs one container in a pod. It has the
                        fields of a Kubernetes container, and also `script`.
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
                          description: Config is any text that the service needs.
                            Windlass passes it on unread.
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
                                description: Prefix is text to put before the value
                                  from the Secret, such as `Bearer `.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                              valueFrom:
                                description: ValueFrom reads the value from a Secret.
                                  The headers of a location cannot have it, and use
                                  `secretRef`.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                          description: Type tells the service what kind of work this
                            is. Windlass passes it on unread.
                          type: string
                        url:
                          description: |-
                            URL receives one POST for each attempt.
                            The body describes the stage, its workflow and its run, and says where to report the result.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fail:
                      description: Fail ends the stage as `Failed` at once, with this
                        message. Together with `when`, it is a check without a pod.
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
                      description: HTTP sends an HTTP request, without a pod of its
                        own.
                      properties:
                        body:
                          description: Body is the request's body, as text.
                          type: string
                        bodyBase64:
                          description: BodyBase64 is the request's body, encoded as
                            base64. Use it for a body that is not text.
                          type: string
                        caBundle:
                          description: CABundle holds the certificate authorities
                            to trust instead of the public ones, as PEM or as base64
                            of PEM.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the call if it is true,
                            even if `successCondition` is true too.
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
                                description: Prefix is text to put before the value
                                  from the Secret, such as `Bearer `.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                              valueFrom:
                                description: ValueFrom reads the value from a Secret.
                                  The headers of a location cannot have it, and use
                                  `secretRef`.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                          description: JSON is any value to send as a JSON body. Its
                            strings may hold expressions. It also sets `Content-Type`.
                          x-kubernetes-preserve-unknown-fields: true
                        method:
                          description: Method is the HTTP method. The default is `GET`.
                          type: string
                        pollInterval:
                          description: PollInterval repeats the request at this interval
                            until one of the two conditions is true.
                          type: string
                        query:
                          description: Query holds parameters to add to the URL. A
                            list gives one parameter for each entry, and null gives
                            none.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        successCondition:
                          description: SuccessCondition says, from `response`, whether
                            the call succeeded. By default any 2xx status is a success.
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: |-
                            URL is an `http` or `https` address.
                            The value of an expression after the host is percent-escaped, unless it is wrapped in `raw()`.
                          type: string
                        urlFrom:
                          description: URLFrom reads the URL from a Secret. Use it
                            instead of `url` when the URL itself is a secret.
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    inputs:
                      description: Inputs lists files and folders to put in place
                        for a `container` or for `steps`, or values for a `plugin`.
                      x-kubernetes-preserve-unknown-fields: true
                    locks:
                      description: Locks lists the locks that each attempt must hold.
                        The attempt takes all of them at once.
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
                            description: LimitFrom reads the limit from a ConfigMap.
                              A limit of 0 there lets nobody take the lock.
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
                                    description: Name is the name of the ConfigMap
                                      or the Secret.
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
                            description: Name identifies the lock. It is any text
                              of up to 253 bytes, and may hold expressions.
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
                    name:
                      description: Name is a DNS label. No other stage in `stages`
                        or `finally` may have it.
                      type: string
                    needs:
                      description: |-
                        Needs lists the stages that this one waits for. A stage that an expression reads, as `stages.x`, is added.
                        A need is met when that stage is `Succeeded` or `Skipped`, has failed with `allowFailure`, or is a ready daemon.
                      items:
                        type: string
                      type: array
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
                            description: Name identifies the output. Expressions read
                              the value as `stages.STAGE.outputs.NAME`.
                            type: string
                          optional:
                            description: Optional lets the stage succeed without this
                              output.
                            type: boolean
                          path:
                            description: |-
                              Path is the file to read once the command has ended. For an artifact it may be a folder.
                              One trailing newline is dropped from text.
                            type: string
                          retain:
                            description: Retain keeps an artifact after its run has
                              been deleted.
                            type: boolean
                          stdout:
                            description: Stdout reads the standard output of the command,
                              or of the last step. One trailing newline is dropped.
                            type: boolean
                          to:
                            description: To is a location to which an artifact is
                              copied if the command succeeds.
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
                      description: 'Plugin is a task for an executor plugin, written
                        as `{PLUGIN_NAME: ANY_VALUE}`. Its strings may hold expressions.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Pod holds settings for the stage's pod, such as
                        its node, its service account and its sidecars.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    resource:
                      description: Resource creates, applies, patches, deletes or
                        gets a Kubernetes object.
                      properties:
                        action:
                          description: Action is `create`, `apply`, `patch`, `delete`
                            or `get`.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the stage as soon as
                            it is true, even if `successCondition` is true too.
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
                          description: SuccessCondition makes the stage wait until
                            it is true. It is false while a field that it reads is
                            absent.
                          x-kubernetes-preserve-unknown-fields: true
                        target:
                          description: Target names what to patch, delete or get.
                          properties:
                            apiVersion:
                              description: APIVersion is the API version of the object,
                                such as `v1` or `batch/v1`.
                              type: string
                            kind:
                              description: Kind is the kind of the object, such as
                                `Job`.
                              type: string
                            name:
                              description: Name is the name of one object. Set this
                                or `selector`.
                              type: string
                            namespace:
                              description: Namespace is the namespace of the object.
                                The default is the stage's namespace.
                              type: string
                            selector:
                              description: Selector is a label selector, such as `app=web,tier!=test`.
                                Expressions read the objects as `resource.items`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    retry:
                      description: Retry runs the stage, or an item of its loop, again
                        when it does not succeed.
                      properties:
                        backoff:
                          description: Backoff sets the pauses between attempts.
                          properties:
                            factor:
                              description: Factor multiplies each pause to give the
                                next. It is at least 1, and the default is 2.
                              type: number
                            initial:
                              description: Initial is the first pause. The default
                                is `1s`.
                              type: string
                            max:
                              description: Max is the longest pause. The default is
                                `5m`.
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
                    sleep:
                      description: Sleep waits for this long, without a pod.
                      type: string
                    steps:
                      description: |-
                        Steps runs several named containers one after another in one pod. Each may have a `script`.
                        They share the folders `$WORKSPACE` and `$OUTPUTS`. The first step that fails ends the attempt.
                      x-kubernetes-preserve-unknown-fields: true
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
                      description: With gives values to the params of the template
                        or the Workflow in `uses`. Its strings may hold expressions.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              locks:
                description: Locks lists the locks that a run holds from its start
                  to the end of `finally`.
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
              outputs:
                description: Outputs are the values that a run reports when it ends.
                items:
                  description: WorkflowOutput declares a value that a run produces.
                  properties:
                    default:
                      description: Default is used when `value` reads something that
                        is absent.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name identifies the output. It is the key in the
                        run's `status.outputs`.
                      type: string
                    value:
                      description: Value is any value, and its strings may hold expressions.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - value
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              parallelism:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  Parallelism is the highest number of pods and calls that a run has active at once, including those of its loops
                  and nested runs. It may be an expression.
                x-kubernetes-int-or-string: true
              params:
                description: Params declares the values that a run gives to the workflow.
                items:
                  description: Param declares a value that is given to a workflow
                    or a template when it is run.
                  properties:
                    default:
                      description: Default is used when the run gives no value. A
                        param without one is required.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      description: Description says what the param is for. It is shown
                        to anyone who leaves out a required param.
                      type: string
                    enum:
                      description: Enum lists the values that are allowed. Without
                        it, any value of the type is.
                      items:
                        description: Value is any JSON value. It is kept as text,
                          so integers stay exact.
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    name:
                      description: Name identifies the param. Expressions read the
                        value as `params.NAME`.
                      type: string
                    type:
                      description: Type is the type of the value. The default is `string`.
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                      - artifact
                      type: string
                    valueFrom:
                      description: ValueFrom reads the default from a ConfigMap when
                        the run starts. Set it instead of `default`.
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
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              podGC:
                description: |-
                  PodGC says when finished pods are deleted. By default they are deleted with the run.
                  The exception is a loop of more than 200 items, whose successful pods are deleted as each shard finishes.
                enum:
                - Never
                - OnPodCompletion
                - OnPodSuccess
                - OnRunCompletion
                - OnRunSuccess
                type: string
              repository:
                description: |-
                  Repository is the name of the gateway's repository that stores the run's artifacts and large values.
                  The default is `default`. A nested run uses the repository of the outermost run.
                type: string
              stages:
                description: |-
                  Stages lists the stages. Each starts as soon as the stages that it needs have ended, in whatever order they are
                  listed. A workflow has at most 2,000 stages, including those of `finally` and of its templates.
                items:
                  description: StageDefinition is one stage of a graph.
                  properties:
                    allowFailure:
                      description: |-
                        AllowFailure lets this stage end as `Failed` or `Error` without failing the run.
                        The stages that need it still start.
                      type: boolean
                    always:
                      description: Always starts the stage once the stages that it
                        needs have ended, however they ended.
                      type: boolean
                    approval:
                      description: Approval waits until a person approves or rejects
                        the stage by setting the Stage's `spec.result`.
                      properties:
                        groups:
                          description: Groups lists the groups whose members may answer.
                          items:
                            type: string
                          type: array
                        prompt:
                          description: Prompt is the question to ask. The Stage and
                            its run show it while they wait.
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
                      description: Cache reuses the outputs of an earlier success
                        instead of running the stage.
                      properties:
                        key:
                          description: |-
                            Key identifies the work: a success is reused only by a stage with the same key.
                            The default is a hash of everything that the work depends on.
                            With the default key, a stage is not cached if it depends on something that Windlass cannot know.
                          type: string
                        maxAge:
                          description: MaxAge is how long after a success its outputs
                            may be reused. The default is `168h`.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    checkpoint:
                      description: |-
                        Checkpoint gives a `container` or `steps` the folder `$CHECKPOINT`. It is saved when an attempt fails or is told
                        to stop, and is there again for the next attempt, also after a rerun.
                        It is `true`, or a map such as `{every: 10m}`.
                      x-kubernetes-preserve-unknown-fields: true
                    container:
                      description: Container runs one container in a pod. It has the
                        fields of a Kubernetes container, and also `script`.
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
                          description: Config is any text that the service needs.
                            Windlass passes it on unread.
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
                                description: Prefix is text to put before the value
                                  from the Secret, such as `Bearer `.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                              valueFrom:
                                description: ValueFrom reads the value from a Secret.
                                  The headers of a location cannot have it, and use
                                  `secretRef`.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                          description: Type tells the service what kind of work this
                            is. Windlass passes it on unread.
                          type: string
                        url:
                          description: |-
                            URL receives one POST for each attempt.
                            The body describes the stage, its workflow and its run, and says where to report the result.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fail:
                      description: Fail ends the stage as `Failed` at once, with this
                        message. Together with `when`, it is a check without a pod.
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
                      description: HTTP sends an HTTP request, without a pod of its
                        own.
                      properties:
                        body:
                          description: Body is the request's body, as text.
                          type: string
                        bodyBase64:
                          description: BodyBase64 is the request's body, encoded as
                            base64. Use it for a body that is not text.
                          type: string
                        caBundle:
                          description: CABundle holds the certificate authorities
                            to trust instead of the public ones, as PEM or as base64
                            of PEM.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the call if it is true,
                            even if `successCondition` is true too.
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
                                description: Prefix is text to put before the value
                                  from the Secret, such as `Bearer `.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                              valueFrom:
                                description: ValueFrom reads the value from a Secret.
                                  The headers of a location cannot have it, and use
                                  `secretRef`.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                          description: JSON is any value to send as a JSON body. Its
                            strings may hold expressions. It also sets `Content-Type`.
                          x-kubernetes-preserve-unknown-fields: true
                        method:
                          description: Method is the HTTP method. The default is `GET`.
                          type: string
                        pollInterval:
                          description: PollInterval repeats the request at this interval
                            until one of the two conditions is true.
                          type: string
                        query:
                          description: Query holds parameters to add to the URL. A
                            list gives one parameter for each entry, and null gives
                            none.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        successCondition:
                          description: SuccessCondition says, from `response`, whether
                            the call succeeded. By default any 2xx status is a success.
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: |-
                            URL is an `http` or `https` address.
                            The value of an expression after the host is percent-escaped, unless it is wrapped in `raw()`.
                          type: string
                        urlFrom:
                          description: URLFrom reads the URL from a Secret. Use it
                            instead of `url` when the URL itself is a secret.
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    inputs:
                      description: Inputs lists files and folders to put in place
                        for a `container` or for `steps`, or values for a `plugin`.
                      x-kubernetes-preserve-unknown-fields: true
                    locks:
                      description: Locks lists the locks that each attempt must hold.
                        The attempt takes all of them at once.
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
                            description: LimitFrom reads the limit from a ConfigMap.
                              A limit of 0 there lets nobody take the lock.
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
                                    description: Name is the name of the ConfigMap
                                      or the Secret.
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
                            description: Name identifies the lock. It is any text
                              of up to 253 bytes, and may hold expressions.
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
                    name:
                      description: Name is a DNS label. No other stage in `stages`
                        or `finally` may have it.
                      type: string
                    needs:
                      description: |-
                        Needs lists the stages that this one waits for. A stage that an expression reads, as `stages.x`, is added.
                        A need is met when that stage is `Succeeded` or `Skipped`, has failed with `allowFailure`, or is a ready daemon.
                      items:
                        type: string
                      type: array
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
                            description: Name identifies the output. Expressions read
                              the value as `stages.STAGE.outputs.NAME`.
                            type: string
                          optional:
                            description: Optional lets the stage succeed without this
                              output.
                            type: boolean
                          path:
                            description: |-
                              Path is the file to read once the command has ended. For an artifact it may be a folder.
                              One trailing newline is dropped from text.
                            type: string
                          retain:
                            description: Retain keeps an artifact after its run has
                              been deleted.
                            type: boolean
                          stdout:
                            description: Stdout reads the standard output of the command,
                              or of the last step. One trailing newline is dropped.
                            type: boolean
                          to:
                            description: To is a location to which an artifact is
                              copied if the command succeeds.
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
                      description: 'Plugin is a task for an executor plugin, written
                        as `{PLUGIN_NAME: ANY_VALUE}`. Its strings may hold expressions.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Pod holds settings for the stage's pod, such as
                        its node, its service account and its sidecars.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    resource:
                      description: Resource creates, applies, patches, deletes or
                        gets a Kubernetes object.
                      properties:
                        action:
                          description: Action is `create`, `apply`, `patch`, `delete`
                            or `get`.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the stage as soon as
                            it is true, even if `successCondition` is true too.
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
                          description: SuccessCondition makes the stage wait until
                            it is true. It is false while a field that it reads is
                            absent.
                          x-kubernetes-preserve-unknown-fields: true
                        target:
                          description: Target names what to patch, delete or get.
                          properties:
                            apiVersion:
                              description: APIVersion is the API version of the object,
                                such as `v1` or `batch/v1`.
                              type: string
                            kind:
                              description: Kind is the kind of the object, such as
                                `Job`.
                              type: string
                            name:
                              description: Name is the name of one object. Set this
                                or `selector`.
                              type: string
                            namespace:
                              description: Namespace is the namespace of the object.
                                The default is the stage's namespace.
                              type: string
                            selector:
                              description: Selector is a label selector, such as `app=web,tier!=test`.
                                Expressions read the objects as `resource.items`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    retry:
                      description: Retry runs the stage, or an item of its loop, again
                        when it does not succeed.
                      properties:
                        backoff:
                          description: Backoff sets the pauses between attempts.
                          properties:
                            factor:
                              description: Factor multiplies each pause to give the
                                next. It is at least 1, and the default is 2.
                              type: number
                            initial:
                              description: Initial is the first pause. The default
                                is `1s`.
                              type: string
                            max:
                              description: Max is the longest pause. The default is
                                `5m`.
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
                    sleep:
                      description: Sleep waits for this long, without a pod.
                      type: string
                    steps:
                      description: |-
                        Steps runs several named containers one after another in one pod. Each may have a `script`.
                        They share the folders `$WORKSPACE` and `$OUTPUTS`. The first step that fails ends the attempt.
                      x-kubernetes-preserve-unknown-fields: true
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
                      description: With gives values to the params of the template
                        or the Workflow in `uses`. Its strings may hold expressions.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              templates:
                description: Templates declares reusable work, which stages run with
                  `uses`.
                items:
                  description: |-
                    Template is reusable work, which a stage runs with `uses`. It is either one workload with its policy, or a graph
                    of stages. In its expressions, `params` holds the template's own params, and `run` is the outermost run.
                  properties:
                    allowFailure:
                      description: AllowFailure sets `allowFailure` on every stage
                        that uses the template.
                      type: boolean
                    approval:
                      description: Approval waits until a person approves or rejects
                        the stage by setting the Stage's `spec.result`.
                      properties:
                        groups:
                          description: Groups lists the groups whose members may answer.
                          items:
                            type: string
                          type: array
                        prompt:
                          description: Prompt is the question to ask. The Stage and
                            its run show it while they wait.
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
                      description: Cache reuses the outputs of an earlier success
                        instead of running the stage.
                      properties:
                        key:
                          description: |-
                            Key identifies the work: a success is reused only by a stage with the same key.
                            The default is a hash of everything that the work depends on.
                            With the default key, a stage is not cached if it depends on something that Windlass cannot know.
                          type: string
                        maxAge:
                          description: MaxAge is how long after a success its outputs
                            may be reused. The default is `168h`.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    checkpoint:
                      description: |-
                        Checkpoint gives a `container` or `steps` the folder `$CHECKPOINT`. It is saved when an attempt fails or is told
                        to stop, and is there again for the next attempt, also after a rerun.
                        It is `true`, or a map such as `{every: 10m}`.
                      x-kubernetes-preserve-unknown-fields: true
                    container:
                      description: Container runs one container in a pod. It has the
                        fields of a Kubernetes container, and also `script`.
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
                          description: Config is any text that the service needs.
                            Windlass passes it on unread.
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
                                description: Prefix is text to put before the value
                                  from the Secret, such as `Bearer `.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                              valueFrom:
                                description: ValueFrom reads the value from a Secret.
                                  The headers of a location cannot have it, and use
                                  `secretRef`.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                          description: Type tells the service what kind of work this
                            is. Windlass passes it on unread.
                          type: string
                        url:
                          description: |-
                            URL receives one POST for each attempt.
                            The body describes the stage, its workflow and its run, and says where to report the result.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fail:
                      description: Fail ends the stage as `Failed` at once, with this
                        message. Together with `when`, it is a check without a pod.
                      type: string
                    failFast:
                      description: |-
                        FailFast cancels the other items of a loop as soon as the stage is certain to fail.
                        On a template with `stages`, it means what `failFast` means on a workflow.
                      type: boolean
                    finally:
                      description: Finally runs after `stages`, however they ended.
                      items:
                        description: StageDefinition is one stage of a graph.
                        properties:
                          allowFailure:
                            description: |-
                              AllowFailure lets this stage end as `Failed` or `Error` without failing the run.
                              The stages that need it still start.
                            type: boolean
                          always:
                            description: Always starts the stage once the stages that
                              it needs have ended, however they ended.
                            type: boolean
                          approval:
                            description: Approval waits until a person approves or
                              rejects the stage by setting the Stage's `spec.result`.
                            properties:
                              groups:
                                description: Groups lists the groups whose members
                                  may answer.
                                items:
                                  type: string
                                type: array
                              prompt:
                                description: Prompt is the question to ask. The Stage
                                  and its run show it while they wait.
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
                            description: Cache reuses the outputs of an earlier success
                              instead of running the stage.
                            properties:
                              key:
                                description: |-
                                  Key identifies the work: a success is reused only by a stage with the same key.
                                  The default is a hash of everything that the work depends on.
                                  With the default key, a stage is not cached if it depends on something that Windlass cannot know.
                                type: string
                              maxAge:
                                description: MaxAge is how long after a success its
                                  outputs may be reused. The default is `168h`.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          checkpoint:
                            description: |-
                              Checkpoint gives a `container` or `steps` the folder `$CHECKPOINT`. It is saved when an attempt fails or is told
                              to stop, and is there again for the next attempt, also after a rerun.
                              It is `true`, or a map such as `{every: 10m}`.
                            x-kubernetes-preserve-unknown-fields: true
                          container:
                            description: Container runs one container in a pod. It
                              has the fields of a Kubernetes container, and also `script`.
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
                            description: Delegate posts the stage to a service outside
                              Windlass, and waits until that service reports a result.
                            properties:
                              config:
                                description: Config is any text that the service needs.
                                  Windlass passes it on unread.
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
                                      description: Prefix is text to put before the
                                        value from the Secret, such as `Bearer `.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom reads the value from
                                        a Secret. The headers of a location cannot
                                        have it, and use `secretRef`.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret in the same namespace.
                                          properties:
                                            key:
                                              description: Key is the key within it.
                                              type: string
                                            name:
                                              description: Name is the name of the
                                                ConfigMap or the Secret.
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
                                description: Type tells the service what kind of work
                                  this is. Windlass passes it on unread.
                                type: string
                              url:
                                description: |-
                                  URL receives one POST for each attempt.
                                  The body describes the stage, its workflow and its run, and says where to report the result.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          fail:
                            description: Fail ends the stage as `Failed` at once,
                              with this message. Together with `when`, it is a check
                              without a pod.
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
                            description: HTTP sends an HTTP request, without a pod
                              of its own.
                            properties:
                              body:
                                description: Body is the request's body, as text.
                                type: string
                              bodyBase64:
                                description: BodyBase64 is the request's body, encoded
                                  as base64. Use it for a body that is not text.
                                type: string
                              caBundle:
                                description: CABundle holds the certificate authorities
                                  to trust instead of the public ones, as PEM or as
                                  base64 of PEM.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the call if it
                                  is true, even if `successCondition` is true too.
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
                                      description: Prefix is text to put before the
                                        value from the Secret, such as `Bearer `.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom reads the value from
                                        a Secret. The headers of a location cannot
                                        have it, and use `secretRef`.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret in the same namespace.
                                          properties:
                                            key:
                                              description: Key is the key within it.
                                              type: string
                                            name:
                                              description: Name is the name of the
                                                ConfigMap or the Secret.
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
                                description: JSON is any value to send as a JSON body.
                                  Its strings may hold expressions. It also sets `Content-Type`.
                                x-kubernetes-preserve-unknown-fields: true
                              method:
                                description: Method is the HTTP method. The default
                                  is `GET`.
                                type: string
                              pollInterval:
                                description: PollInterval repeats the request at this
                                  interval until one of the two conditions is true.
                                type: string
                              query:
                                description: Query holds parameters to add to the
                                  URL. A list gives one parameter for each entry,
                                  and null gives none.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              successCondition:
                                description: SuccessCondition says, from `response`,
                                  whether the call succeeded. By default any 2xx status
                                  is a success.
                                x-kubernetes-preserve-unknown-fields: true
                              url:
                                description: |-
                                  URL is an `http` or `https` address.
                                  The value of an expression after the host is percent-escaped, unless it is wrapped in `raw()`.
                                type: string
                              urlFrom:
                                description: URLFrom reads the URL from a Secret.
                                  Use it instead of `url` when the URL itself is a
                                  secret.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                            description: Inputs lists files and folders to put in
                              place for a `container` or for `steps`, or values for
                              a `plugin`.
                            x-kubernetes-preserve-unknown-fields: true
                          locks:
                            description: Locks lists the locks that each attempt must
                              hold. The attempt takes all of them at once.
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
                                  description: LimitFrom reads the limit from a ConfigMap.
                                    A limit of 0 there lets nobody take the lock.
                                  properties:
                                    configMapKeyRef:
                                      description: ConfigMapKeyRef names a key of
                                        a ConfigMap in the run's namespace or, for
                                        a policy, in Windlass's own.
                                      properties:
                                        key:
                                          description: Key is the key within it.
                                          type: string
                                        name:
                                          description: Name is the name of the ConfigMap
                                            or the Secret.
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
                                  description: Name identifies the lock. It is any
                                    text of up to 253 bytes, and may hold expressions.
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
                          name:
                            description: Name is a DNS label. No other stage in `stages`
                              or `finally` may have it.
                            type: string
                          needs:
                            description: |-
                              Needs lists the stages that this one waits for. A stage that an expression reads, as `stages.x`, is added.
                              A need is met when that stage is `Succeeded` or `Skipped`, has failed with `allowFailure`, or is a ready daemon.
                            items:
                              type: string
                            type: array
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
                                  description: Default is used when the source gives
                                    nothing, and when the stage did not run.
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: Name identifies the output. Expressions
                                    read the value as `stages.STAGE.outputs.NAME`.
                                  type: string
                                optional:
                                  description: Optional lets the stage succeed without
                                    this output.
                                  type: boolean
                                path:
                                  description: |-
                                    Path is the file to read once the command has ended. For an artifact it may be a folder.
                                    One trailing newline is dropped from text.
                                  type: string
                                retain:
                                  description: Retain keeps an artifact after its
                                    run has been deleted.
                                  type: boolean
                                stdout:
                                  description: Stdout reads the standard output of
                                    the command, or of the last step. One trailing
                                    newline is dropped.
                                  type: boolean
                                to:
                                  description: To is a location to which an artifact
                                    is copied if the command succeeds.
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
                            description: 'Plugin is a task for an executor plugin,
                              written as `{PLUGIN_NAME: ANY_VALUE}`. Its strings may
                              hold expressions.'
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pod:
                            description: Pod holds settings for the stage's pod, such
                              as its node, its service account and its sidecars.
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          resource:
                            description: Resource creates, applies, patches, deletes
                              or gets a Kubernetes object.
                            properties:
                              action:
                                description: Action is `create`, `apply`, `patch`,
                                  `delete` or `get`.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the stage as soon
                                  as it is true, even if `successCondition` is true
                                  too.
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
                                description: SuccessCondition makes the stage wait
                                  until it is true. It is false while a field that
                                  it reads is absent.
                                x-kubernetes-preserve-unknown-fields: true
                              target:
                                description: Target names what to patch, delete or
                                  get.
                                properties:
                                  apiVersion:
                                    description: APIVersion is the API version of
                                      the object, such as `v1` or `batch/v1`.
                                    type: string
                                  kind:
                                    description: Kind is the kind of the object, such
                                      as `Job`.
                                    type: string
                                  name:
                                    description: Name is the name of one object. Set
                                      this or `selector`.
                                    type: string
                                  namespace:
                                    description: Namespace is the namespace of the
                                      object. The default is the stage's namespace.
                                    type: string
                                  selector:
                                    description: Selector is a label selector, such
                                      as `app=web,tier!=test`. Expressions read the
                                      objects as `resource.items`.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          retry:
                            description: Retry runs the stage, or an item of its loop,
                              again when it does not succeed.
                            properties:
                              backoff:
                                description: Backoff sets the pauses between attempts.
                                properties:
                                  factor:
                                    description: Factor multiplies each pause to give
                                      the next. It is at least 1, and the default
                                      is 2.
                                    type: number
                                  initial:
                                    description: Initial is the first pause. The default
                                      is `1s`.
                                    type: string
                                  max:
                                    description: Max is the longest pause. The default
                                      is `5m`.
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
                          sleep:
                            description: Sleep waits for this long, without a pod.
                            type: string
                          steps:
                            description: |-
                              Steps runs several named containers one after another in one pod. Each may have a `script`.
                              They share the folders `$WORKSPACE` and `$OUTPUTS`. The first step that fails ends the attempt.
                            x-kubernetes-preserve-unknown-fields: true
                          timeout:
                            description: |-
                              Timeout limits each attempt, counted from when its pod is created or its call begins.
                              The default is `30s` for an `http` call that does not poll. Other workloads have no default.
                            type: string
                          uses:
                            description: Uses runs a template or a whole Workflow.
                              The outputs of that become the outputs of the stage.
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
                            description: With gives values to the params of the template
                              or the Workflow in `uses`. Its strings may hold expressions.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    forEach:
                      description: |-
                        ForEach makes the stage a loop. It is a list, or an expression that gives one.
                        The workload runs once for each entry, which it reads as `item`, with its position as `index`.
                        Each output of the stage becomes a list, in the order of the entries.
                      x-kubernetes-preserve-unknown-fields: true
                    http:
                      description: HTTP sends an HTTP request, without a pod of its
                        own.
                      properties:
                        body:
                          description: Body is the request's body, as text.
                          type: string
                        bodyBase64:
                          description: BodyBase64 is the request's body, encoded as
                            base64. Use it for a body that is not text.
                          type: string
                        caBundle:
                          description: CABundle holds the certificate authorities
                            to trust instead of the public ones, as PEM or as base64
                            of PEM.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the call if it is true,
                            even if `successCondition` is true too.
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
                                description: Prefix is text to put before the value
                                  from the Secret, such as `Bearer `.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                              valueFrom:
                                description: ValueFrom reads the value from a Secret.
                                  The headers of a location cannot have it, and use
                                  `secretRef`.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                          description: JSON is any value to send as a JSON body. Its
                            strings may hold expressions. It also sets `Content-Type`.
                          x-kubernetes-preserve-unknown-fields: true
                        method:
                          description: Method is the HTTP method. The default is `GET`.
                          type: string
                        pollInterval:
                          description: PollInterval repeats the request at this interval
                            until one of the two conditions is true.
                          type: string
                        query:
                          description: Query holds parameters to add to the URL. A
                            list gives one parameter for each entry, and null gives
                            none.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        successCondition:
                          description: SuccessCondition says, from `response`, whether
                            the call succeeded. By default any 2xx status is a success.
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: |-
                            URL is an `http` or `https` address.
                            The value of an expression after the host is percent-escaped, unless it is wrapped in `raw()`.
                          type: string
                        urlFrom:
                          description: URLFrom reads the URL from a Secret. Use it
                            instead of `url` when the URL itself is a secret.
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
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    inputs:
                      description: Inputs lists files and folders to put in place
                        for a `container` or for `steps`, or values for a `plugin`.
                      x-kubernetes-preserve-unknown-fields: true
                    locks:
                      description: Locks lists the locks that each attempt must hold.
                        The attempt takes all of them at once.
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
                            description: LimitFrom reads the limit from a ConfigMap.
                              A limit of 0 there lets nobody take the lock.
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
                                    description: Name is the name of the ConfigMap
                                      or the Secret.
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
                            description: Name identifies the lock. It is any text
                              of up to 253 bytes, and may hold expressions.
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
                    name:
                      description: Name is a DNS label, unique in the workflow.
                      type: string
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
                            description: Name identifies the output. Expressions read
                              the value as `stages.STAGE.outputs.NAME`.
                            type: string
                          optional:
                            description: Optional lets the stage succeed without this
                              output.
                            type: boolean
                          path:
                            description: |-
                              Path is the file to read once the command has ended. For an artifact it may be a folder.
                              One trailing newline is dropped from text.
                            type: string
                          retain:
                            description: Retain keeps an artifact after its run has
                              been deleted.
                            type: boolean
                          stdout:
                            description: Stdout reads the standard output of the command,
                              or of the last step. One trailing newline is dropped.
                            type: boolean
                          to:
                            description: To is a location to which an artifact is
                              copied if the command succeeds.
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
                    params:
                      description: Params declares the values that a stage gives to
                        the template in `with`.
                      items:
                        description: Param declares a value that is given to a workflow
                          or a template when it is run.
                        properties:
                          default:
                            description: Default is used when the run gives no value.
                              A param without one is required.
                            x-kubernetes-preserve-unknown-fields: true
                          description:
                            description: Description says what the param is for. It
                              is shown to anyone who leaves out a required param.
                            type: string
                          enum:
                            description: Enum lists the values that are allowed. Without
                              it, any value of the type is.
                            items:
                              description: Value is any JSON value. It is kept as
                                text, so integers stay exact.
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          name:
                            description: Name identifies the param. Expressions read
                              the value as `params.NAME`.
                            type: string
                          type:
                            description: Type is the type of the value. The default
                              is `string`.
                            enum:
                            - string
                            - integer
                            - number
                            - boolean
                            - array
                            - object
                            - artifact
                            type: string
                          valueFrom:
                            description: ValueFrom reads the default from a ConfigMap
                              when the run starts. Set it instead of `default`.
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
                                    description: Name is the name of the ConfigMap
                                      or the Secret.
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
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    plugin:
                      description: 'Plugin is a task for an executor plugin, written
                        as `{PLUGIN_NAME: ANY_VALUE}`. Its strings may hold expressions.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Pod holds settings for the stage's pod, such as
                        its node, its service account and its sidecars.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    resource:
                      description: Resource creates, applies, patches, deletes or
                        gets a Kubernetes object.
                      properties:
                        action:
                          description: Action is `create`, `apply`, `patch`, `delete`
                            or `get`.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the stage as soon as
                            it is true, even if `successCondition` is true too.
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
                          description: SuccessCondition makes the stage wait until
                            it is true. It is false while a field that it reads is
                            absent.
                          x-kubernetes-preserve-unknown-fields: true
                        target:
                          description: Target names what to patch, delete or get.
                          properties:
                            apiVersion:
                              description: APIVersion is the API version of the object,
                                such as `v1` or `batch/v1`.
                              type: string
                            kind:
                              description: Kind is the kind of the object, such as
                                `Job`.
                              type: string
                            name:
                              description: Name is the name of one object. Set this
                                or `selector`.
                              type: string
                            namespace:
                              description: Namespace is the namespace of the object.
                                The default is the stage's namespace.
                              type: string
                            selector:
                              description: Selector is a label selector, such as `app=web,tier!=test`.
                                Expressions read the objects as `resource.items`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    retry:
                      description: Retry runs the stage, or an item of its loop, again
                        when it does not succeed.
                      properties:
                        backoff:
                          description: Backoff sets the pauses between attempts.
                          properties:
                            factor:
                              description: Factor multiplies each pause to give the
                                next. It is at least 1, and the default is 2.
                              type: number
                            initial:
                              description: Initial is the first pause. The default
                                is `1s`.
                              type: string
                            max:
                              description: Max is the longest pause. The default is
                                `5m`.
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
                    sleep:
                      description: Sleep waits for this long, without a pod.
                      type: string
                    stages:
                      description: |-
                        Stages makes the template a graph of stages instead of one workload.
                        Each of the template's outputs must then have a `value`.
                      items:
                        description: StageDefinition is one stage of a graph.
                        properties:
                          allowFailure:
                            description: |-
                              AllowFailure lets this stage end as `Failed` or `Error` without failing the run.
                              The stages that need it still start.
                            type: boolean
                          always:
                            description: Always starts the stage once the stages that
                              it needs have ended, however they ended.
                            type: boolean
                          approval:
                            description: Approval waits until a person approves or
                              rejects the stage by setting the Stage's `spec.result`.
                            properties:
                              groups:
                                description: Groups lists the groups whose members
                                  may answer.
                                items:
                                  type: string
                                type: array
                              prompt:
                                description: Prompt is the question to ask. The Stage
                                  and its run show it while they wait.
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
                            description: Cache reuses the outputs of an earlier success
                              instead of running the stage.
                            properties:
                              key:
                                description: |-
                                  Key identifies the work: a success is reused only by a stage with the same key.
                                  The default is a hash of everything that the work depends on.
                                  With the default key, a stage is not cached if it depends on something that Windlass cannot know.
                                type: string
                              maxAge:
                                description: MaxAge is how long after a success its
                                  outputs may be reused. The default is `168h`.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          checkpoint:
                            description: |-
                              Checkpoint gives a `container` or `steps` the folder `$CHECKPOINT`. It is saved when an attempt fails or is told
                              to stop, and is there again for the next attempt, also after a rerun.
                              It is `true`, or a map such as `{every: 10m}`.
                            x-kubernetes-preserve-unknown-fields: true
                          container:
                            description: Container runs one container in a pod. It
                              has the fields of a Kubernetes container, and also `script`.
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
                            description: Delegate posts the stage to a service outside
                              Windlass, and waits until that service reports a result.
                            properties:
                              config:
                                description: Config is any text that the service needs.
                                  Windlass passes it on unread.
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
                                      description: Prefix is text to put before the
                                        value from the Secret, such as `Bearer `.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom reads the value from
                                        a Secret. The headers of a location cannot
                                        have it, and use `secretRef`.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret in the same namespace.
                                          properties:
                                            key:
                                              description: Key is the key within it.
                                              type: string
                                            name:
                                              description: Name is the name of the
                                                ConfigMap or the Secret.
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
                                description: Type tells the service what kind of work
                                  this is. Windlass passes it on unread.
                                type: string
                              url:
                                description: |-
                                  URL receives one POST for each attempt.
                                  The body describes the stage, its workflow and its run, and says where to report the result.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          fail:
                            description: Fail ends the stage as `Failed` at once,
                              with this message. Together with `when`, it is a check
                              without a pod.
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
                            description: HTTP sends an HTTP request, without a pod
                              of its own.
                            properties:
                              body:
                                description: Body is the request's body, as text.
                                type: string
                              bodyBase64:
                                description: BodyBase64 is the request's body, encoded
                                  as base64. Use it for a body that is not text.
                                type: string
                              caBundle:
                                description: CABundle holds the certificate authorities
                                  to trust instead of the public ones, as PEM or as
                                  base64 of PEM.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the call if it
                                  is true, even if `successCondition` is true too.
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
                                      description: Prefix is text to put before the
                                        value from the Secret, such as `Bearer `.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom reads the value from
                                        a Secret. The headers of a location cannot
                                        have it, and use `secretRef`.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret in the same namespace.
                                          properties:
                                            key:
                                              description: Key is the key within it.
                                              type: string
                                            name:
                                              description: Name is the name of the
                                                ConfigMap or the Secret.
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
                                description: JSON is any value to send as a JSON body.
                                  Its strings may hold expressions. It also sets `Content-Type`.
                                x-kubernetes-preserve-unknown-fields: true
                              method:
                                description: Method is the HTTP method. The default
                                  is `GET`.
                                type: string
                              pollInterval:
                                description: PollInterval repeats the request at this
                                  interval until one of the two conditions is true.
                                type: string
                              query:
                                description: Query holds parameters to add to the
                                  URL. A list gives one parameter for each entry,
                                  and null gives none.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              successCondition:
                                description: SuccessCondition says, from `response`,
                                  whether the call succeeded. By default any 2xx status
                                  is a success.
                                x-kubernetes-preserve-unknown-fields: true
                              url:
                                description: |-
                                  URL is an `http` or `https` address.
                                  The value of an expression after the host is percent-escaped, unless it is wrapped in `raw()`.
                                type: string
                              urlFrom:
                                description: URLFrom reads the URL from a Secret.
                                  Use it instead of `url` when the URL itself is a
                                  secret.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      in the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key within it.
                                        type: string
                                      name:
                                        description: Name is the name of the ConfigMap
                                          or the Secret.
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
                            description: Inputs lists files and folders to put in
                              place for a `container` or for `steps`, or values for
                              a `plugin`.
                            x-kubernetes-preserve-unknown-fields: true
                          locks:
                            description: Locks lists the locks that each attempt must
                              hold. The attempt takes all of them at once.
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
                                  description: LimitFrom reads the limit from a ConfigMap.
                                    A limit of 0 there lets nobody take the lock.
                                  properties:
                                    configMapKeyRef:
                                      description: ConfigMapKeyRef names a key of
                                        a ConfigMap in the run's namespace or, for
                                        a policy, in Windlass's own.
                                      properties:
                                        key:
                                          description: Key is the key within it.
                                          type: string
                                        name:
                                          description: Name is the name of the ConfigMap
                                            or the Secret.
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
                                  description: Name identifies the lock. It is any
                                    text of up to 253 bytes, and may hold expressions.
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
                          name:
                            description: Name is a DNS label. No other stage in `stages`
                              or `finally` may have it.
                            type: string
                          needs:
                            description: |-
                              Needs lists the stages that this one waits for. A stage that an expression reads, as `stages.x`, is added.
                              A need is met when that stage is `Succeeded` or `Skipped`, has failed with `allowFailure`, or is a ready daemon.
                            items:
                              type: string
                            type: array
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
                                  description: Default is used when the source gives
                                    nothing, and when the stage did not run.
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: Name identifies the output. Expressions
                                    read the value as `stages.STAGE.outputs.NAME`.
                                  type: string
                                optional:
                                  description: Optional lets the stage succeed without
                                    this output.
                                  type: boolean
                                path:
                                  description: |-
                                    Path is the file to read once the command has ended. For an artifact it may be a folder.
                                    One trailing newline is dropped from text.
                                  type: string
                                retain:
                                  description: Retain keeps an artifact after its
                                    run has been deleted.
                                  type: boolean
                                stdout:
                                  description: Stdout reads the standard output of
                                    the command, or of the last step. One trailing
                                    newline is dropped.
                                  type: boolean
                                to:
                                  description: To is a location to which an artifact
                                    is copied if the command succeeds.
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
                            description: 'Plugin is a task for an executor plugin,
                              written as `{PLUGIN_NAME: ANY_VALUE}`. Its strings may
                              hold expressions.'
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pod:
                            description: Pod holds settings for the stage's pod, such
                              as its node, its service account and its sidecars.
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          resource:
                            description: Resource creates, applies, patches, deletes
                              or gets a Kubernetes object.
                            properties:
                              action:
                                description: Action is `create`, `apply`, `patch`,
                                  `delete` or `get`.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the stage as soon
                                  as it is true, even if `successCondition` is true
                                  too.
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
                                description: SuccessCondition makes the stage wait
                                  until it is true. It is false while a field that
                                  it reads is absent.
                                x-kubernetes-preserve-unknown-fields: true
                              target:
                                description: Target names what to patch, delete or
                                  get.
                                properties:
                                  apiVersion:
                                    description: APIVersion is the API version of
                                      the object, such as `v1` or `batch/v1`.
                                    type: string
                                  kind:
                                    description: Kind is the kind of the object, such
                                      as `Job`.
                                    type: string
                                  name:
                                    description: Name is the name of one object. Set
                                      this or `selector`.
                                    type: string
                                  namespace:
                                    description: Namespace is the namespace of the
                                      object. The default is the stage's namespace.
                                    type: string
                                  selector:
                                    description: Selector is a label selector, such
                                      as `app=web,tier!=test`. Expressions read the
                                      objects as `resource.items`.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          retry:
                            description: Retry runs the stage, or an item of its loop,
                              again when it does not succeed.
                            properties:
                              backoff:
                                description: Backoff sets the pauses between attempts.
                                properties:
                                  factor:
                                    description: Factor multiplies each pause to give
                                      the next. It is at least 1, and the default
                                      is 2.
                                    type: number
                                  initial:
                                    description: Initial is the first pause. The default
                                      is `1s`.
                                    type: string
                                  max:
                                    description: Max is the longest pause. The default
                                      is `5m`.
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
                          sleep:
                            description: Sleep waits for this long, without a pod.
                            type: string
                          steps:
                            description: |-
                              Steps runs several named containers one after another in one pod. Each may have a `script`.
                              They share the folders `$WORKSPACE` and `$OUTPUTS`. The first step that fails ends the attempt.
                            x-kubernetes-preserve-unknown-fields: true
                          timeout:
                            description: |-
                              Timeout limits each attempt, counted from when its pod is created or its call begins.
                              The default is `30s` for an `http` call that does not poll. Other workloads have no default.
                            type: string
                          uses:
                            description: Uses runs a template or a whole Workflow.
                              The outputs of that become the outputs of the stage.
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
                            description: With gives values to the params of the template
                              or the Workflow in `uses`. Its strings may hold expressions.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    steps:
                      description: |-
                        Steps runs several named containers one after another in one pod. Each may have a `script`.
                        They share the folders `$WORKSPACE` and `$OUTPUTS`. The first step that fails ends the attempt.
                      x-kubernetes-preserve-unknown-fields: true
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
                      description: With gives values to the params of the template
                        or the Workflow in `uses`. Its strings may hold expressions.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              timeout:
                description: |-
                  Timeout limits the time that `stages` may take, counted from when the run has its locks.
                  It does not limit `finally`.
                type: string
              triggers:
                description: Triggers start runs of this Workflow, on a schedule or
                  for a webhook request.
                items:
                  description: Trigger starts runs of its Workflow, on a schedule
                    or for a webhook request. The Workflow owns those runs.
                  properties:
                    concurrency:
                      description: Concurrency says what to do if an earlier run of
                        this trigger has not ended. The default is `Allow`.
                      enum:
                      - Allow
                      - Forbid
                      - Replace
                      - Queue
                      type: string
                    concurrencyKey:
                      description: |-
                        ConcurrencyKey makes `concurrency` apply only among runs with the same key, such as those of one branch.
                        Its expressions may read `params` and `run`.
                      type: string
                    cron:
                      description: Cron starts a run at each slot of a schedule. A
                        slot is a time that the schedule matches.
                      properties:
                        schedules:
                          description: Schedules lists five-field cron expressions,
                            or names such as `@daily`.
                          items:
                            type: string
                          type: array
                        startingDeadline:
                          description: |-
                            StartingDeadline is how late the run of a slot may start, if the slot was missed or was blocked by an earlier
                            run. By default it may start until the next slot is due.
                            With `concurrency: Queue` there is no default, and the deadline does not apply to a slot that is in the queue.
                          type: string
                        timeZone:
                          description: TimeZone is the time zone of the schedules,
                            such as `Europe/Paris`. The default is `UTC`.
                          type: string
                      required:
                      - schedules
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    history:
                      description: History is how many of the trigger's finished runs
                        are kept.
                      properties:
                        failed:
                          description: Failed is the number of runs with any other
                            outcome to keep. The default is 3.
                          format: int32
                          type: integer
                        succeeded:
                          description: Succeeded is the number of successful runs
                            to keep. The default is 3.
                          format: int32
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is a DNS label, unique in the workflow.
                      type: string
                    params:
                      description: Params gives values to the workflow's params. Its
                        strings may hold expressions that read `run`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    run:
                      description: Run sets fields of the runs that the trigger starts.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations are set on the runs. Their values
                            may hold expressions that read `run`.
                          type: object
                        execution:
                          description: |-
                            Execution runs the pods in another namespace or cluster.
                            Whoever creates or changes the Workflow must be allowed to create pods in that namespace.
                          properties:
                            kubeconfigSecretRef:
                              description: |-
                                KubeconfigSecretRef names the key of a Secret, in the run's namespace, that holds a kubeconfig for another
                                cluster. The credentials must be written in the kubeconfig itself, not in files or commands that it names.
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
                            namespace:
                              description: |-
                                Namespace is the namespace of the pods. The default is the run's namespace.
                                If it is in this cluster, whoever submits the run must be allowed to create pods there.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels are set on the runs. Their values may
                            hold expressions that read `run`.
                          type: object
                        priority:
                          description: Priority is the priority of the runs.
                          format: int32
                          type: integer
                        serviceAccountName:
                          description: ServiceAccountName is the service account of
                            the runs' pods.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    suspend:
                      description: Suspend keeps the trigger from starting runs while
                        it is true. Slots that pass meanwhile are not run later.
                      type: boolean
                    webhook:
                      description: |-
                        Webhook starts a run for each delivery, which is a request that proves that its sender knows a secret.
                        The trigger's expressions may then also read `event.headers` and `event.body`.
                      properties:
                        secretKeyRef:
                          description: SecretKeyRef names the secret that a sender
                            signs the body with, or presents as a bearer token.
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
                    when:
                      description: When skips a slot or a delivery if it is false.
                        It may read `params` and `run`.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              ttl:
                description: TTL is how long a finished run stays in the cluster before
                  it is deleted.
                properties:
                  failed:
                    description: Failed is the time for a run with any other outcome.
                    type: string
                  succeeded:
                    description: Succeeded is the time for a run that succeeded.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              volumeClaims:
                description: VolumeClaims lists PersistentVolumeClaims to create for
                  each run. Containers mount them as they do `volumes`.
                items:
                  description: VolumeClaim describes a PersistentVolumeClaim that
                    is created for each run. Containers mount it by its name.
                  properties:
                    name:
                      description: Name is a DNS label. No other entry of `volumes`
                        or `volumeClaims` may have it.
                      type: string
                    retain:
                      description: |-
                        Retain says when the claim is kept after the run has ended. The default is `Never`.
                        Deleting the run always deletes the claim.
                      enum:
                      - Never
                      - OnFailure
                      - Always
                      type: string
                    spec:
                      description: Spec is the spec of the claim. Its strings and
                        its size may hold expressions that read `params` and `run`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - spec
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              volumes:
                description: |-
                  Volumes lists Kubernetes volumes. A pod gets only those that its containers mount.
                  Their strings may hold expressions that read `params` and `run`.
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: WorkflowStatus says whether a Workflow can be run.
            properties:
              conditions:
                description: |-
                  Conditions holds `Ready`, which is true if the workflow compiles together with every Workflow that it uses.
                  If it does not compile, it also holds `Stalled`.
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
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is for. It is -1 until the first status.
                format: int64
                type: integer
              stageCount:
                description: StageCount is the number of stages, including those of
                  `finally`.
                format: int32
                type: integer
              triggers:
                description: Triggers holds the status of each trigger.
                items:
                  description: TriggerStatus is the status of one trigger.
                  properties:
                    deliveries:
                      description: |-
                        Deliveries lists the latest deliveries that got a run, oldest first, so that a repeated one is recognised.
                        Each entry is the run's name, a digest of the delivery's ID and a digest of its signed body, separated by commas.
                      items:
                        type: string
                      type: array
                    lastTime:
                      description: LastTime is the latest slot for which a run was
                        started, or when the latest delivery was accepted.
                      format: date-time
                      type: string
                    message:
                      description: Message says what the oldest waiting slot waits
                        for. If none waits, it says why the last slot had no run.
                      type: string
                    name:
                      description: Name is the name of the trigger.
                      type: string
                    nextTime:
                      description: NextTime is the next slot. A suspended trigger
                        has none.
                      format: date-time
                      type: string
                    queue:
                      description: Queue names the runs of accepted deliveries that
                        have yet to start, oldest first, up to 100.
                      items:
                        type: string
                      type: array
                    scheduleHash:
                      description: ScheduleHash identifies the schedules and the time
                        zone that `nextTime` comes from.
                      type: string
                    waiting:
                      description: Waiting lists the slots that are due and have yet
                        to start, oldest first, up to 100.
                      items:
                        format: date-time
                        type: string
                      type: array
                    workflowUID:
                      description: |-
                        WorkflowUID is the UID of the Workflow for which `nextTime` and `waiting` were worked out. If a backup
                        tool copies them to a restored Workflow, they are ignored, because those slots may have had their runs.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
