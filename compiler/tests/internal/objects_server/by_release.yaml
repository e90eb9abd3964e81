# `object` and `stored` are merged into the smallest valid object of the `kind`. `patch` is a mutating
# policy's expression, and `require` a validating one's, which denies with "unmet".
# `answers` has, for the release from which it holds, "admitted" or a part of the denial. They are
# those of kube-apiserver 1.34.3, 1.35.4, 1.36.3 and 1.37.2, with the `gates` where it has them.

- about: a Service's name starts with a digit
  kind: Service
  object: &digit {metadata: {name: 1a}}
  answers: {"1.34": a DNS-1035 label must, "1.36": admitted}
- about: the same under its gate
  kind: Service
  gates: RelaxedServiceNameValidation=true
  object: *digit
  answers: {"1.34": admitted}
- about: such a Service is updated
  kind: Service
  stored: &headless {metadata: {name: 1a}, spec: {clusterIP: None}}
  object: *headless
  answers: {"1.34": admitted}
- about: a Service's name has a dot
  kind: Service
  object: {metadata: {name: a.b}}
  answers: {"1.34": a DNS-1035 label must, "1.36": must not contain dots}

- about: a range has bits set beyond its prefix
  kind: NetworkPolicy
  object: &odd {spec: {ingress: [{from: [{ipBlock: {cidr: 10.1.2.3/8}}]}]}}
  answers:
    "1.34": admitted
    "1.36": 'spec.ingress[0].from[0].ipBlock.cidr: Invalid value: "10.1.2.3/8": must not have bits set'
- about: the same with its gate off
  kind: NetworkPolicy
  gates: StrictIPCIDRValidation=false
  object: *odd
  answers: {"1.34": admitted}
- about: plain ranges
  kind: NetworkPolicy
  object:
    spec:
      egress:
        - to:
            - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 10.1.2.3/32]}
            - ipBlock: {cidr: "::/0", except: ["2001:DB8:0::/48", "::1/128"]}
  answers: {"1.34": admitted}
- about: an exception has a leading zero in its length
  kind: NetworkPolicy
  object: {spec: {egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/08]}}]}]}}
  answers: {"1.34": admitted, "1.36": must not have leading 0s in IP or prefix length}
- about: a Service's padded source range is IPv4 inside IPv6
  kind: Service
  object: {spec: {type: LoadBalancer, loadBalancerSourceRanges: [" ::ffff:10.0.0.0/104"]}}
  answers: {"1.34": admitted, "1.36": must not have an IPv4-mapped IPv6 address}
- about: a Service's external address has a leading zero
  kind: Service
  object: {spec: {externalIPs: [192.0.02.1]}}
  answers: {"1.34": admitted, "1.36": must not have leading 0s}
- about: the stored Service has that address already
  kind: Service
  stored: {spec: {clusterIP: None, externalIPs: [192.0.02.1]}}
  object: {spec: {clusterIP: None, externalIPs: [192.0.2.2, 192.0.02.1]}}
  answers: {"1.34": admitted}
- about: so has a name server in a template
  kind: Deployment
  object: {spec: {template: {spec: {dnsConfig: {nameservers: [192.0.02.1]}}}}}
  answers: {"1.34": admitted, "1.36": "spec.template.spec.dnsConfig.nameservers[0]: Invalid"}
- about: a Pod's host alias is IPv4 inside IPv6
  kind: Pod
  object: {spec: {hostAliases: [{ip: "::ffff:192.0.2.1", hostnames: [a]}]}}
  answers: {"1.34": admitted, "1.36": must not be an IPv4-mapped IPv6 address}
- about: an endpoint's address has a leading zero
  kind: EndpointSlice
  object: {endpoints: [{addresses: [192.0.02.1]}]}
  answers: {"1.34": admitted, "1.36": must not have leading 0s}
- about: the same in Endpoints
  kind: Endpoints
  object: {subsets: [{addresses: [{ip: 192.0.02.1}], ports: [{port: 80}]}]}
  answers: {"1.34": admitted, "1.36": must not have leading 0s}
- about: a Node's range has bits set beyond its prefix
  kind: Node
  object: {spec: {podCIDR: 10.1.2.3/8}}
  answers: {"1.34": admitted, "1.36": must not have bits set}

- about: a StatefulSet gets maxUnavailable
  kind: StatefulSet
  require: object.spec.updateStrategy.rollingUpdate.?maxUnavailable.orValue(0) == 1
  answers: {"1.34": unmet, "1.37": admitted}
- about: one that names only its strategy's type gets none
  kind: StatefulSet
  object: {spec: {updateStrategy: {type: RollingUpdate}}}
  require: "!has(object.spec.updateStrategy.rollingUpdate)"
  answers: {"1.34": admitted}
