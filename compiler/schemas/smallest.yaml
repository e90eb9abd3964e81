# What an object needs beyond its required fields before the server accepts it, by struct.
# Tests start from these, and so do generated objects.
core.v1.PodSpec: {containers: [{}]}
core.v1.Container: {name: app, image: "example.com/app:1.0"}
core.v1.EphemeralContainer: {name: debug, image: "example.com/debug:1.0"}
core.v1.ContainerPort: {containerPort: 8080}
core.v1.VolumeMount: {name: example, mountPath: /example}
core.v1.HostPathVolumeSource: {path: /example}
core.v1.Toleration: {operator: Exists}
core.v1.Taint: {effect: NoSchedule}
core.v1.HostAlias: {ip: 192.0.2.1}
core.v1.PodDNSConfigOption: {name: example}
core.v1.LocalObjectReference: {name: example}
core.v1.SeccompProfile: {type: RuntimeDefault}
core.v1.AppArmorProfile: {type: RuntimeDefault}
core.v1.NodeSelector: {nodeSelectorTerms: [{}]}
core.v1.NodeSelectorRequirement: {operator: Exists}
meta.v1.LabelSelectorRequirement: {operator: Exists}
meta.v1.OwnerReference: {apiVersion: example.com/v1, kind: Example}
core.v1.Pod: {spec: {}}
core.v1.PodTemplate: {template: {spec: {}}}
core.v1.ReplicationController: {spec: {template: &template {metadata: {labels: &labels {app: example}}, spec: {}}}}
apps.v1.Deployment: &workload {spec: {selector: {matchLabels: *labels}, template: *template}}
apps.v1.DaemonSet: *workload
apps.v1.ReplicaSet: *workload
apps.v1.StatefulSet: *workload
apps.v1.ControllerRevision: {data: {}}
batch.v1.Job: &job {spec: {template: {spec: {restartPolicy: Never}}}}
batch.v1.CronJob: {spec: {schedule: "0 0 * * *", jobTemplate: *job}}
core.v1.Service: {spec: {ports: [{}]}}
core.v1.ServicePort: {port: 80}
core.v1.Binding: {target: {kind: Node, name: example}}
core.v1.Event: {involvedObject: {namespace: default}}
core.v1.PersistentVolumeClaim: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
core.v1.PersistentVolume: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {}}}
events.v1.Event: {eventTime: "2000-01-01T00:00:00.000000Z", type: Normal, action: Example, reason: Example, reportingController: example.com/example, reportingInstance: example, regarding: {namespace: default}}
networking.v1.Ingress: {spec: {defaultBackend: &backend {service: {name: example, port: {number: 80}}}}}
networking.v1.HTTPIngressRuleValue: {paths: [{}]}
networking.v1.HTTPIngressPath: {path: /, pathType: Prefix, backend: *backend}
networking.v1.IngressClass: {spec: {controller: example.com/example}}
networking.v1.IPAddress: {metadata: {name: 192.0.2.1}, spec: {parentRef: {resource: services, name: example}}}
networking.v1.ServiceCIDR: {spec: {cidrs: [192.0.2.0/24]}}
discovery.v1.EndpointSlice: {addressType: IPv4}
autoscaling.v1.HorizontalPodAutoscaler: &autoscaler {spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: example}}}
autoscaling.v2.HorizontalPodAutoscaler: *autoscaler
rbac.v1.RoleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole}
rbac.v1.Subject: {kind: User}
storage.v1.VolumeAttributesClass: {parameters: {example: example}}
storage.v1.VolumeAttachment: {spec: {source: {persistentVolumeName: example}}}
flowcontrol.v1.FlowSchema: {spec: {priorityLevelConfiguration: {}}}
flowcontrol.v1.PriorityLevelConfiguration: {spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
resource.v1.ResourceSlice: {spec: {allNodes: true}}
resource.v1.DeviceTaint: {effect: NoSchedule, timeAdded: "2000-01-01T00:00:00Z"}
storagemigration.v1.StorageVersionMigration: {spec: {resource: {resource: secrets}}}
admissionregistration.v1.NamedRuleWithOperations: &rule {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [examples]}
admissionregistration.v1beta1.NamedRuleWithOperations: *rule
admissionregistration.v1.Validation: {expression: "true"}
admissionregistration.v1.ValidatingAdmissionPolicy: {spec: {matchConstraints: {resourceRules: [{}]}, validations: [{}]}}
admissionregistration.v1.ValidatingAdmissionPolicyBinding: {spec: {policyName: example, validationActions: [Deny]}}
admissionregistration.v1.MutatingAdmissionPolicy: &mutating
  spec:
    matchConstraints: {resourceRules: [{}]}
    reinvocationPolicy: Never
    mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}]
admissionregistration.v1beta1.MutatingAdmissionPolicy: *mutating
admissionregistration.v1.MutatingAdmissionPolicyBinding: &binding {spec: {policyName: example}}
admissionregistration.v1beta1.MutatingAdmissionPolicyBinding: *binding
apiregistration.v1.APIService: {metadata: {name: v1.api.example.com}, spec: {group: api.example.com, version: v1}}
apiextensions.v1.CustomResourceDefinition:
  metadata: {name: examples.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Example, plural: examples}
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
certificates.v1.CertificateSigningRequest:
  spec:
    signerName: example.com/example
    usages: [client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHUk1FVUNBUUF3RWpFUU1BNEdBMVVFQXd3SFpYaGhiWEJzWlRBcU1BVUdBeXRsY0FNaEFFWGdoQStyQmJNRQpsMzdCQzZJYmR5ZlBmOTMwY01qZnpiSi83L2hCcTFSVW9BQXdCUVlESzJWd0EwRUEvd2NOWFZnTFIrRFBCT1JpCjcxM2k0SWpJbXo1dkg2WkFXQ1RUZi9xOTlIV0c0QWVPWXVWeTlDZUJjL2FoTFd1Z0lzVllEdjN6OStKNXVOK1UKRmNtckRBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
certificates.v1.ClusterTrustBundleSpec:
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIHnMIGaoAMCAQICAQEwBQYDK2VwMBIxEDAOBgNVBAMMB2V4YW1wbGUwIBcNMjYx
    MjI5MDUwNjEwWhgPMjEyNjEyMDUwNTA2MTBaMBIxEDAOBgNVBAMMB2V4YW1wbGUw
    KjAFBgMrZXADIQAEEzaZW0oH7Dm7CbtQpRPklYD4rTuBHQooK/InRJHqLqMTMBEw
    DwYDVR0TAQH/BAUwAwEB/zAFBgMrZXADQQB+2HgU+AIw3Ms/bN920CN5lNLipPP8
    XhMt1aVpKSmCRndjLFj9lnU0CMAcPnOny4H8iluJsF/1fGkCfzDPNZcL
    -----END CERTIFICATE-----
certificates.v1.PodCertificateRequestSpec:
  signerName: example.com/example
  stubPKCS10Request: MIGRMEUCAQAwEjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAEXghA+rBbMEl37BC6IbdyfPf930cMjfzbJ/7/hBq1RUoAAwBQYDK2VwA0EA/wcNXVgLR+DPBORi713i4IjImz5vH6ZAWCTTf/q99HWG4AeOYuVy9CeBc/ahLWugIsVYDv3z9+J5uN+UFcmrDA==