- about: a StatefulSet is recreated
  kind: StatefulSet
  object: &recreated {spec: {updateStrategy: {type: Recreate}}}
  answers: {"1.34": spec.updateStrategy}
- about: the same under its gate
  kind: StatefulSet
  gates: StatefulSetRecreateStrategy=true
  object: *recreated
  answers: {"1.34": spec.updateStrategy, "1.37": admitted}
- about: a toleration compares numbers
  kind: Pod
  object: &compares {spec: {tolerations: [{key: a, operator: Gt, value: "1"}]}}
  answers: {"1.34": 'operator: Unsupported value: "Gt"'}
- about: the same under its gate
  kind: Pod
  gates: TaintTolerationComparisonOperators=true
  object: *compares
  answers: {"1.34": 'operator: Unsupported value: "Gt"', "1.35": admitted}
- about: a probe gets a protocol under its gate
  kind: Pod
  gates: H2CContainerProbe=true
  object: {spec: {containers: [{livenessProbe: {httpGet: {port: 80}}}]}}
  require: object.spec.containers[0].livenessProbe.httpGet.?protocol.orValue('') == 'HTTP1'
  answers: {"1.34": unmet, "1.37": admitted}
- about: an image volume gets a pull policy
  kind: Pod
  object: {spec: {volumes: [{name: a, image: {reference: a}}]}}
  require: object.spec.volumes.exists(v, v.?image.?pullPolicy.orValue('') == 'Always')
  answers: {"1.34": unmet, "1.35": admitted}
- about: a CSIDriver gets preventPodSchedulingIfMissing
  kind: CSIDriver
  require: has(object.spec.preventPodSchedulingIfMissing)
  answers: {"1.34": unmet, "1.37": admitted}
- about: a ResourceSlice without devices has null for them
  kind: ResourceSlice
  patch: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': string(has(object.spec.devices))}}]"
  require: object.metadata.labels.a == 'true'
  answers: {"1.34": admitted, "1.35": unmet}
- about: a ServiceCIDR is created with a status
  kind: ServiceCIDR
  object:
    status:
      conditions: [{type: Ready, status: "True", reason: A, message: a, lastTransitionTime: "2024-01-01T00:00:00Z"}]
  require: has(object.status.conditions)
  answers: {"1.34": admitted, "1.36": unmet}

- about: an autoscaler scales to zero
  kind: HorizontalPodAutoscaler
  object: &zero
    spec:
      minReplicas: 0
      metrics: [{type: External, external: {metric: {name: a}, target: {type: Value, value: "1"}}}]
  answers: {"1.34": must be greater than or equal to 1, "1.37": admitted}
- about: the stored one did already
  kind: HorizontalPodAutoscaler
  stored: *zero
  object: *zero
  answers: {"1.34": admitted}
- about: it scales to zero by the use of CPU
  kind: HorizontalPodAutoscaler
  object: {spec: {minReplicas: 0}}
  answers: {"1.34": at least one Object or External metric}
- about: an autoscaler counts generations
  kind: HorizontalPodAutoscaler
  require: has(object.metadata.generation)
  answers: {"1.34": unmet, "1.37": admitted}

- about: a Pod on a Node gets its zone and region, and no other label
  kind: Pod
  object: {metadata: {labels: {topology.kubernetes.io/zone: mine}}, spec: {nodeName: a}}
  require: "object.metadata.labels.all(key, value, value in ['b', 'c']) && size(object.metadata.labels) == 2"
  answers: {"1.34": unmet, "1.35": admitted}
- about: so does its Binding
  kind: Binding
  subresource: binding
  object: {target: {name: a}}
  require: has(object.metadata.labels)
  answers: {"1.34": unmet, "1.35": admitted}

- about: a mutating policy sees the requests that follow from a Pod's limits
  kind: Pod
  object: &limited {spec: {resources: {limits: {cpu: "2"}}}}
  patch: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': string(has(object.spec.resources.requests))}}]"
  require: object.metadata.labels.a == 'true'
  answers: {"1.34": admitted, "1.37": unmet}
- about: a Pod's requests count those that a policy gives its containers
  kind: Pod
  object: *limited
  patch: &raise "[JSONPatch{op: 'add', path: '/spec/containers/0/resources/requests', value: {'cpu': '1'}}]"
  require: object.spec.resources.requests.cpu == '1'
  answers: {"1.34": unmet, "1.37": admitted}
- about: a policy raises a container's request above the total before it
  kind: Pod
  object: {spec: {resources: {limits: {cpu: "2"}}, containers: [{resources: {requests: {cpu: 100m}}}]}}
  patch: *raise
  answers: {"1.34": aggregate container requests of 1, "1.37": admitted}
- about: a Pod's limits follow from those of its containers
  kind: Pod
  object: {spec: {resources: {requests: {cpu: "1"}}, containers: [{resources: {limits: {cpu: "1", memory: 1Gi}}}]}}
  require: object.spec.resources.?limits.?memory.orValue('') == '1Gi' && object.status.qosClass == 'Guaranteed'
  answers: {"1.34": unmet, "1.37": admitted}
- about: a Pod's empty resources decide its class
  kind: Pod
  object: {spec: {resources: {}, containers: [{resources: {requests: {cpu: "1"}}}]}}
  require: object.status.qosClass == 'BestEffort'
  answers: {"1.34": admitted, "1.37": unmet}
- about: a Pod is sent with a class
  kind: Pod
  object: {status: {qosClass: Guaranteed}}
  require: object.status.qosClass == 'Guaranteed'
  answers: {"1.34": admitted, "1.37": unmet}
- about: an update leaves out a Pod's resources
  kind: Pod
  stored: &sized {spec: {resources: {requests: {cpu: "1"}, limits: {cpu: "2"}}}}
  answers: {"1.34": pod updates may not change, "1.37": admitted}
- about: an update repeats a manifest from which resources are derived
  kind: Pod
  stored: *limited
  object: *limited
  answers: {"1.34": admitted}
- about: a Pod's own resources are resized
  kind: Pod
  subresource: resize
  stored: *sized
  object: {spec: {resources: {requests: {cpu: "1"}, limits: {cpu: "3"}}}}
  require: object.spec.resources.limits.cpu == '3'
  answers: {"1.34": pod-level resources, "1.36": admitted}
- about: a resize removes a Pod's own limit
  kind: Pod
  subresource: resize
  stored: *sized
  object: {spec: {resources: {requests: {cpu: "1"}}}}
  answers: {"1.34": pods with pod-level resources, "1.36": limits cannot be removed}
- about: a volume in memory is resized under its gate
  kind: Pod
  gates: InPlacePodVerticalScalingMemoryBackedVolumes=true
  subresource: resize
  stored: {spec: {volumes: [{name: a, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]}}
  object: {spec: {volumes: [{name: a, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]}}
  require: object.spec.volumes[0].emptyDir.sizeLimit == '2Gi'
  answers: {"1.34": unmet, "1.37": admitted}
- about: an init container that is no sidecar is resized
  kind: Pod
  subresource: resize
  stored: {spec: {initContainers: [{name: a, resources: {requests: {cpu: "1"}}}]}}
  object: {spec: {initContainers: [{name: a, resources: {requests: {cpu: "2"}}}]}}
  answers: {"1.34": non-sidecar init containers are immutable, "1.36": admitted}

- about: a Job that has never run gets other resources
  kind: Job
  stored:
    spec: &suspended
      suspend: true
      manualSelector: true
      selector: {matchLabels: {a: b}}
  object: &larger
    spec:
      <<: *suspended
      template: {spec: {containers: [{resources: {requests: {cpu: "1"}}}]}}
  answers: {"1.34": field is immutable, "1.36": admitted}
- about: it gets another image
  kind: Job
  stored: {spec: *suspended}
  object: {spec: {<<: *suspended, template: {spec: {containers: [{image: other}]}}}}
  answers: {"1.34": field is immutable}
- about: it is steered to other Nodes
  kind: Job
  stored: {spec: *suspended}
  object: &steered {spec: {<<: *suspended, template: {spec: {nodeSelector: {a: b}}}}}
  answers: {"1.34": admitted}
- about: a Job that ran and has stopped is steered
  kind: Job
  stored: &stopped
    spec: *suspended
    status: &ran {startTime: "2024-01-01T00:00:00Z", conditions: [{type: Suspended, status: "True"}]}
  object: *steered
  answers: {"1.34": field is immutable, "1.36": admitted}
- about: it gets other resources
  kind: Job
  stored: *stopped
  object: *larger
  answers: {"1.34": field is immutable, "1.36": admitted}
- about: a suspended Job that still has a Pod gets other resources
  kind: Job
  stored: {spec: *suspended, status: {<<: *ran, active: 1}}
  object: *larger
  answers: {"1.34": field is immutable}
- about: one that has a Pod and no start time is steered
  kind: Job
  stored: {spec: *suspended, status: {active: 1}}
  object: *steered
  answers: {"1.34": admitted, "1.36": field is immutable}
- about: a running Job gets other resources
  kind: Job
  stored: {spec: {<<: *suspended, suspend: false}}
  object: *larger
  answers: {"1.34": field is immutable}

- about: an account keeps only the names of its secrets
  kind: ServiceAccount
  object: {secrets: [{name: a, namespace: b}]}
  require: "object.secrets[0].name == 'a' && !has(object.secrets[0].namespace)"
  answers: {"1.34": admitted}
